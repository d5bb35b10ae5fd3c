// The common part of Jest's and Mocha's interface, on top of node:test. Test jobs also have these as globals.
'use strict';

const runner = require('node:test');
const { format, inspect } = require('util');

const DONE_PARAMETER = /^(async\s*)?(function\s*\w*\s*)?\(?\s*(done|cb|callback)\b/;

let jestLibrary;
// Loading the library takes tens of milliseconds, so it waits for the first use.
const loadJest = () => (jestLibrary ??= require('/usr/local/lib/glovebox/test/jest.js'));

// Jest passes a callback where node:test passes its context. Only the parameter's name tells which one fn expects.
function adaptCallback(fn) {
  if (fn.length !== 1 || !DONE_PARAMETER.test(fn)) return fn;
  return () => new Promise((resolve, reject) => {
    Promise.resolve(fn((error) => (error ? reject(error) : resolve()))).catch(reject);
  });
}

// Adds the check of expect.assertions() and expect.hasAssertions().
function adaptTest(fn) {
  if (fn.length > 1) return fn;
  return async function (context) {
    jestLibrary?.expect.extractExpectedAssertionsErrors();
    await adaptCallback(fn).call(this, context);
    for (const { error } of jestLibrary?.expect.extractExpectedAssertionsErrors() ?? []) throw error;
  };
}

function formatTitle(title, row, index) {
  const values = Array.isArray(row) ? [...row] : [row];
  return title.replace(/%[sdifjop#%]|\$(\w+)/g, (match, key) => {
    if (key) return key in Object(row) ? format('%s', row[key]) : match;
    if (match === '%%') return '%';
    if (match === '%#') return index;
    return match === '%p' ? inspect(values.shift()) : format(match, values.shift());
  });
}

// Wraps a function of node:test so that it adapts its callback, and adds each().
function wrapFunction(define, adapt) {
  const wrapper = (...args) => define(...args.map((arg) => (typeof arg === 'function' ? adapt(arg) : arg)));
  wrapper.each = (table) => {
    if (table.raw) throw new TypeError('each() takes an array of rows, got a template literal');
    return (title, fn) => table.forEach((row, index) => {
      wrapper(formatTitle(title, row, index), () => (Array.isArray(row) ? fn(...row) : fn(row)));
    });
  };
  for (const variant of ['only', 'skip', 'todo']) {
    if (define[variant]) wrapper[variant] = wrapFunction(define[variant], adapt);
  }
  return wrapper;
}

exports.describe = wrapFunction(runner.describe, (fn) => fn);
exports.test = exports.it = wrapFunction(runner.it, adaptTest);
exports.before = exports.beforeAll = wrapFunction(runner.before, adaptCallback);
exports.after = exports.afterAll = wrapFunction(runner.after, adaptCallback);
exports.beforeEach = wrapFunction(runner.beforeEach, adaptCallback);
exports.afterEach = wrapFunction(runner.afterEach, adaptCallback);
// An ES module can import only the names that are assigned as above.
exports.expect = exports.jest = undefined;
Object.defineProperties(exports, { expect: { get: () => loadJest().expect }, jest: { get: () => loadJest().mocker } });
