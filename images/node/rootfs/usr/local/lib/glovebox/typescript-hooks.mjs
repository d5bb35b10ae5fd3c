// Module hooks that let ES modules import TypeScript files, with TypeScript's rules for paths.
import { createRequire } from 'module';
import { fileURLToPath, pathToFileURL } from 'url';

const typescript = createRequire(import.meta.url)('./typescript.js');

export const initialize = typescript.setProgram;

export async function resolve(specifier, context, nextResolve) {
  let resolved;
  try {
    resolved = await nextResolve(specifier, context);
  } catch (error) {
    try {
      resolved = { url: pathToFileURL(createRequire(context.parentURL).resolve(specifier)).href, shortCircuit: true };
    } catch {
      throw error;
    }
  }
  return resolved.url.endsWith('.json') ? { ...resolved, importAttributes: { type: 'json' } } : resolved;
}

export function load(url, context, nextLoad) {
  if (!url.startsWith('file:') || !typescript.TYPESCRIPT_FILE.test(url)) return nextLoad(url, context);
  const filename = fileURLToPath(url);
  if (typescript.getFormat(filename) === 'cjs') return { format: 'commonjs', shortCircuit: true };
  return { format: 'module', source: typescript.transpileFile(filename, 'esm'), shortCircuit: true };
}
