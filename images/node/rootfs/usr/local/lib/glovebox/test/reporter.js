// A node:test reporter that sends each result to run.js.
'use strict';

const { inspect, stripVTControlCharacters } = require('util');
const { sendMessage } = require('./channel.js');

// Returns the message of the error that a test or hook threw, and its stack frames in the job's files.
function describeFailure(error) {
  let cause = error;
  while (cause?.failureType && cause.cause !== undefined) cause = cause.cause;
  const message = typeof cause === 'string' ? cause : String(cause?.message || inspect(cause));
  const frames = String(cause?.stack).match(/^ +at .*\/work\/.*$/gm) ?? [];
  return { message: stripVTControlCharacters(message), frames };
}

// Returns undefined for a suite whose result only summarizes its tests.
function convertResult({ details, skip, todo }) {
  const reason = skip ?? todo;
  if (reason !== undefined) return { status: 'skipped', message: typeof reason === 'string' ? reason : undefined };
  const isSuite = details.type === 'suite';
  if (!details.error) return isSuite ? undefined : { status: 'ok' };
  if (isSuite && details.error.failureType === 'subtestsFailed') return undefined;
  return { status: 'failed', ...describeFailure(details.error) };
}

sendMessage({ hasReporter: true });

module.exports = async function* reportResults(events) {
  const names = [];
  for await (const { type, data } of events) {
    if (type === 'test:start') {
      names[data.nesting] = data.name;
    } else if (type === 'test:pass' || type === 'test:fail') {
      const result = convertResult(data);
      if (result) sendMessage({ test: { name: [...names.slice(0, data.nesting), data.name].join(' > '), ...result } });
    } else if (type === 'test:diagnostic' && data.message.startsWith('Error: ')) {
      sendMessage({ error: data.message });
    }
  }
  sendMessage({ isReportComplete: true });
};
