// Builds the start-up snapshot. Debian's Node has no snapshot and no code cache, so without
// this one it compiles its bootstrap code and each built-in module at every start.
'use strict';

// worker_threads is absent because its shared memory does not survive a snapshot.
for (const name of [
  'assert', 'child_process', 'crypto', 'fs/promises', 'module', 'net', 'os', 'perf_hooks', 'readline',
  'readline/promises', 'timers/promises', 'tty', 'url', 'util', 'v8',
]) require(name);

// V8 compiles a function at its first call, and the snapshot keeps the bytecode.
const { PassThrough } = require('stream');
const stream = new PassThrough();
require('readline').createInterface({ input: stream }).on('line', () => {});
new console.Console(stream).log('%s', 'text', 1, [{ nested: new Map() }]);
stream.end();
require('assert').deepStrictEqual([{ key: 1 }], [{ key: 1 }]);
