package glovebox;

import com.sun.source.util.JavacTask;
import glovebox.ClassCollector.CompiledClass;
import java.io.IOException;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import javax.tools.ToolProvider;

/**
 * Compiles the job in the working directory and writes the java arguments that start it.
 *
 * <p>Usage: Build run ENTRY -- [JAVAC_ARG...], or Build test [ENTRY] -- [JAVAC_ARG...]
 */
public final class Build {
    private static final String HOME = "/usr/local/lib/glovebox";
    private static final Path CLASSES_DIRECTORY = Path.of("/tmp/.build/classes");
    private static final Path ARGUMENTS_FILE = Path.of("/tmp/.build/main");
    private static final String SOURCE_ROOTS = "/work:/work/src:/work/src/main/java:/work/src/main/resources";
    private static final String TEST_ROOTS = "/work/src/test/java:/work/src/test/resources";
    private static final String JUNIT_JAR = HOME + "/junit.jar";

    private final boolean isTest;
    /** Null for a test job without an entry. */
    private final Source entry;
    private final List<String> buildArgs;
    /** The entry, then the other source files. */
    private final List<Source> sources = new ArrayList<>();
    private final List<String> classPath = new ArrayList<>();

    private Build(List<String> args) throws IOException {
        int separatorIndex = args.indexOf("--");
        isTest = args.getFirst().equals("test");
        entry = separatorIndex > 1 ? new Source(Path.of(args.get(1)).normalize()) : null;
        buildArgs = args.subList(separatorIndex + 1, args.size());
        if (entry != null) {
            sources.add(entry);
        }
        for (Path path : findFiles(".java")) {
            // Programs run on the class path, where a module declaration has no effect.
            if ((entry == null || !path.equals(entry.path)) && !path.endsWith("module-info.java")) {
                sources.add(new Source(path));
            }
        }
        if (isTest) { // The test cache requires this prefix.
            classPath.addAll(List.of(JUNIT_JAR, TEST_ROOTS));
        }
        classPath.addAll(List.of(CLASSES_DIRECTORY.toString(), SOURCE_ROOTS));
        for (Path jar : findFiles(".jar")) {
            classPath.add(jar.toAbsolutePath().toString());
        }
        // Indexing JUnit's jars slows javac down, so only programs that name them get them.
        if (!isTest && sources.stream().anyMatch(Build::mentionsJUnit)) {
            classPath.add(JUNIT_JAR);
        }
    }

    public static void main(String[] args) throws IOException {
        Files.createDirectories(CLASSES_DIRECTORY);
        try {
            new Build(List.of(args)).buildProgram();
        } catch (BuildException e) {
            System.err.println(e.getMessage().stripTrailing());
            System.exit(1);
        }
    }

    private void buildProgram() throws IOException, BuildException {
        List<CompiledClass> classes = compileProgram();
        List<String> arguments = new ArrayList<>(listRuntimeOptions());
        arguments.addAll(List.of("-cp", HOME + "/glovebox.jar:" + String.join(":", classPath)));
        if (isTest) {
            List<String> names = classes.stream()
                    .filter(compiled -> entry == null || compiled.isInEntry())
                    .map(CompiledClass::name)
                    .toList();
            Files.write(Path.of(TestRunner.CLASS_LIST), names);
            arguments.addAll(List.of("-XX:AOTCache=" + HOME + "/test.aot", "glovebox.TestRunner"));
        } else {
            String mainClass = selectMainClass(classes);
            HandlerInjector.injectHandler(CLASSES_DIRECTORY.resolve(mainClass.replace('.', '/') + ".class"));
            arguments.addAll(List.of("-XX:AOTCache=" + HOME + "/run.aot", mainClass));
        }
        Files.write(ARGUMENTS_FILE, arguments.stream().map(Build::quoteArgument).toList());
    }

    private List<CompiledClass> compileProgram() throws BuildException {
        try {
            return compileSources(sources);
        } catch (BuildException firstFailure) {
            if (entry == null || sources.size() == 1) {
                throw firstFailure;
            }
            try { // Unrelated sources may fail to compile, so retry with only the entry and its dependencies.
                return compileSources(List.of(entry));
            } catch (BuildException _) {
                throw firstFailure;
            }
        }
    }

    /** Compiles selected and prints javac's warnings. */
    private List<CompiledClass> compileSources(List<Source> selected) throws BuildException {
        if (selected.isEmpty()) {
            throw new BuildException("error: the job has no .java file");
        }
        List<String> options = new ArrayList<>(List.of("-proc:none", "-cp", String.join(":", classPath)));
        options.addAll(buildArgs);
        if (buildArgs.contains("--enable-preview")
                && buildArgs.stream().noneMatch(arg -> arg.matches("(--release|--?source)(=.*)?"))) {
            options.addAll(List.of("--source", String.valueOf(Runtime.version().feature())));
        }
        options.addAll(List.of("-d", CLASSES_DIRECTORY.toString()));
        StringWriter diagnostics = new StringWriter();
        ClassCollector collector;
        try {
            var compiler = ToolProvider.getSystemJavaCompiler();
            JavacTask task = (JavacTask) compiler.getTask(diagnostics, null, null, options, null, selected);
            collector = new ClassCollector(task.getElements(), selected, entry);
            task.addTaskListener(collector);
            if (!task.call()) {
                throw new BuildException(diagnostics.toString());
            }
        } catch (IllegalArgumentException | IllegalStateException e) {
            throw new BuildException(diagnostics + "javac failed with build_args " + buildArgs + ": " + e.getMessage());
        }
        System.err.print(diagnostics);
        return collector.classes;
    }

    /** Returns the entry's highest ranked main class or, if it has none, the only one in the other files. */
    private String selectMainClass(List<CompiledClass> classes) throws BuildException {
        List<CompiledClass> candidates = classes.stream().filter(compiled -> compiled.mainRank() > 0).toList();
        CompiledClass selected = candidates.size() == 1 ? candidates.getFirst() : null;
        for (CompiledClass candidate : candidates) {
            if (candidate.isInEntry() && (selected == null || candidate.mainRank() > selected.mainRank())) {
                selected = candidate;
            }
        }
        if (selected == null) {
            throw new BuildException(entry.getName()
                    + ": error: no class has the method public static void main(String[] args) or void main()");
        }
        return selected.name();
    }

    /** Returns the options in buildArgs that java needs as well. */
    private List<String> listRuntimeOptions() {
        List<String> options = new ArrayList<>();
        for (int i = 0; i < buildArgs.size(); i++) {
            String arg = buildArgs.get(i);
            if (arg.matches("--enable-preview|--add-(modules|exports)=.*")) {
                options.add(arg);
            } else if (arg.matches("--add-(modules|exports)")) {
                options.add(arg + "=" + buildArgs.get(++i));
            }
        }
        return options;
    }

    private static boolean mentionsJUnit(Source source) {
        return source.text.contains("junit") || source.text.contains("hamcrest") || source.text.contains("opentest4j");
    }

    /** Lists the job's files whose names end in suffix, except hidden files. */
    private static List<Path> findFiles(String suffix) throws IOException {
        try (Stream<Path> paths = Files.walk(Path.of(""))) {
            return paths.filter(path -> path.toString().endsWith(suffix))
                    .filter(path -> !("/" + path).contains("/.") && Files.isRegularFile(path))
                    .sorted()
                    .toList();
        }
    }

    private static String quoteArgument(String argument) {
        return '"' + argument.replace("\\", "\\\\").replace("\"", "\\\"").replace("\n", "\\n") + '"';
    }

    /** A failure whose message is the diagnostics for the user. */
    @SuppressWarnings("serial")
    private static final class BuildException extends Exception {
        BuildException(String diagnostics) {
            super(diagnostics);
        }
    }
}
