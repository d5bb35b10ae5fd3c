// Runs TypeScript by removing its types with esbuild. A program's files become CommonJS modules,
// which may use both import and require, unless one of them needs to be an ES module.
'use strict';

const { spawnSync } = require('child_process');
const fs = require('fs');
const Module = require('module');
const path = require('path');
const { pathToFileURL } = require('url');

const BUILD_PATH = '/tmp/.build/typescript.json';
const TYPESCRIPT_FILE = /\.[cm]?ts$/;
const STANDARD_DECORATOR = /DecoratorContext\b|\bcontext\.(kind|name|addInitializer)\b/;
// The defaults for a job without tsconfig.json. Legacy property decorators need assigned fields.
const STANDARD_OPTIONS = { alwaysStrict: true };
const LEGACY_OPTIONS = { alwaysStrict: true, experimentalDecorators: true, useDefineForClassFields: false };

// CompileError carries esbuild's diagnostics. It has no stack frames, since none is in the program.
class CompileError extends SyntaxError {
  constructor(diagnostics) {
    super(diagnostics);
    this.stack = diagnostics;
  }
}

// The output of the build step, if the profile has one.
let program = fs.existsSync(BUILD_PATH) ? JSON.parse(fs.readFileSync(BUILD_PATH, 'utf8')) : undefined;

function runEsbuild(args, input) {
  const commonArgs = ['--platform=node', `--target=node${process.versions.node}`, '--log-level=warning'];
  const result = spawnSync('/usr/bin/esbuild', [...commonArgs, ...args], {
    input, cwd: '/work', encoding: 'utf8', maxBuffer: Infinity,
  });
  if (result.status === null) throw result.error ?? new Error(`esbuild was terminated by ${result.signal}`);
  return result;
}

// Parses the files that entries import. Returns esbuild's result, with the paths and syntax of those files.
function scanImports(entries, format, buildArgs) {
  const directory = fs.mkdtempSync('/tmp/.esbuild-');
  try {
    const result = runEsbuild([
      '--bundle', '--packages=external', `--format=${format}`, `--outfile=${directory}/bundle.js`,
      `--metafile=${directory}/meta.json`, '--log-override:empty-import-meta=error',
      '--log-override:ignored-bare-import=silent', '--log-override:direct-eval=silent',
      '--log-override:commonjs-variable-in-esm=silent', ...buildArgs,
    ], entries.map((entry) => `import ${JSON.stringify(entry)};`).join('\n'));
    if (result.status !== 0) return result;
    const { inputs } = JSON.parse(fs.readFileSync(`${directory}/meta.json`, 'utf8'));
    const files = Object.entries(inputs).filter(([name]) => TYPESCRIPT_FILE.test(name));
    const syntaxByPath = new Map(files.map(([name, input]) => [path.resolve('/work', name), input.format]));
    return { ...result, syntaxByPath };
  } finally {
    fs.rmSync(directory, { recursive: true });
  }
}

// Returns a program's settings and warnings. Throws CompileError if a file that entries import is invalid.
function analyzeProgram(entries, buildArgs) {
  let scan = scanImports(entries, 'cjs', buildArgs);
  const needsESM = scan.status !== 0; // CommonJS has no top-level await and no import.meta.
  if (needsESM) scan = scanImports(entries, 'esm', buildArgs);
  if (scan.status !== 0) throw new CompileError(scan.stderr);

  const paths = [...scan.syntaxByPath.keys()];
  const isESM = needsESM || paths.some((filename) => filename.endsWith('.mts'));
  const hasStandardDecorators = paths.some((filename) => STANDARD_DECORATOR.test(fs.readFileSync(filename, 'utf8')));
  return {
    isESM, entries, buildArgs, paths, warnings: scan.stderr, codeByPath: {},
    commonJSPaths: paths.filter((filename) => scan.syntaxByPath.get(filename) === 'cjs'),
    compilerOptions: hasStandardDecorators ? STANDARD_OPTIONS : LEGACY_OPTIONS,
  };
}

function readTsconfig(directory) {
  const filename = path.join(directory, 'tsconfig.json');
  if (fs.existsSync(filename)) return fs.readFileSync(filename, 'utf8').replace(/^\uFEFF/, '');
  return directory === '/' ? undefined : readTsconfig(path.dirname(directory));
}

// Returns "esm" or "cjs".
function getFormat(filename) {
  return program?.isESM && !filename.endsWith('.cts') && !program.commonJSPaths.includes(filename) ? 'esm' : 'cjs';
}

// Returns the JavaScript for filename, with an inline source map.
function transpileFile(filename, format) {
  const cachedCode = format === getFormat(filename) && program?.codeByPath[filename];
  if (cachedCode) return cachedCode;
  const { compilerOptions = LEGACY_OPTIONS, buildArgs = [] } = program ?? {};
  const isESMEntry = format === 'esm' && program.entries.includes(filename);
  const result = runEsbuild([
    '--loader=ts', `--format=${format}`, '--sourcemap=inline', `--sourcefile=${pathToFileURL(filename)}`,
    `--tsconfig-raw=${readTsconfig(path.dirname(filename)) ?? JSON.stringify({ compilerOptions })}`,
    `--supported:dynamic-import=${format === 'esm'}`, ...isESMEntry ? ['--define:require.main=module'] : [],
    ...buildArgs,
  ], fs.readFileSync(filename));
  if (result.status !== 0) throw new CompileError(result.stderr);
  return result.stdout;
}

// TypeScript imports a.ts as "./a.js".
function resolveJSExtensions() {
  const resolveFilename = Module._resolveFilename;
  Module._resolveFilename = function (request, ...rest) {
    try {
      return resolveFilename.call(this, request, ...rest);
    } catch (error) {
      if (!/^[./].*\.[cm]?js$/.test(request)) throw error;
      try {
        return resolveFilename.call(this, request.replace(/js$/, 'ts'), ...rest);
      } catch {
        throw error;
      }
    }
  };
}

// Lets ES modules import TypeScript files. The hooks run on a thread of their own, which is slow to start.
function registerImportHooks() {
  Module.register('./typescript-hooks.mjs', pathToFileURL(__filename), { data: program });
}

// Compiles the files that entries import. If one is invalid, it prints esbuild's diagnostics and exits.
function compileProgram(entries, buildArgs) {
  try {
    program = analyzeProgram(entries, buildArgs);
    for (const filename of program.paths) program.codeByPath[filename] = transpileFile(filename, getFormat(filename));
  } catch (error) {
    if (!(error instanceof CompileError)) throw error;
    process.stderr.write(error.message);
    process.exit(1);
  }
}

// Compiles the program, prints its warnings and saves it for the run step.
function buildProgram(entries, buildArgs) {
  compileProgram(entries, buildArgs);
  process.stderr.write(program.warnings);
  fs.mkdirSync(path.dirname(BUILD_PATH), { recursive: true });
  fs.writeFileSync(BUILD_PATH, JSON.stringify(program));
}

function loadModule(module, filename) {
  module._compile(transpileFile(filename, 'cjs'), filename, 'commonjs');
}

// Replaces Module.runMain for a TypeScript entry.
function runMain() {
  const entry = process.argv[1];
  if (!program?.paths.includes(entry)) compileProgram([entry], program?.buildArgs ?? []);
  if (program.isESM) registerImportHooks();
  if (getFormat(entry) === 'cjs') {
    Module._load(entry, null, true);
    return;
  }
  // TypeScript programs mix import with the variables of CommonJS.
  Object.assign(globalThis, {
    require: Module.createRequire(entry), module: {}, __filename: entry, __dirname: path.dirname(entry),
  });
  const exitIfUnsettled = () => { process.exitCode ??= 13; }; // Node's code for an unsettled top-level await.
  process.on('exit', exitIfUnsettled);
  import(pathToFileURL(entry)).finally(() => process.off('exit', exitIfUnsettled));
}

process.setSourceMapsEnabled(true);
resolveJSExtensions();
module.exports = {
  TYPESCRIPT_FILE, buildProgram, getFormat, loadModule, registerImportHooks, runMain, transpileFile,
  setProgram: (value) => { program = value; },
};
