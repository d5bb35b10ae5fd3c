- name: environment
  stdin: "é\r\nb"
  args: [a b, -c, "@x", ""]
  files:
    main.py: |
      import getpass, locale, mimetypes, os, socket, sys, time, zoneinfo
      print(getpass.getuser(), os.path.expanduser("~"), sys.argv[1:], open("/dev/stdin", "rb").read())
      print(locale.getencoding(), locale.setlocale(locale.LC_ALL, "en_US.UTF-8"), f"{1234:n}", os.cpu_count())
      os.environ["TZ"] = "Asia/Tokyo"
      time.tzset()
      print(time.timezone, zoneinfo.ZoneInfo("US/Eastern"), socket.getservbyname("https"), mimetypes.guess_type("a.xlsx")[0][-5:])
      server = socket.create_server(("localhost", 0))
      print(socket.create_connection(("localhost", server.getsockname()[1])).getpeername()[0], socket.gethostbyname(socket.gethostname()))
  stdout: |
    sandbox /tmp ['a b', '-c', '@x', ''] b'\xc3\xa9\r\nb'
    UTF-8 en_US.UTF-8 1,234 1
    -32400 US/Eastern 443 sheet
    127.0.0.1 127.0.0.1
- name: all-process-start-methods
  files:
    app/main.py: |
      import concurrent.futures, multiprocessing as mp, subprocess
      from multiprocessing import shared_memory
      from pkg.maths import square
      if __name__ == "__main__":
          for method in "fork", "spawn", "forkserver":
              with concurrent.futures.ProcessPoolExecutor(mp_context=mp.get_context(method)) as pool:
                  print(sum(pool.map(square, range(4))))
          with mp.Manager() as manager:
              print(manager.list([1]))
          shared_memory.SharedMemory(create=True, size=9).unlink()
          subprocess.run("python -c 'print(2)'", shell=True)
    app/pkg/maths.py: "def square(n): return n * n"
  stdout: "14\n14\n14\n[1]\n2\n"
- name: file-name-starts-with-hyphen
  files: {-c: "\uFEFFprint('é')\r\n"}
  stdout: "é\n"
- name: output-before-timeout
  limits: {timeout: 1s}
  files: {main.py: "import time; print('started', end=''); time.sleep(30)"}
  status: timeout
  stdout: started
- name: sortedcontainers-and-pytest-main
  files:
    main.py: |
      import contextlib, io, pytest
      from sortedcontainers import SortedList
      def test_order(): assert SortedList([2, 1])[0] == 1
      if __name__ == "__main__":
          with contextlib.redirect_stdout(io.StringIO()):
              raise SystemExit(pytest.main([__file__]))
- name: refused-allocation
  files: {main.py: "bytearray(1 << 60)"}
  status: memory_limit
  stderr: MemoryError\n$
- name: test-outcomes
  test: true
  files:
    src/queue.py: "def add(a, b): return abs(a + b)\ndef test_even(n): return n % 2 == 0"
    code.py: input()
    checks.py: |
      import sys, unittest
      from queue import add
      class Add(unittest.TestCase):
          def test_exit(self): sys.exit(0)
          def test_subtests(self):
              for a in 0, -1, 1:
                  with self.subTest(a=a):
                      if not a: self.skipTest("zero")
                      self.assertEqual(add(a, 0), a)
          async def test_unawaited(self): pass
      unittest.main()
    tests/test_exit.py: "import sys; sys.exit(0)"
    tests/test_add.py: |
      import pytest
      from queue import add
      @pytest.fixture
      def failing_teardown():
          yield
          raise OSError
      @pytest.mark.parametrize("a", [1, -1])
      def test_identity(a): assert add(a, 0) == a
      @pytest.mark.xfail
      def test_known_fault(): assert False
      def test_teardown(failing_teardown): pass
      def test_returns_false(): return False
      async def test_async(): assert False
  status: failed
  tests:
    - "tests/test_exit.py: failed"
    - "checks.py::Add::test_exit: failed"
    - "checks.py::Add::test_subtests: failed"
    - "checks.py::Add::test_unawaited: failed"
    - "tests/test_add.py::test_identity[1]: ok"
    - "tests/test_add.py::test_identity[-1]: failed"
    - "tests/test_add.py::test_known_fault: skipped"
    - "tests/test_add.py::test_teardown: failed"
    - "tests/test_add.py::test_returns_false: failed"
    - "tests/test_add.py::test_async: failed"
- name: test-entry-selects-file
  test: true
  entry: main.py
  files: {main.py: "def test_a(): pass", test_b.py: "def test_b(): assert False"}
  tests: ["main.py::test_a: ok"]
- name: test-calls-os-exit
  test: true
  files: {main.py: "import os\ndef test_a(): pass\ndef test_b(): os._exit(0)"}
  status: failed
  tests: ["main.py::test_a: ok", "main.py::test_b: failed"]
- name: test-calls-pytest-exit
  test: true
  files: {main.py: "import pytest\ndef test_a(): pass\ndef test_b(): pytest.exit('done', returncode=0)"}
  status: failed
  tests: ["main.py::test_a: ok", "main.py::test_b: failed"]
- name: test-conftest-exits
  test: true
  files: {conftest.py: "raise SystemExit(0)", test_a.py: "def test_a(): pass"}
  status: failed
  tests: ["conftest.py: failed"]

- name: deep-memoized-recursion
  files:
    main.py: |
      import functools, sys
      sys.setrecursionlimit(10**6)
      @functools.cache
      def count_steps(n):
          return n and count_steps(n - 1) + 1
      print(count_steps(200_000))
      try:
          count_steps(-1)
      except RecursionError:
          print("stopped")
  stdout: "200000\nstopped\n"
