- name: environment
  stdin: "é\r\nb"
  args: [a b, --version, ""]
  files:
    main.js: |
      const fs = require('fs'), os = require('os'), http = require('http');
      console.log(require.main === module, process.argv.slice(1), process.execArgv, require('./lib/a'));
      console.log(Object.keys(require.cache), os.userInfo().username, JSON.stringify(fs.readFileSync('/dev/stdin', 'utf8')));
      console.log(new Date(0).toLocaleTimeString('de-DE', { timeZone: 'Asia/Tokyo' }), os.availableParallelism());
      fs.writeFileSync('out.txt', '');
      const server = http.createServer((_, response) => response.end('served')).listen(0, async () => {
        console.log(await (await fetch(`http://localhost:${server.address().port}`)).text());
        server.close();
      });
    lib/a.js: module.exports = 7;
  stdout: |
    true [ '/work/main.js', 'a b', '--version', '' ] [] 7
    [ '/work/main.js', '/work/lib/a.js' ] sandbox "é\r\nb"
    09:00:00 1
    served
  output_files: [out.txt]
- name: es-modules
  stdin: "1\n2\n"
  files:
    main.js: |
      import { createInterface } from 'node:readline';
      import { double } from './a.mjs';
      for await (const line of createInterface({ input: process.stdin })) console.log(double(line));
    a.mjs: export const double = (n) => n * 2;
  stdout: "2\n4\n"
- name: workers-and-children
  files:
    inspect: |
      const { Worker, isMainThread } = require('worker_threads');
      if (!isMainThread) console.log('thread');
      else if (process.send) console.log('child');
      else new Worker('require("/work/inspect")', { eval: true }).on('exit', () => require('child_process').fork(__filename));
  stdout: "thread\nchild\n"
- name: stack-trace-has-no-launcher-frames
  files: {main.js: "throw new Error('expected')"}
  status: failed
  stderr: '^/work/main.js:1\n(?s:.*)Error: expected\n.*/work/main.js:1:7\)\n(    at .*node:.*\n)+\nNode'
- name: garbage-is-collected-within-the-limit
  limits: {memory: 320MiB}
  files:
    main.js: |
      const retained = [];
      for (let i = 0; i < 6000; i++) retained[i % 700] = new Array(10000).fill(i + 0.5);
      console.log(retained.length);
  stdout: "700\n"
- name: output-before-timeout
  limits: {timeout: 2s}
  files: {main.js: "process.stdout.write('started'); for (;;);"}
  status: timeout
  stdout: started
- name: large-output-is-complete-at-exit
  files:
    # Each writer fills the pipe of a parent that is not reading yet, and then exits at once.
    main.js: |
      const { spawn } = require('child_process');
      const writers = {
        console: 'console.log("x".repeat(999999))',
        writeSync: 'process.stdout; fs.writeSync(1, "é".repeat(250000)); fs.writeSync(1, Buffer.alloc(500001), 1)',
        child: 'child_process.execSync(`node -e "console.log(\'x\'.repeat(999999)); process.exit()"`, { stdio: "inherit" })',
        worker: `const flag = new Int32Array(new SharedArrayBuffer(4));
          new worker_threads.Worker('console.log("x".repeat(999999)); require("worker_threads").workerData[0] = 1',
            { eval: true, workerData: flag });
          while (!Atomics.load(flag, 0)) Atomics.wait(flag, 0, 0, 5)`,
      };
      (async () => {
        for (const [name, source] of Object.entries(writers)) {
          let byteCount = 0;
          for await (const chunk of spawn(process.execPath, ['-e', `${source}; process.exit()`]).stdout) byteCount += chunk.length;
          console.log(name, byteCount);
        }
      })();
  stdout: "console 1000000\nwriteSync 1000000\nchild 1000000\nworker 1000000\n"
- name: captured-worker-output-stays-captured
  files:
    main.js: |
      const { Worker } = require('worker_threads');
      new Worker('console.log("a")', { eval: true, stdout: true }).stdout.on('data', (data) => console.log([`${data}`]));
  stdout: "[ 'a\\n' ]\n"
- name: stdin-is-a-file-with-the-events-of-a-pipe
  stdin: "1 2\n3\n"
  files:
    main.js: |
      const fs = require('fs');
      console.log(fs.fstatSync(0).size, fs.readFileSync('/dev/stdin').length);
      process.stdin.unref();
      for (const event of ['data', 'end', 'close']) process.stdin.on(event, (data) => console.log(event, data?.length));
  stdout: "6 6\ndata 6\nend undefined\nclose undefined\n"
- name: recursion-is-deep-and-bounded
  limits: {memory: 256MiB}
  files:
    main.js: |
      const { Worker, isMainThread } = require('worker_threads');
      const countDown = (n) => (n === 0 ? 0 : 1 + countDown(n - 1));
      console.log(countDown(500000));
      if (isMainThread) {
        try { countDown(-1); } catch (error) { console.log(error.name); }
        new Worker(__filename);
      }
  stdout: "500000\nRangeError\n500000\n"
- name: recursion-follows-the-stack-limit
  limits: {stack: 1MiB}
  files: {main.js: "const countDown = (n) => n && 1 + countDown(n - 1);\ncountDown(100000);"}
  status: failed
  stderr: "RangeError: Maximum call stack size exceeded"
- name: heap-exhaustion
  limits: {memory: 128MiB}
  files:
    main.js: |
      const { Worker } = require('worker_threads');
      console.log(require('v8').getHeapStatistics().heap_size_limit < 200 << 20);
      new Worker('new ArrayBuffer(2 ** 50)', { eval: true }).on('error', () => new ArrayBuffer(2 ** 50));
  status: memory_limit
  stdout: "true\n"
  stderr: Array buffer allocation failed
- name: packages-and-error-codes
  files:
    main.mjs: |
      import _ from 'lodash';
      import { expect } from 'chai';
      expect(_.sum([1, 2])).to.equal(3);
      try { Buffer.alloc(-1); } catch (error) { console.log(error.code); }
  stdout: "ERR_OUT_OF_RANGE\n"
- name: typescript-entry
  entry: app.ts
  files:
    app.ts: "import { value } from './lib';\nconsole.log(value as number, require.main === module);"
    lib.ts: "export const value: number = 3;"
  stdout: "3 true\n"
- name: tests-pass-beside-the-solution
  test: true
  files:
    solution.js: |
      const { test } = require('node:test');
      const add = (a, b) => a + b;
      test('adds', () => { console.log('not ok 1 - printed'); require('assert').equal(add(1, 2), 3); });
      test('later', { skip: true }, () => {});
    unrelated.js: process.exit(1);
  tests: ["adds: ok", "later: skipped"]
- name: tests-with-globals
  test: true
  files:
    checks.js: |
      describe('suite', () => {
        it('same', () => expect([1]).toEqual([1]));
        it('same', () => expect([1]).toEqual([2]));
        it('callback', (done) => setTimeout(done, 1, new Error('late')));
        it('counts assertions', () => { expect.assertions(1); });
        test.each([[1, 2]])('row %i', (a, b) => { const mock = jest.fn(); mock(a); expect(mock).toHaveBeenCalledWith(b - 1); });
      });
  status: failed
  tests: ["suite > same: ok", "suite > same (2): failed", "suite > callback: failed", "suite > counts assertions: failed",
          "suite > row 1: ok"]
- name: tests-that-exit-or-are-missing-fail
  test: true
  files:
    a.mjs: "import test from 'node:test';\ntest('passes', () => {});\ntest('catches', () => { try { process.exit(0); } catch {} });"
    b.test.js: process.reallyExit(0);
    c.test.js: console.log('no test');
    d.test.js: require('./missing');
  status: failed
  tests: ["a.mjs > passes: ok", "a.mjs > catches: ok", "a.mjs: failed", "b.test.js: failed", "c.test.js: failed",
          "d.test.js: failed"]
- name: entry-selects-the-test-file
  test: true
  entry: b.test.js
  files: {a.test.js: "test('a', () => { throw 1; });", b.test.js: "test('b', () => {});"}
  tests: ["b: ok"]
- name: short-lived-garbage-fits-a-small-limit
  limits: {memory: 80MiB}
  files: {main.js: "const retained = [];\nfor (let i = 0; i < 2e6; i++) retained[i % 100000] = { a: i, b: [i] };"}
