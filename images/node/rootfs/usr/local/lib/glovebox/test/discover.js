// Finds a job's test files.
'use strict';

const fs = require('fs');
const path = require('path');

const SOURCE_NAME = /(?<!\.d)\.[cm]?[jt]s$/;
// Matches a.test.js, a_spec.ts, sumTest.js, test-a.js and tests.js.
const TEST_NAME = /([._-](test|spec)|[a-z]Test|^test[._-](?!util|helper|data|setup).*|^tests?)\.\w+$/;
const RUNNER_IMPORT = /['"](node:test|@jest\/globals)['"]/;
const GLOBAL_CALL = /(?<![\w$.])(describe|it|test)(\.(each|only|skip|todo)\b|\s*\(\s*['"`])/;
const OWN_DEFINITION = /\b(function|const|let|var)\s+(describe|it|test)\b/;

function listSourceFiles(directory) {
  return fs.readdirSync(directory, { withFileTypes: true }).flatMap((entry) => {
    const name = path.join(directory, entry.name);
    if (entry.name.startsWith('.') || entry.name === 'node_modules') return [];
    if (entry.isDirectory()) return listSourceFiles(name);
    return SOURCE_NAME.test(name) ? [name] : [];
  }).sort();
}

function usesRunner(name) {
  const source = fs.readFileSync(name, 'utf8');
  return RUNNER_IMPORT.test(source) || (GLOBAL_CALL.test(source) && !OWN_DEFINITION.test(source));
}

// Returns entry if it is set, and otherwise the files that have a test's name or use the runner.
// A file that only uses the runner may be a helper, so it need not define a test.
function findTestFiles(entry) {
  if (entry) return [{ name: path.normalize(entry), requiresTests: true }];
  return listSourceFiles('.')
    .map((name) => ({ name, requiresTests: TEST_NAME.test(path.basename(name)) }))
    .filter(({ name, requiresTests }) => requiresTests || usesRunner(name));
}

module.exports = { findTestFiles };
