description: Go 1.27 with its standard library
aliases: [golang]
image: glovebox/go
entry: main.go
extensions: [.go]
companions: [.mod]
main: '\bfunc\s+main\s*\(\s*\)'
non_code: '//.*|/\*(?s:.*?)\*/|`[^`]*`|"(?:\\.|[^"\\\n])*"|''(?:\\.|[^''\\\n])*'''
env:
  GLOVEBOX_STACK: "{stack_bytes}"
  GOMAXPROCS: "{cpus}"
  GOMEMLIMIT: "{heap_mib}MiB"
  OMP_NUM_THREADS: "{cpus}"
build:
  command: [glovebox-go, build, "{sources}", "{build_args}"]
run: [/tmp/.program]
test:
  build: [glovebox-go, build-tests, "--entry={entry}", "{sources}", "{build_args}"]
  run: [glovebox-go, run-tests]
out_of_memory: '(?m)^fatal error: (?:runtime: )?(?:out of memory|cannot allocate memory)'
limits:
  timeout: 60s
  cpu_time: 60s
  cpus: 2
  memory: 1GiB
  pids: 1024
  disk: 512MiB
  inodes: 32768
  output: 16MiB
  file_output: 256MiB
syscalls: [base, sockets, ipc, extras]
