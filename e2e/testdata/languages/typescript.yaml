- name: import-and-require
  stdin: "4\n"
  args: [--, a b]
  files:
    main.ts: "\uFEFFimport Shape, { Kind, Options } from './lib/é a=b.js';\r\nimport { sum } from 'lodash';\r\n
      const fs = require('fs');\r\nconst options: Options = { side: Number(fs.readFileSync(0, 'utf8')) };\r\n
      console.log(new Shape(options).side, Kind[0], sum([1, 2]), require.main === module, process.argv.slice(1));"
    lib/é a=b.ts: |
      export interface Options { side: number }
      export enum Kind { Square }
      export default class Shape { side = this.options.side; constructor(private options: Options) {} }
      if (require.main === module) console.log('library ran as main');
    unrelated.ts: "let broken: = 1"
  stdout: "4 Square 3 true [ '/work/main.ts', '--', 'a b' ]\n"
- name: top-level-await
  files:
    main.ts: |
      import { value } from './a';
      import { other } from './b.cjs';
      import data from './data.json';
      if (require.main === module) console.log(await Promise.resolve<number>(value), other, data, require('path').sep);
    a.ts: |
      export const value: number = await 1;
      if (import.meta.url === `file://${process.argv[1]}` || require.main === module) console.log('library ran as main');
    b.cts: "const other: number = 2;\nmodule.exports = { other };"
    data.json: "[3]"
  stdout: "1 2 [ 3 ] /\n"
- name: legacy-decorators
  files:
    main.ts: |
      function logKey(target: object, key: string, descriptor: PropertyDescriptor) { console.log(key, typeof descriptor.value); }
      class A { @logKey run() {} }
  stdout: "run function\n"
- name: standard-decorators
  files:
    app.mts: |
      function logName(method: Function, context: ClassMethodDecoratorContext) { console.log(context.name); }
      class A { @logName run() {} }
  stdout: "run\n"
- name: stack-trace-has-typescript-lines
  files: {main.ts: "interface A {\n  a: 1;\n}\nthrow new Error('expected');"}
  status: failed
  stderr: 'Error: expected\n.*/work/main.ts:4:7'
- name: syntax-error-in-an-import
  files: {main.ts: "import './a';", a.ts: "\nlet a: = 1;"}
  status: compile_error
  stderr: 'Unexpected "="\s+a.ts:2:7'
- name: build-args-and-warnings
  build_args: ["--define:LEVEL=3"]
  files: {main.ts: "declare const LEVEL: number;\nconsole.log({ a: 1, a: LEVEL });"}
  stdout: "{ a: 3 }\n"
  build_output: Duplicate key "a"
- name: tests
  test: true
  files:
    src/add.ts: "export const add = (a: number, b: number): number => a + b;"
    test/add.spec.ts: |
      import assert from 'node:assert/strict';
      import { describe, it } from 'node:test';
      import { add } from '../src/add';
      describe('add', () => {
        it('passes', () => assert.equal(add(1, 2), 3));
        it('fails', () => expect(add(1, 2)).toBe(4));
      });
  status: failed
  tests: ["add > passes: ok", "add > fails: failed"]
- name: tests-with-top-level-await
  test: true
  files: {main.ts: "import test from 'node:test';\nconst one: number = await 1;\ntest('passes', () => expect(one).toBe(1));"}
  tests: ["passes: ok"]
