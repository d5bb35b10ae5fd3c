extends: node
description: TypeScript on Node.js 20, compiled by esbuild without type checking
aliases: [ts]
entry: main.ts
extensions: [.ts, .mts, .cts]
companions: [.js, .mjs, .cjs]
build:
  command: [node, /usr/local/lib/glovebox/build-typescript.js, run, "{entry}", --, "{build_args}"]
waiting: [node, --require, /usr/local/lib/glovebox/wait.js, /work]
test:
  build: [node, /usr/local/lib/glovebox/build-typescript.js, test, "{entry}", --, "{build_args}"]
  run: [node, /usr/local/lib/glovebox/test/run.js, "{entry}", --]
