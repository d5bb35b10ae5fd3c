package glovebox;

import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.io.UncheckedIOException;
import java.lang.reflect.Modifier;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.engine.support.descriptor.ClassSource;
import org.junit.platform.engine.support.descriptor.MethodSource;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.TestPlan;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;

/** Runs the JUnit 5 and JUnit 4 tests in the classes that {@link Build} listed, and writes the test report. */
public final class TestRunner implements TestExecutionListener {
    static final String CLASS_LIST = "/tmp/.build/test-classes";
    private static final String REPORT_PATH = "/tmp/.test-report";

    private final OutputStream report;
    /** Tests may replace System.out. */
    private final PrintStream stdout = System.out;
    private final Map<TestIdentifier, String> namesByTest = new HashMap<>();
    private final Set<String> usedNames = new HashSet<>();
    private final Set<TestIdentifier> reportedTests = new HashSet<>();
    private final Map<String, Integer> countsByStatus = new HashMap<>(Map.of("ok", 0, "failed", 0, "skipped", 0));
    private TestPlan plan;

    private TestRunner(OutputStream report) {
        this.report = report;
    }

    public static void main(String[] args) throws IOException, ClassNotFoundException {
        OutOfMemoryHandler.install();
        var request = LauncherDiscoveryRequestBuilder.request();
        for (String name : Files.readAllLines(Path.of(CLASS_LIST))) {
            Class<?> type = Class.forName(name, false, ClassLoader.getSystemClassLoader());
            if (!type.isMemberClass() || Modifier.isStatic(type.getModifiers())) { // JUnit finds @Nested classes.
                request.selectors(DiscoverySelectors.selectClass(type));
            }
        }
        TestRunner runner = new TestRunner(new FileOutputStream(REPORT_PATH, true));
        LauncherFactory.create().execute(request.build(), runner);
        System.exit(runner.finishReport() ? 0 : 1); // Threads that tests left running do not keep the job alive.
    }

    @Override
    public synchronized void testPlanExecutionStarted(TestPlan testPlan) {
        plan = testPlan;
    }

    @Override
    public synchronized void executionStarted(TestIdentifier test) {
        if (test.isTest()) {
            appendRecord("{\"name\":" + quoteJSON(getName(test)) + ",\"status\":\"started\"}");
        }
    }

    @Override
    public synchronized void executionSkipped(TestIdentifier test, String reason) {
        reportTree(test, "skipped", reason);
    }

    @Override
    public synchronized void executionFinished(TestIdentifier test, TestExecutionResult result) {
        Throwable error = result.getThrowable().orElse(null);
        switch (result.getStatus()) {
            case SUCCESSFUL -> {
                if (test.isTest()) {
                    reportResult(test, "ok", "");
                }
            }
            case ABORTED -> reportTree(test, "skipped", describeError(error));
            case FAILED -> {
                reportTree(test, "failed", describeError(error));
                printProgramFrames(error);
            }
        }
    }

    /** Reports the tests under root that have no result yet or, if there are none, root itself. */
    private void reportTree(TestIdentifier root, String status, String message) {
        int previousCount = reportedTests.size();
        for (TestIdentifier descendant : plan.getDescendants(root)) {
            if (descendant.isTest() && !reportedTests.contains(descendant)) {
                reportResult(descendant, status, message);
            }
        }
        if (reportedTests.size() == previousCount) {
            reportResult(root, status, message);
        }
    }

    private void reportResult(TestIdentifier test, String status, String message) {
        reportedTests.add(test);
        countsByStatus.merge(status, 1, Integer::sum);
        String name = getName(test);
        String text = message == null ? "" : message;
        appendRecord("{\"name\":" + quoteJSON(name) + ",\"status\":" + quoteJSON(status)
                + ",\"message\":" + quoteJSON(text) + "}");
        stdout.println(name + ": " + status + (text.isEmpty() ? "" : ": " + text));
    }

    /** Returns whether a test passed and none failed. */
    private synchronized boolean finishReport() {
        appendRecord("{\"finished\":true}");
        stdout.println(reportedTests.isEmpty()
                ? "no test found: a test is a method with @Test that is not private or static and returns void"
                : countsByStatus.get("ok") + " passed, " + countsByStatus.get("failed") + " failed, "
                        + countsByStatus.get("skipped") + " skipped");
        return countsByStatus.get("ok") > 0 && countsByStatus.get("failed") == 0;
    }

    /** Returns a unique name such as "org.app.SumTest.adds" or "SumTest.adds(int)[2]". */
    private String getName(TestIdentifier test) {
        return namesByTest.computeIfAbsent(test, _ -> {
            String baseName = test.getLegacyReportingName().replace("()", "");
            if (!(test.getSource().orElse(null) instanceof ClassSource) || test.isTest()) {
                baseName = getClassPrefix(test) + baseName;
            }
            String name = baseName;
            for (int count = 2; !usedNames.add(name); count++) {
                name = baseName + " (" + count + ")";
            }
            return name;
        });
    }

    private String getClassPrefix(TestIdentifier test) {
        return switch (test.getSource().orElse(null)) {
            case ClassSource source -> source.getClassName() + ".";
            case MethodSource source -> source.getClassName() + ".";
            case null, default -> plan.getParent(test).map(this::getClassPrefix).orElse("");
        };
    }

    private static String describeError(Throwable error) {
        if (error == null) {
            return "";
        }
        String text = error instanceof AssertionError && error.getMessage() != null ? error.getMessage() : "" + error;
        return error.getMessage() == null && error.getCause() != null ? text + ": " + error.getCause() : text;
    }

    private void printProgramFrames(Throwable error) {
        final int maxFrameCount = 10;
        int frameCount = 0;
        for (StackTraceElement frame : error == null ? new StackTraceElement[0] : error.getStackTrace()) {
            boolean isLibrary = frame.getModuleName() != null
                    || frame.getClassName().matches("(org\\.junit|org\\.hamcrest|glovebox)\\..*");
            if (!isLibrary && frameCount++ < maxFrameCount) {
                stdout.println("\tat " + frame);
            }
        }
    }

    private void appendRecord(String json) {
        try {
            report.write((json + "\n").getBytes(StandardCharsets.UTF_8));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static String quoteJSON(String text) {
        StringBuilder quoted = new StringBuilder("\"");
        for (char c : text.toCharArray()) {
            if (c < ' ' || c == '"' || c == '\\') {
                quoted.append("\\u00").append(Character.forDigit(c >> 4, 16)).append(Character.forDigit(c & 15, 16));
            } else {
                quoted.append(c);
            }
        }
        return quoted.append('"').toString();
    }
}
