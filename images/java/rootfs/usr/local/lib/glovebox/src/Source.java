package glovebox;

import java.io.IOException;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import javax.lang.model.SourceVersion;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;

/** A source file of any name. javac otherwise requires the name of a public class, or of a compact file's class. */
final class Source extends SimpleJavaFileObject {
    final Path path;
    final String text;
    /** Whether javac is parsing this file, which is when it derives an implicit class's name from the URI. */
    boolean isBeingParsed;

    Source(Path path) throws IOException {
        super(path.toUri(), JavaFileObject.Kind.SOURCE);
        this.path = path;
        text = new String(Files.readAllBytes(path), StandardCharsets.UTF_8);
    }

    /** Returns the file name without ".java". */
    String getStem() {
        String name = path.getFileName().toString();
        return name.endsWith(".java") ? name.substring(0, name.length() - ".java".length()) : name;
    }

    @Override
    public URI toUri() {
        boolean isValidClassName = SourceVersion.isIdentifier(getStem()) && !SourceVersion.isKeyword(getStem());
        if (!isBeingParsed || isValidClassName) {
            return uri;
        }
        return URI.create("file:/_" + getStem().replaceAll("\\W", "_") + ".java");
    }

    @Override
    public String getName() {
        return path.toString();
    }

    @Override
    public CharSequence getCharContent(boolean ignoreEncodingErrors) {
        return text;
    }

    @Override
    public boolean isNameCompatible(String name, JavaFileObject.Kind kind) {
        // Only module-info and package-info change how javac parses a file, so only they must match its name.
        return !name.equals("module-info") && !name.equals("package-info") || getStem().equals(name);
    }
}
