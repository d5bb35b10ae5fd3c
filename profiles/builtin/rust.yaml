description: Rust 1.99, edition 2021, with its standard library and Cargo
aliases: [rs]
image: glovebox/rust
entry: main.rs
extensions: [.rs]
main: '(?m)^ ?(?:pub )?fn main\s*\('
# Comments (nested up to two deep), raw strings, strings and characters, but not lifetimes.
non_code: "//.*|(?s:/\\*(?:/\\*.*?\\*/|.)*?\\*/)\
  |\\b[bc]?r(?s:\".*?\"|#\".*?\"#|##\".*?\"##|#{3,}\".*?\"#{3,})\
  |\"(?:\\\\(?s:.)|[^\"\\\\])*\"|'(?:\\\\.[^'\\n]*|[^'\\\\])'"
env:
  OMP_NUM_THREADS: "{cpus}"
  RUST_MIN_STACK: "{stack_bytes}"
build:
  command: [build-rust, "{entry}", "{build_args}"]
run: [/tmp/.program]
test:
  build: [build-rust-tests, "--entry={entry}", "{build_args}"]
  run: [run-rust-tests]
out_of_memory: 'memory allocation of \d+ bytes failed\n(?:note: .*\n)?\z'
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
