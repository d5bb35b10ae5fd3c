package glovebox;

import com.sun.source.util.TaskEvent;
import com.sun.source.util.TaskListener;
import java.util.ArrayList;
import java.util.List;
import javax.lang.model.element.ExecutableElement;
import javax.lang.model.element.Modifier;
import javax.lang.model.element.TypeElement;
import javax.lang.model.type.TypeKind;
import javax.lang.model.util.ElementFilter;
import javax.lang.model.util.Elements;

/** Collects the named classes of one compilation. */
final class ClassCollector implements TaskListener {
    /** A class, by its binary name. mainRank is 0 without a main method; the highest rank is the one to run. */
    record CompiledClass(String name, boolean isInEntry, int mainRank) {}

    final List<CompiledClass> classes = new ArrayList<>();
    private final Elements elements;
    private final List<Source> sources;
    private final Source entry;

    ClassCollector(Elements elements, List<Source> sources, Source entry) {
        this.elements = elements;
        this.sources = sources;
        this.entry = entry;
    }

    @Override
    public void started(TaskEvent event) {
        for (Source source : sources) {
            source.isBeingParsed = event.getKind() == TaskEvent.Kind.PARSE;
        }
    }

    @Override
    public void finished(TaskEvent event) {
        if (event.getKind() == TaskEvent.Kind.ANALYZE && event.getTypeElement() != null) {
            boolean isInEntry = entry != null && event.getSourceFile().toUri().equals(entry.toUri());
            collectClasses(event.getTypeElement(), isInEntry);
        }
    }

    private void collectClasses(TypeElement type, boolean isInEntry) {
        if (!type.getSimpleName().contentEquals("package-info")) {
            String name = elements.getBinaryName(type).toString();
            classes.add(new CompiledClass(name, isInEntry, computeMainRank(type, isInEntry)));
        }
        for (TypeElement nested : ElementFilter.typesIn(type.getEnclosedElements())) {
            collectClasses(nested, isInEntry);
        }
    }

    /** Prefers, in order: the file's own name, a static main(String[]), a public class, a top-level class. */
    private int computeMainRank(TypeElement type, boolean isInEntry) {
        boolean isTopLevel = !type.getNestingKind().isNested();
        boolean isFileClass = isInEntry && isTopLevel && type.getSimpleName().contentEquals(entry.getStem());
        boolean isPublic = isTopLevel && type.getModifiers().contains(Modifier.PUBLIC);
        int rank = 0;
        // Only the file's own class may inherit main: subclasses of a main class are not candidates.
        var members = isFileClass ? elements.getAllMembers(type) : type.getEnclosedElements();
        for (ExecutableElement method : ElementFilter.methodsIn(members)) {
            boolean isStatic = method.getModifiers().contains(Modifier.STATIC);
            if (isMainMethod(method) && (isStatic || !type.getModifiers().contains(Modifier.ABSTRACT))) {
                boolean isClassic = isStatic && !method.getParameters().isEmpty();
                rank = Math.max(
                        rank, (isFileClass ? 16 : 0) + (isClassic ? 8 : 0) + (isPublic ? 4 : 0) + (isTopLevel ? 2 : 1));
            }
        }
        return rank;
    }

    private static boolean isMainMethod(ExecutableElement method) {
        var parameters = method.getParameters();
        return method.getSimpleName().contentEquals("main")
                && method.getReturnType().getKind() == TypeKind.VOID
                && !method.getModifiers().contains(Modifier.PRIVATE)
                && (parameters.isEmpty() || parameters.size() == 1
                        && parameters.getFirst().asType().getKind() == TypeKind.ARRAY
                        && parameters.getFirst().asType().toString().startsWith("java.lang.String"));
    }
}
