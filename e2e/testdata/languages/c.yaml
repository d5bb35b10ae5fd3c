- name: environment
  stdin: "9"
  args: ["@x"]
  files:
    -o: |
      #include <locale.h>
      #include <math.h>
      #include <pthread.h>
      #include <pwd.h>
      #include <stdio.h>
      #include <unistd.h>
      static void *print_user(void *name) { printf("%s %ls ", getpwuid(getuid())->pw_name, L"世"); return name; }
      int main(int argc, char **argv) {
          double n;
          pthread_t thread;
          setlocale(LC_ALL, "");
          if (fscanf(fopen("/dev/stdin", "r"), "%lf", &n) != 1) return 1;
          pthread_create(&thread, 0, print_user, 0);
          pthread_join(thread, 0);
          printf("%g %s\n", sqrt(n), argv[argc - 1]);
      }
  stdout: "sandbox 世 3 @x\n"
- name: multiple-files
  files:
    src/app.c: |
      #include <stdio.h>
      #include "one.h"
      #include "two.c"
      int main(void) { printf("%d\n", one() + two()); }
    src/one.c: "int one(void) { return 1; }"
    src/two.c: "int two(void) { return 2; }"
    include/one.h: "\uFEFFint one(void);\r\n"
    tools/other.c: "int main(void) { return 1; }"
  entry: src/app.c
  stdout: "3\n"
- name: segmentation-fault
  files: {main.c: "int main(void) { return *(volatile int *)8; }"}
  status: failed
  signal: SIGSEGV
- name: link-error
  files: {main.c: "int missing(void); int main(void) { return missing(); }"}
  status: compile_error
  stderr: undefined reference to .missing
- name: output-before-timeout
  limits: {timeout: 1s}
  files: {main.c: "#include <stdio.h>\n#include <unistd.h>\nint main(void) { printf(\"started\"); sleep(30); puts(\"woke\"); }"}
  status: timeout
  stdout: started
- name: old-style-source
  stdin: "text\n"
  files:
    main.c: |
      #include <stdio.h>
      twice(n) int n; { return 2 * n; }
      main() {
          char line[16];
          long address = line;
          int *first = line;
          gets(line);
          printf("%s %d\n", line, twice(abs(-2)));
      }
  stdout: "text 4\n"
  build_output: "warning: implicit declaration of function .abs"
- name: build-args-override-defaults
  build_args: [-std=gnu23, -O0, -UONLINE_JUDGE, '-DTEXT="a $b *"', -Wall, -lcrypt]
  files:
    main.c: |
      #include <crypt.h>
      #include <stdio.h>
      #if defined(__OPTIMIZE__) || defined(ONLINE_JUDGE)
      #error expected build_args to override the defaults
      #endif
      int main(void) { bool unused = true; printf("%s %d\n", TEXT, crypt("a", "ab") != nullptr); }
  stdout: "a $b * 1\n"
  build_output: "warning: unused variable"
- name: build-args-without-executable
  build_args: [-fsyntax-only]
  files: {main.c: "int main(void) {}"}
  status: compile_error
  stderr: build_args must not stop
- name: openmp-and-atomics
  files:
    main.c: |
      #include <omp.h>
      #include <stdio.h>
      _Atomic struct pair { long first, second; } shared;
      int main(void) {
          int thread_count = 0;
          #pragma omp parallel reduction(+ : thread_count)
          thread_count++;
          shared = (struct pair){thread_count, ONLINE_JUDGE};
          struct pair copy = shared;
          printf("%ld %ld\n", copy.first, copy.second);
      }
  stdout: "2 1\n"
- name: main-under-conditionals
  files:
    main.c: "int one(void), puts(const char *); int main(void) { puts(one() ? \"entry\" : \"\"); }"
    one.c: "int one(void) { return 1; }\n#ifdef TEST\nint main(void) {}\n#endif"
    tool.c: "#ifndef TEST\nint one;\nint main(void) {}\n#endif"
  stdout: "entry\n"
- name: libc-names-and-output-before-timeout
  limits: {cpu_time: 300ms}
  build_args: [-fno-builtin]
  files:
    main.c: |
      int printf(const char *, ...);
      int sigaction, raise, getenv, atoi, syscall, write, fflush, fflush_unlocked, kill, environ, get_nprocs;
      int main(void) { printf("started"); for (;;); }
  status: timeout
  stdout: started
