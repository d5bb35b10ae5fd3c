package glovebox;

import java.nio.charset.StandardCharsets;

/** Ends the program if any thread dies of OutOfMemoryError. The JVM would continue, and could exit with 0. */
public final class OutOfMemoryHandler implements Thread.UncaughtExceptionHandler {
    private static final int MAX_CAUSE_DEPTH = 100;
    /** Printed if the heap is too full to format a stack trace. The profile's out_of_memory matches it. */
    private static final byte[] FALLBACK_MESSAGE =
            "\nException in thread: java.lang.OutOfMemoryError: Java heap space\n".getBytes(StandardCharsets.US_ASCII);

    private final Runtime runtime = Runtime.getRuntime();

    private OutOfMemoryHandler() {}

    public static void install() throws ClassNotFoundException {
        // The first use of a class allocates, so the classes that the handler needs are used here first.
        Class.forName("java.lang.Shutdown");
        isOutOfMemory(new OutOfMemoryError());
        System.err.write(FALLBACK_MESSAGE, 0, 0);
        if (Thread.getDefaultUncaughtExceptionHandler() == null) { // A superclass may have set one.
            Thread.setDefaultUncaughtExceptionHandler(new OutOfMemoryHandler());
        }
    }

    @Override
    public void uncaughtException(Thread thread, Throwable error) {
        if (!isOutOfMemory(error)) {
            printStackTrace(thread, error);
            return;
        }
        try {
            printStackTrace(thread, error);
        } catch (OutOfMemoryError _) {
            System.err.write(FALLBACK_MESSAGE, 0, FALLBACK_MESSAGE.length);
        } finally {
            runtime.halt(1);
        }
    }

    /** Prints what the JVM prints without a handler. */
    private static void printStackTrace(Thread thread, Throwable error) {
        synchronized (System.err) {
            System.err.print("Exception in thread \"".concat(thread.getName()).concat("\" "));
            error.printStackTrace();
        }
    }

    private static boolean isOutOfMemory(Throwable error) {
        for (int depth = 0; error != null && depth < MAX_CAUSE_DEPTH; depth++, error = error.getCause()) {
            if (error instanceof OutOfMemoryError) {
                return true;
            }
        }
        return false;
    }
}
