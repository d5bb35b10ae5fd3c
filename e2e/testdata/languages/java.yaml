- name: class-name-differs-from-file-name
  stdin: é
  args: ["@x", -version, "*"]
  limits: {cpus: 1, memory: 128MiB}
  files:
    Main.java: "\uFEFFimport java.util.*;\r\nclass First { public static void main(String[] a) {} }\r\npublic class Solution { public static void main(String... args) throws Exception {\r\n
      System.out.println(new Scanner(System.in).next() + List.of(args) + System.getProperty(\"user.name\") + Runtime.getRuntime().availableProcessors()
      + java.net.InetAddress.getLocalHost().getHostAddress() + java.time.Instant.EPOCH.atZone(java.time.ZoneId.of(\"Asia/Tokyo\")).getHour()); } }"
  stdout: "é[@x, -version, *]sandbox1127.0.0.19\n"
- name: packages
  files:
    src/main/java/org/app/App.java: |
      package org.app;
      public class App { public static void main(String[] args) { System.out.println(org.lib.One.VALUE); } }
    src/main/java/org/lib/One.java: "package org.lib; public class One { public static int VALUE = 1; }"
    src/test/java/AppTest.java: "import org.missing.Test; class AppTest {}"
  stdout: "1\n"
- name: garbage-is-collected-within-the-limit
  limits: {memory: 192MiB}
  files:
    Main.java: |
      public class Main { public static void main(String[] args) {
          double[][] retained = new double[700][];
          for (int i = 0; i < 12000; i++) retained[i % 700] = new double[10000];
          System.out.println(retained.length);
      } }
  stdout: "700\n"
- name: diagnostics
  files: {Main.java: "public class Main { int n = \"\"; }"}
  status: compile_error
  stderr: "^Main.java:1: error: incompatible types"
- name: no-main
  files: {Main.java: "public class Main {}"}
  status: compile_error
  stderr: no class has the method public static void main
- name: output-before-timeout
  limits: {cpu_time: 1s}
  files: {Main.java: 'public class Main { public static void main(String[] a) { System.out.print("started"); while (true) {} } }'}
  status: timeout
  stdout: started
- name: compact-source-file
  stdin: "é\n"
  files:
    1 é.java: |
      static final int[] SQUARES = IntStream.range(0, 3).map(i -> i * i).toArray();
      static final Object CHOICE = SQUARES.length > 2 ? new Helper() : "";
      void main() { IO.println(IO.readln() + List.of(SQUARES[2]) + System.getProperty("ONLINE_JUDGE")); }
    Helper.java: |
      // void main() is only in this comment and in a string.
      class Helper { String text = "void main("; }
  stdout: "é[4]true\n"
- name: assertions-are-enabled
  files: {Main.java: "class Main { public static void main(String[] args) { assert args == null : \"expected\"; } }"}
  status: failed
  stderr: '^Exception in thread "main" java.lang.AssertionError: expected\n\tat Main.main\(Main.java:1\)\n$'
- name: recursion-is-deep-and-bounded
  limits: {memory: 256MiB}
  files:
    Main.java: |
      int countDown(int n) { return n == 0 ? 0 : 1 + countDown(n - 1); }
      void main() throws Exception {
          Thread thread = new Thread(() -> IO.println(countDown(500_000)));
          thread.start();
          thread.join();
          IO.println(countDown(500_000));
          countDown(-1);
      }
  status: failed
  stdout: "500000\n500000\n"
  stderr: '^Exception in thread "main" java.lang.StackOverflowError'
- name: heap-exhaustion-in-a-thread
  limits: {memory: 256MiB}
  files:
    Main.java: |
      void main() {
          try { var table = new long[1 << 28]; } catch (OutOfMemoryError _) { IO.println("caught"); }
          new Thread(() -> IO.println(new long[1 << 28].length)).start();
      }
  status: memory_limit
  stdout: "caught\n"
  stderr: '^Exception in thread "Thread-0" java.lang.OutOfMemoryError'
- name: build-args-and-warnings
  build_args: [--enable-preview, "-Xlint:divzero"]
  files: {Main.java: "void main() { long n = 1; IO.println(n instanceof int); if (n == 0) IO.println(1 / 0); }"}
  stdout: "true\n"
  build_output: "Main.java:1: warning: \\[divzero\\]"
- name: invalid-build-args
  build_args: [-Xss8m]
  files: {Main.java: "void main() {}"}
  status: compile_error
  stderr: "invalid flag: -Xss8m"
- name: fonts-and-junit-assertions
  files:
    Main.java: |
      import module java.desktop;
      void main() {
          var image = new BufferedImage(40, 20, BufferedImage.TYPE_INT_RGB);
          image.createGraphics().drawString("text", 2, 15);
          org.junit.jupiter.api.Assertions.assertTrue(Arrays.stream(image.getRGB(0, 0, 40, 20, null, 0, 40)).anyMatch(rgb -> rgb == -1));
      }
- name: tests-in-maven-layout
  test: true
  files:
    src/main/java/module-info.java: "module app {}"
    src/main/java/app/Sum.java: "package app; class Sum { static int add(int a, int b) { return a + b; } }"
    src/test/resources/rows.csv: "1,2\n"
    src/test/java/app/Checks.java: |
      package app;
      import static org.junit.jupiter.api.Assertions.*;
      import org.junit.jupiter.api.*;
      import org.junit.jupiter.params.*;
      import org.junit.jupiter.params.provider.*;
      class Checks {
          @ParameterizedTest @CsvFileSource(resources = "/rows.csv") void adds(int a, int b) { assertEquals(b, Sum.add(a, a)); }
          @Nested class Inner { @Test @Disabled void later() {} }
      }
  tests: ["app.Checks.adds(int, int)[1]: ok", "app.Checks$Inner.later: skipped"]
- name: tests-that-fail
  test: true
  files:
    Main.java: |
      import org.junit.jupiter.api.*;
      class Assertion { @Test void fails() { assert false; } }
      class Fixture { @BeforeAll static void setUp() { throw new Error(); } @Test void neverRuns() {} }
      public class Legacy { @org.junit.Test public void passes() { org.junit.Assert.assertEquals(1, 1); } }
  status: failed
  tests: ["Assertion.fails: failed", "Fixture.neverRuns: failed", "Legacy.passes: ok"]
- name: test-that-exits
  test: true
  entry: ExitTest.java
  files:
    ATest.java: "class ATest { @org.junit.jupiter.api.Test void notSelected() {} }"
    ExitTest.java: "class ExitTest { @org.junit.jupiter.api.Test void exits() { System.exit(0); } }"
  status: failed
  tests: ["ExitTest.exits: failed"]
