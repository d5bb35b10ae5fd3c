description: Node.js 20, with CommonJS and ES modules
aliases: [js, javascript, nodejs]
image: glovebox/node
entry: main.js
extensions: [.js, .mjs, .cjs]
interpreters: [node, nodejs]
env:
  OMP_NUM_THREADS: "{cpus}"
  GLOVEBOX_MEMORY_MIB: "{memory_mib}"
# The path is absolute because node parses a relative "inspect" as a subcommand.
run: [node, "/work/{entry}"]
waiting: [node, --require, /usr/local/lib/glovebox/wait.js, /work]
test:
  run: [node, /usr/local/lib/glovebox/test/run.js, "{entry}", --]
out_of_memory: '(?m)^(FATAL ERROR: .*(heap|process) out of memory|RangeError: Array buffer allocation failed|Error \[ERR_WORKER_OUT_OF_MEMORY\])'
limits:
  timeout: 60s
  cpu_time: 60s
  cpus: 1
  memory: 512MiB
  pids: 1024
  disk: 512MiB
  inodes: 32768
  output: 16MiB
  file_output: 256MiB
syscalls: [base, sockets, ipc, extras]
