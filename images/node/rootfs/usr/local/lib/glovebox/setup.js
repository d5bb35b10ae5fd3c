// Node loads this with --require before every program, on the main thread and in each worker thread.
'use strict';

const fs = require('fs');
const Module = require('module');
const os = require('os');
const threads = require('worker_threads');

const CAPTURED_STREAMS_KEY = 'glovebox.capturedStreams';
const SETUP_OPTION = `--require=${__filename}`;
const STREAM_FDS = { stdout: 1, stderr: 2 };
const { writeSync } = fs;

// Node would otherwise report the host's CPU count.
function applyCPULimit() {
  const cpuCount = Number(process.env.OMP_NUM_THREADS) || 1;
  const listHostCPUs = os.cpus;
  os.availableParallelism = () => cpuCount;
  os.cpus = () => listHostCPUs().slice(0, cpuCount);
}

// Writes all of data, a string or a Buffer. A signal can end a write early, and any process
// that shares the pipe can make it non-blocking.
function writeFully(fd, data, encoding) {
  for (let remainingBytes = Buffer.byteLength(data, encoding); remainingBytes > 0;) {
    try {
      const byteCount = typeof data === 'string' ? writeSync(fd, data, null, encoding) : writeSync(fd, data);
      remainingBytes -= byteCount;
      if (remainingBytes > 0) data = Buffer.from(data, encoding).subarray(byteCount);
    } catch (error) {
      if (error.code !== 'EAGAIN') throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
    }
  }
}

// Makes fs.writeSync write all of its data to stdout and stderr, because few programs check its result.
function patchWriteSync() {
  fs.writeSync = function (fd, data, ...rest) {
    if (fd !== 1 && fd !== 2) return writeSync(fd, data, ...rest);
    const [offset, length, position] = rest;
    if (typeof data === 'string' && typeof offset !== 'number') {
      writeFully(fd, data, rest[1]);
      return Buffer.byteLength(data, rest[1]);
    }
    const range = offset && typeof offset === 'object' ? offset : { offset, length, position };
    const start = range.offset ?? 0;
    const byteCount = range.length ?? data?.byteLength - start;
    const isValidRange = start >= 0 && byteCount >= 0 && start + byteCount <= data?.byteLength;
    if (!ArrayBuffer.isView(data) || !isValidRange || typeof range.position === 'number') {
      return writeSync(fd, data, ...rest);
    }
    writeFully(fd, Buffer.from(data.buffer, data.byteOffset + start, byteCount));
    return byteCount;
  };
}

// Calls configure with process[name] when the program first uses that stream.
function onFirstUse(name, configure) {
  const descriptor = Object.getOwnPropertyDescriptor(process, name);
  let stream;
  Object.defineProperty(process, name, {
    ...descriptor,
    get() {
      if (!stream) configure(stream = descriptor.get.call(process));
      return stream;
    },
  });
}

// Node queues what a pipe does not accept, and what a worker thread prints. The queue is lost on exit or timeout.
function makeSynchronous(stream, fd) {
  stream._handle?.setBlocking?.(true);
  stream._writev = null;
  stream._write = (chunk, encoding, done) => {
    try {
      writeFully(fd, chunk, encoding);
    } catch (error) {
      return done(error);
    }
    done();
  };
}

// When stdin is a file, process.stdin lacks the methods and the event that programs know from a pipe.
function emulatePipe(stdin) {
  if (!(stdin instanceof fs.ReadStream)) return;
  stdin.ref = stdin.unref = () => stdin;
  stdin.once('end', () => process.nextTick(() => stdin.destroyed || stdin.emit('close')));
}

// Gives worker threads the main thread's stack size, and tells them which of their streams the parent reads.
function patchWorker() {
  const inherited = threads.getEnvironmentData(CAPTURED_STREAMS_KEY);
  const stackKiB = Number(process.execArgv.join(' ').match(/--stack-size=(\d+)/)?.[1]);
  const stackSizeMb = threads.resourceLimits.stackSizeMb ?? Math.max(stackKiB / 1024 || 0, 4);
  threads.Worker = class Worker extends threads.Worker {
    constructor(filename, options = {}) {
      threads.setEnvironmentData(CAPTURED_STREAMS_KEY, {
        stdout: Boolean(options.stdout || inherited?.stdout),
        stderr: Boolean(options.stderr || inherited?.stderr),
      });
      super(filename, {
        ...options,
        execArgv: options.execArgv && [SETUP_OPTION, ...options.execArgv],
        resourceLimits: { stackSizeMb, ...options.resourceLimits },
      });
    }
  };
}

// Loads typescript.js only if the program has a TypeScript file.
function registerTypeScript() {
  for (const extension of ['.ts', '.mts', '.cts']) {
    Module._extensions[extension] = (module, filename) => require('./typescript.js').loadModule(module, filename);
  }
  // This is an accessor because wait.js sets process.argv later.
  let { runMain } = Module;
  Object.defineProperty(Module, 'runMain', {
    configurable: true,
    enumerable: true,
    get: () => (/\.[cm]?ts$/.test(process.argv[1]) ? require('./typescript.js').runMain : runMain),
    set: (value) => { runMain = value; },
  });
}

applyCPULimit();
patchWriteSync();
patchWorker();
registerTypeScript();
onFirstUse('stdin', emulatePipe);
for (const [name, fd] of Object.entries(STREAM_FDS)) {
  const isCaptured = threads.getEnvironmentData(CAPTURED_STREAMS_KEY)?.[name];
  if (!isCaptured) onFirstUse(name, (stream) => makeSynchronous(stream, fd));
}
// Child processes must start through the same script as this one, which adds its options again.
process.execPath = process.argv[0] = '/usr/local/bin/node';
process.execArgv = process.execArgv.slice(process.execArgv.indexOf(SETUP_OPTION) + 1);
delete require.cache[__filename];
