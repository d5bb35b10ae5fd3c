- name: bits-stdc++-header
  limits: {cpus: 1}
  files:
    main.cpp: |
      /* A comment,
         then the header. */
      #include <bits/stdc++.h>
      int main() {
          try { throw std::runtime_error("é"); } catch (const std::exception &e) { std::cout << e.what(); }
          std::cout << std::async([] { return std::thread::hardware_concurrency(); }).get() << '\n';
      }
  stdout: "é1\n"
- name: precompiled-headers-add-no-names
  files:
    main.cpp: |
      #include <iostream>
      using namespace std;
      long long lcm(long long a, long long b) { return a * b; }
      int map = 100000, set = 100001;
      int main() { cout << lcm(map, set) << endl; }
  stdout: "10000100000\n"
- name: macros-before-headers-apply
  files:
    main.cpp: |
      #define _GLIBCXX_ASSERTIONS
      #include <iostream>
      #include <vector>
      int main() { return std::vector<int>(1)[1]; }
  status: failed
  signal: SIGABRT
  stderr: Assertion
- name: multiple-files-and-c
  files:
    main.cpp: "#include <cstdio>\n#include \"a b.hpp\"\nint main() { printf(\"%d\\n\", one() + two()); }"
    a b.hpp: 'int one(); extern "C" int two();'
    a b.cc: "int one() { return 1; }"
    two.c: "int two(void) { int class = 2; return class; }"
  stdout: "3\n"
- name: diagnostics
  files: {main.cpp: "#include <iostream>\nint main() { return undeclared; }"}
  status: compile_error
  stderr: "main.cpp:2:21: error: .undeclared"
- name: output-before-timeout
  limits: {cpu_time: 300ms}
  files:
    main.cpp: |
      #include <iostream>
      int sigaction[2], get_nprocs, raise;
      int main() { std::ios::sync_with_stdio(false); std::cout << "started"; for (volatile int n = 0;;) n = n + 1; }
  status: timeout
  stdout: started
- name: c++23-and-deep-recursion
  files:
    main.cpp: |
      #include <bits/stdc++.h>
      long count_frames(long n) { volatile char frame[16] = {1}; return n ? count_frames(n - 1) + frame[0] : 0; }
      int main() { std::println("{} {}", count_frames(1'000'000), ONLINE_JUDGE); }
  stdout: "1000000 1\n"
- name: global-named-like-c++23-class
  files:
    main.cpp: |
      #include <bits/stdc++.h>
      using namespace std;
      int expected = 1, generator = 2;
      int main() { cout << expected + generator; }
  stdout: "3"
- name: own-print-is-not-std-print
  files:
    main.cpp: |
      #include <bits/stdc++.h>
      using namespace std;
      void print(const string &label, long long n) { cout << label << n; }
      int main() { print("n=", 1); }
  stdout: n=1
- name: build-args-reach-precompiled-headers
  build_args: [-D_GLIBCXX_ASSERTIONS]
  files: {main.cpp: "#include <iostream>\n#include <vector>\nint main() { return std::vector<int>(1)[1]; }"}
  status: failed
  signal: SIGABRT
  stderr: Assertion
- name: build-args-select-standard
  build_args: [-std=c++11, -Werror]
  files:
    main.cpp: "#include <iostream>\nint main() { std::cout << __cplusplus; }"
    other.c: "int other;"
  stdout: "201103"
- name: boost
  files:
    main.cpp: "#include <iostream>\n#include <boost/integer/common_factor_ct.hpp>\nint main() { std::cout << boost::integer::static_gcd<12, 18>::value; }"
  stdout: "6"
- name: uncaught-bad-alloc
  files: {main.cpp: "char *volatile block; int main() { block = new char[1L << 50]; }"}
  status: memory_limit
  signal: SIGABRT
  stderr: bad_alloc
- name: target-pragma-before-includes
  files:
    main.cpp: |
      #if defined __x86_64__
      #pragma GCC target("sse4.2,popcnt")
      #endif
      #include <vector>
      int main() { return std::vector<int>(3, 1).size() != 3; }
