// Usage: run.js [ENTRY] -- [ARG...]
// Runs each test file in a process of its own, and writes the test report.
'use strict';

const { spawn } = require('child_process');
const { once } = require('events');
const fs = require('fs');
const path = require('path');
const readline = require('readline');
const { findTestFiles } = require('./discover.js');

const REPORT_PATH = '/tmp/.test-report';
const NODE_OPTIONS = [`--require=${__dirname}/preload.js`, `--test-reporter=${__dirname}/reporter.js`];

const countsByName = new Map();
const countsByStatus = { ok: 0, failed: 0, skipped: 0 };

function appendRecord(record) {
  fs.appendFileSync(REPORT_PATH, `${JSON.stringify(record)}\n`);
}

function reportTest({ name, status, message, frames = [] }) {
  const count = (countsByName.get(name) ?? 0) + 1;
  countsByName.set(name, count);
  countsByStatus[status]++;
  const uniqueName = count > 1 ? `${name} (${count})` : name;
  appendRecord({ name: uniqueName.toWellFormed(), status, message: message?.toWellFormed() });
  console.log([`${uniqueName}: ${status}${message ? `: ${message}` : ''}`, ...frames].join('\n'));
}

// Reports the tests of a file, and the file itself as a failed test if they do not account for how it ended.
async function runFile({ name, requiresTests }, namePrefix, args) {
  const child = spawn(process.execPath, [...NODE_OPTIONS, path.resolve(name), ...args], { stdio: [0, 1, 2, 'pipe'] });
  const exit = once(child, 'exit');
  const tests = [];
  const state = {};
  for await (const line of readline.createInterface({ input: child.stdio[3] })) {
    const { test, ...update } = JSON.parse(line);
    Object.assign(state, update);
    if (test) {
      tests.push(test);
      reportTest({ ...test, name: namePrefix + test.name });
    }
  }
  const [exitCode, signal] = await exit;
  const ending = signal ? `was terminated by ${signal}` : `exited with code ${exitCode}`;

  let message;
  if (!(state.hasReporter ? state.isReportComplete : state.isEventLoopDone)) {
    message = state.error ?? `the process ${ending} before its tests finished`;
  } else if ((exitCode !== 0 || state.exitAttempt) && !tests.some(({ status }) => status === 'failed')) {
    message = state.exitAttempt ?? state.error ?? `the process ${ending}`;
  } else if (requiresTests && tests.length === 0) {
    message = 'the file defines no test; define tests with test(), it() or describe()';
  }
  if (message) reportTest({ name, status: 'failed', message });
}

async function main() {
  const separatorIndex = process.argv.indexOf('--');
  const files = findTestFiles(process.argv.slice(2, separatorIndex)[0]);
  if (files.length === 0) {
    console.error('no test found: no file imports node:test or calls test(), it() or describe()');
  }
  for (const file of files) {
    await runFile(file, files.length > 1 ? `${file.name} > ` : '', process.argv.slice(separatorIndex + 1));
  }
  appendRecord({ finished: true });
  const { ok, failed, skipped } = countsByStatus;
  console.log(`${ok} passed, ${failed} failed, ${skipped} skipped`);
  process.exitCode = ok > 0 && failed === 0 ? 0 : 1;
}

main();
