description: C17 with GNU extensions, built by GCC 14
aliases: [gcc]
image: glovebox/c
entry: main.c
extensions: [.c]
companions: [.h, .inc]
# A definition, not a call or a declaration: the parameters are followed by a body or by K&R declarations.
main: '(?m)(?:^[ \t]*|\b(?:int|void|signed|auto|int32_t)\s+)main\s*\([^;{}()]*\)\s*(?:[{\w]|->)'
# Comments, raw strings, strings, characters, numbers with digit separators, and #if blocks (nested up to
# three deep). The build script omits a source whose main is in an #if block that turns out to be active.
non_code: "//(?:\\\\\\r?\\n|.)*|/\\*(?s:.*?)\\*/\
  |\\b(?:u8|[uUL])?R\"(?:\\((?s:.*?)\\)|[^\\s()]+\\((?s:.*?)\\)[^\\s()\"]+)\"\
  |\"(?:\\\\\\r?\\n|\\\\.|[^\"\\\\\\n])*\"|'(?:\\\\.|[^'\\\\\\n])*'|\\b\\d[\\w.']*\
  |(?s:#[ \\t]*if(?:#[ \\t]*if(?:#[ \\t]*if.*?#[ \\t]*endif|.)*?#[ \\t]*endif|.)*?#[ \\t]*endif)"
env:
  # With -fsanitize=address in build_args, the leak check would fail every program, because it needs ptrace.
  LSAN_OPTIONS: detect_leaks=0
  OMP_NUM_THREADS: "{cpus}"
build:
  command: [build-c, "{sources}", "{build_args}"]
run: [/tmp/.program]
flush: true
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
