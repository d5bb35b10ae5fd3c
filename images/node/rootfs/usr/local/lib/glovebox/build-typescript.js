// Usage: build-typescript.js run ENTRY -- [ESBUILD_ARG...]
//        build-typescript.js test [ENTRY] -- [ESBUILD_ARG...]
'use strict';

const path = require('path');
const { buildProgram } = require('./typescript.js');

const separatorIndex = process.argv.indexOf('--');
const [mode, entry] = process.argv.slice(2, separatorIndex);
const entries = mode === 'test' ? require('./test/discover.js').findTestFiles(entry).map(({ name }) => name) : [entry];
buildProgram(entries.map((name) => path.resolve(name)), process.argv.slice(separatorIndex + 1));
