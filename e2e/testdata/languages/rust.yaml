- name: modules-and-environment
  stdin: é
  args: [--help]
  limits: {cpus: 1}
  files:
    Cargo.toml: "[package]"
    src/main.rs: |
      mod maths;
      fn main() {
          let input = std::fs::read_to_string("/dev/stdin").unwrap();
          let panicked = std::thread::spawn(|| panic!("expected")).join().is_err();
          let cpus = std::thread::available_parallelism().unwrap();
          println!("{input} {} {} {panicked} {cpus}", maths::one(), std::env::args().nth(1).unwrap());
      }
    src/maths.rs: "pub fn one() -> u8 { 1 }"
  stdout: "é 1 --help true 1\n"
  stderr: src/main.rs:4
- name: diagnostics
  files: {2 my-file.txt: "fn main() { let n: u8 = \"\"; }"}
  status: compile_error
  stderr: mismatched types
- name: output-before-timeout
  limits: {timeout: 1s}
  files: {main.rs: 'fn main() { println!("started"); loop {} }'}
  status: timeout
  stdout: "started\n"
- name: build-args-and-deep-recursion
  build_args: [--edition=2024, -C, opt-level=0]
  files:
    main.rs: |
      fn count_frames(n: u32) -> u32 { if n == 0 { 0 } else { count_frames(n - 1) + 1 } }
      fn main() {
          let unused = 1;
          if let Ok(count) = std::thread::spawn(|| count_frames(1_000_000)).join() && cfg!(all(ONLINE_JUDGE, debug_assertions)) {
              println!("{count} {}", count_frames(1_000_000));
          }
      }
  stdout: "1000000 1000000\n"
  build_output: unused variable
- name: failed-allocation
  files: {main.rs: "fn main() { std::hint::black_box(vec![1u8; 1 << 50]); }"}
  status: memory_limit
  signal: SIGABRT
  stderr: memory allocation
- name: cargo-package
  entry: src/bin/tool.rs
  build_args: [--edition, "2024"]
  files:
    Cargo.toml: "\uFEFF[package]\r\nname = \"my-app\"\r\nedition = \"2018\"\r\n"
    src/lib.rs: "pub fn halve(n: Option<u8>) -> u8 { if let Some(n) = n && n > 1 { n / 2 } else { 0 } }"
    src/main.rs: "fn main() { does_not_compile }"
    src/bin/tool.rs: 'fn main() { println!("{} {}", env!("CARGO_PKG_NAME"), my_app::halve(Some(4))); }'
  stdout: "my-app 2\n"
- name: crates-io-dependency
  files:
    Cargo.toml: "[package]\nname = \"app\"\n[dependencies]\nrand = \"0.9\"\n"
    src/main.rs: "fn main() { let _: u8 = rand::random(); }"
  status: compile_error
  stderr: dependency rand in Cargo.toml is unavailable
- name: tests-in-one-file
  test: true
  files:
    solution.rs: |
      pub fn increment(n: u8) -> u8 { n + 1 }
      #[cfg(test)]
      mod tests {
          use super::*;
          #[test] fn adds() { assert_eq!(increment(1), 2); }
          #[test] fn exits() { std::process::exit(0) }
          #[test] fn fails() { assert_eq!(increment(1), 3); }
          #[test] #[ignore] fn is_ignored() {}
          #[test] #[should_panic(expected = "overflow")] fn overflows() { increment(255); }
      }
  status: failed
  tests: ["tests::adds: ok", "tests::exits: failed", "tests::fails: failed", "tests::is_ignored: skipped", "tests::overflows: ok"]
- name: tests-in-cargo-package
  test: true
  files:
    Cargo.toml: "[package]\nname = \"calc\"\nedition = \"2024\"\n"
    src/lib.rs: "pub fn one() -> u8 { 1 }\n#[test] fn works() {}"
    tests/api.rs: "mod common;\n#[test] fn works() { assert_eq!(calc::one(), common::ONE); }"
    tests/common/mod.rs: "pub const ONE: u8 = 1;"
  tests: ["src/lib.rs::works: ok", "tests/api.rs::works: ok"]
- name: tests-without-manifest
  test: true
  files:
    src/lib.rs: "pub mod shapes;"
    src/shapes.rs: "pub const SIDES: u8 = crate::shapes::CORNERS;\nconst CORNERS: u8 = 3;\n#[test] fn builds() {}"
    tests/shapes.rs: "use geometry::shapes::SIDES;\n#[test] fn has_four_sides() { assert_eq!(SIDES, 4); }"
  status: failed
  tests: ["shapes::builds: ok", "has_four_sides: failed"]
