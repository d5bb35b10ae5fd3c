package glovebox;

import java.io.IOException;
import java.lang.classfile.Attributes;
import java.lang.classfile.ClassFile;
import java.lang.classfile.ClassModel;
import java.lang.classfile.ClassTransform;
import java.lang.classfile.CodeBuilder;
import java.lang.classfile.CodeModel;
import java.lang.classfile.MethodModel;
import java.lang.classfile.attribute.StackMapTableAttribute;
import java.lang.constant.ClassDesc;
import java.lang.constant.ConstantDescs;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * Makes the main class's static initializer install {@link OutOfMemoryHandler}. A launcher class
 * would appear in stack traces, and a Java agent would slow down start-up.
 */
final class HandlerInjector {
    private HandlerInjector() {}

    static void injectHandler(Path classFile) throws IOException {
        // Generating stack maps would need the program's class hierarchy, so javac's are kept.
        ClassFile context = ClassFile.of(ClassFile.StackMapsOption.DROP_STACK_MAPS);
        ClassModel model = context.parse(classFile);
        CodeModel initializer = model.methods().stream()
                .filter(HandlerInjector::isStaticInitializer)
                .findFirst().flatMap(MethodModel::code).orElse(null);
        ClassTransform transform = ClassTransform
                .dropping(element -> element instanceof MethodModel method && isStaticInitializer(method))
                .andThen(ClassTransform.endHandler(builder -> builder.withMethodBody(
                        ConstantDescs.CLASS_INIT_NAME, ConstantDescs.MTD_void, ClassFile.ACC_STATIC,
                        code -> emitInitializer(code, initializer))));
        try {
            Files.write(classFile, context.transformClass(model, transform));
        } catch (IllegalArgumentException _) {
            // The initializer already has the maximum code size, so the program runs without the handler.
        }
    }

    private static void emitInitializer(CodeBuilder code, CodeModel original) {
        code.invokestatic(ClassDesc.of("glovebox.OutOfMemoryHandler"), "install", ConstantDescs.MTD_void);
        if (original == null) {
            code.return_();
            return;
        }
        original.forEach(code);
        original.findAttribute(Attributes.stackMapTable())
                .ifPresent(table -> code.with(StackMapTableAttribute.of(table.entries())));
    }

    private static boolean isStaticInitializer(MethodModel method) {
        return method.methodName().equalsString(ConstantDescs.CLASS_INIT_NAME);
    }
}
