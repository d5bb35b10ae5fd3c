// Node loads this with --require before each test file.
'use strict';

const { inspect } = require('util');
const { isMainThread } = require('worker_threads');
const { sendMessage } = require('./channel.js');

if (isMainThread) {
  // A solution may declare a global of the same name, so each property is configurable and writable.
  for (const [name, descriptor] of Object.entries(Object.getOwnPropertyDescriptors(require('@jest/globals')))) {
    const set = (value) => Object.defineProperty(globalThis, name, { value, configurable: true, writable: true });
    Object.defineProperty(globalThis, name, descriptor.get ? { ...descriptor, set } : descriptor);
  }
  // An exit would lose the results that node:test has not reported yet. The file fails even if this error is caught.
  process.exit = (code = 0) => {
    const error = new Error(`process.exit(${code}) was called before the tests finished`);
    sendMessage({ exitAttempt: error.message });
    throw error;
  };
  process.on('uncaughtExceptionMonitor', (error) => sendMessage({ error: error?.stack ?? inspect(error) }));
  process.on('beforeExit', () => sendMessage({ isEventLoopDone: true }));
}
// Programs pass execArgv to child processes, which must not report.
process.execArgv = [];
