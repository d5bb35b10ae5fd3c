description: Java 25 (OpenJDK), with JUnit 5
aliases: [jdk]
image: glovebox/java
entry: Main.java
extensions: [.java]
main: '\bvoid\s+main\s*\('
non_code: '(?s)//[^\n]*|/\*.*?\*/|"""(?:\\.|[^\\])*?"""|"(?:\\.|[^"\\\n])*"|''(?:\\.|[^''\\\n])*'''
env:
  OMP_NUM_THREADS: "{cpus}"
build:
  command: [java, "@/usr/local/lib/glovebox/build.options", -XX:AOTCache=/usr/local/lib/glovebox/build.aot,
            "-XX:ActiveProcessorCount={cpus}", "-Xmx{memory_mib}m", glovebox.Build, run, "{entry}", --, "{build_args}"]
run: [run-java, "{cpus}", "{heap_mib}", "{stack_kib}"]
test:
  build: [java, "@/usr/local/lib/glovebox/build.options", -XX:AOTCache=/usr/local/lib/glovebox/build.aot,
          "-XX:ActiveProcessorCount={cpus}", "-Xmx{memory_mib}m", glovebox.Build, test, "{entry}", --, "{build_args}"]
  run: [run-java, "{cpus}", "{heap_mib}", "{stack_kib}"]
# A lack of threads is also an OutOfMemoryError, but it is the pids limit.
out_of_memory: '(?m)(Exception in thread.* |^Caused by: )java\.lang\.OutOfMemoryError: (Java heap space|Requested array size|Required (array )?length|Cannot reserve \d+ bytes)'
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
