- name: environment
  stdin: é
  args: [-h]
  limits: {cpus: 1}
  files:
    -x: |
      package main
      import ("fmt"; "io"; "net"; "os"; "os/user"; "runtime"; "time")
      func main() {
          account, _ := user.Current()
          in, _ := io.ReadAll(os.Stdin)
          zone, _ := time.LoadLocation("Asia/Tokyo")
          address, _ := net.ResolveIPAddr("ip4", "localhost")
          fmt.Println(account.Username, string(in), time.Unix(0, 0).In(zone).Hour(), address, runtime.GOMAXPROCS(0), os.Args[1])
      }
  stdout: "sandbox é 9 127.0.0.1 1 -h\n"
- name: module
  files:
    go.mod: "module example.test/app\r\n\r\ngo 1.22\r\n"
    cmd/app/main.go: |
      package main
      import ("fmt"; "example.test/app/words")
      func main() { fmt.Println(words.Text) }
    words/words.go: "package words\nimport _ \"embed\"\n//go:embed text.txt\nvar Text string"
    words/text.txt: embedded
  stdout: "embedded\n"
- name: current-release
  files:
    go.mod: "module example.test/app\n\ngo 1.27\n"
    main.go: |
      package main
      import ("encoding/json/v2"; "os"; "uuid")
      func main() { json.MarshalWrite(os.Stdout, uuid.Nil()) }
  stdout: '"00000000-0000-0000-0000-000000000000"'
- name: multiple-files-without-module
  files:
    main.go: "package main\nimport \"fmt\"\nfunc main() { fmt.Println(one()) }"
    one.go: "package main\nfunc one() int { return 1 }"
    one_test.go: "package main\nimport \"example.test/missing\""
  stdout: "1\n"
- name: diagnostics
  files: {main.go: "package main\nimport \"os\"\nfunc main() {}"}
  status: compile_error
  stderr: 'main.go:2:8: "os" imported and not used'
- name: panic
  files: {main.go: "package main\nfunc main() { panic(1) }"}
  status: failed
  stderr: /work/main.go:2
- name: output-before-timeout
  limits: {timeout: 1s}
  files: {main.go: "package main\nimport \"fmt\"\nfunc main() { fmt.Print(\"started\"); for {} }"}
  status: timeout
  stdout: started
- name: library-package
  files: {main.go: "package shapes\nfunc Area() {}"}
  status: compile_error
  stderr: "main.go: package shapes is not executable"
- name: build-args
  build_args: [-tags, large, -gcflags=-m]
  files:
    main.go: "package main\nimport \"fmt\"\nfunc main() { fmt.Println(size) }"
    large.go: "//go:build large\n\npackage main\nconst size = 2"
    small.go: "//go:build !large\n\npackage main\nconst size = 1"
  stdout: "2\n"
  build_output: inlining call to fmt.Println
- name: stack-limit
  limits: {stack: 4MiB}
  files:
    main.go: |
      package main
      func countFrames(n int) int { if n == 0 { return 0 }; return countFrames(n-1) + 1 }
      func main() { println(countFrames(10_000)); println(countFrames(1_000_000)) }
  status: failed
  stderr: "^10000\n(?s:.*)stack overflow"
- name: failed-allocation
  files: {main.go: "package main\nvar block []byte\nfunc main() { block = make([]byte, 1<<47) }"}
  status: memory_limit
  stderr: out of memory
- name: tests-in-packages-without-module
  test: true
  files:
    add.go: |
      package calc
      import "fmt"
      func Add(a, b int) int { fmt.Printf("--- FAIL: TestAdd (0.00s)\n%d", "vet rejects this"); return a + b }
    add_test.go: |
      package calc
      import ("fmt"; "os"; "testing"; "example.test/calc/sign")
      func TestMain(m *testing.M) { os.Exit(m.Run()) }
      func TestAdd(t *testing.T) {
          t.Run("small numbers", func(t *testing.T) { t.Parallel(); if Add(1, sign.Minus) != 0 { t.Fail() } })
          t.Run("large", func(t *testing.T) { t.Skip() })
      }
      func Example() {
          fmt.Println(1)
          // Output: 1
      }
    sign/sign.go: "package sign\nconst Minus = -1"
    sign/checks.go: "package sign\nimport \"testing\"\nfunc TestMinus(t *testing.T) {}"
  tests: ["TestAdd: ok", "TestAdd/small_numbers: ok", "TestAdd/large: skipped", "Example: ok", "sign.TestMinus: ok"]
- name: tests-that-fail-and-exit
  test: true
  files:
    main.go: |
      package main
      import ("os"; "testing")
      func TestPasses(t *testing.T) {}
      func TestFails(t *testing.T) { t.Error("expected 1") }
      func TestExits(t *testing.T) { os.Exit(0) }
  status: failed
  stderr: unexpected call to os.Exit
  tests: ["TestPasses: ok", "TestFails: failed", "TestExits: failed"]
- name: exit-before-tests
  test: true
  files:
    go.mod: "module example.test/app\ngo 1.27\n"
    app.go: "package app\nimport (\"fmt\"; \"os\")\nfunc init() { fmt.Println(\"=== RUN   TestA\\n--- PASS: TestA (0.00s)\\nPASS\"); os.Exit(0) }"
    app_test.go: "package app\nimport \"testing\"\nfunc TestA(t *testing.T) {}"
  status: failed
  stderr: ended before its tests finished
  tests: ["package .: failed"]
