// Node loads this with --require, before a job arrives. It blocks until it reads the job's
// command, "node FILE [ARG...]", then makes Node run FILE as if it were on the command line.
'use strict';

const fs = require('fs');
const Module = require('module');
const path = require('path');

const COMMAND_FD = 3;

function readCommand() {
  fs.writeSync(COMMAND_FD, '.');
  const args = fs.readFileSync(COMMAND_FD, 'utf8').split('\0').slice(0, -1);
  fs.closeSync(COMMAND_FD);
  return args;
}

// Worker threads inherit --require.
if (require('worker_threads').isMainThread) {
  // The first use of a stream takes milliseconds.
  process.stdout.write('');
  process.stderr.write('');
  const [, entry, ...args] = readCommand();
  if (!entry) process.exit();
  process.argv.splice(1, Infinity, path.resolve(entry), ...args);
  // Node resolved its main file before this script ran. A bound function adds no frame to stack traces.
  Module.runMain = Module.runMain.bind(Module, process.argv[1]);
}
// Programs pass execArgv to child processes, which must not wait.
process.execArgv = [];
delete require.cache[__filename];
