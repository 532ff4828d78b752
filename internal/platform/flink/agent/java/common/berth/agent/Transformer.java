package berth.agent;

import java.lang.instrument.ClassFileTransformer;
import java.security.ProtectionDomain;
import org.apache.flink.shaded.asm9.org.objectweb.asm.ClassReader;
import org.apache.flink.shaded.asm9.org.objectweb.asm.ClassVisitor;
import org.apache.flink.shaded.asm9.org.objectweb.asm.ClassWriter;
import org.apache.flink.shaded.asm9.org.objectweb.asm.MethodVisitor;
import org.apache.flink.shaded.asm9.org.objectweb.asm.Opcodes;

/** Puts one call, {@code Hooks.METHOD(this)}, at the start of each of three methods. */
final class Transformer implements ClassFileTransformer {
    @Override
    public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] code) {
        String method = name == null ? null : hookedMethod(name);
        // A class of another loader could not use the agent's classes in Flink's packages.
        if (method == null || loader != Transformer.class.getClassLoader()) {
            return null;
        }
        try {
            return withHook(code, method);
        } catch (RuntimeException | LinkageError error) {
            Hooks.LOG.warn("berth: cannot hook {}, so Flink schedules as it would: {}", name, error.toString());
            return null;
        }
    }

    private static String hookedMethod(String className) {
        switch (className) {
            case "org/apache/flink/runtime/scheduler/DefaultScheduler":
                return "startSchedulingInternal";
            case "org/apache/flink/runtime/scheduler/adaptive/AdaptiveScheduler":
                return "startScheduling";
            case "org/apache/flink/runtime/resourcemanager/slotmanager/FineGrainedSlotManager":
                return "checkResourceRequirements";
            default:
                return null;
        }
    }

    private static byte[] withHook(byte[] code, String hooked) {
        ClassReader reader = new ClassReader(code);
        ClassWriter writer = new ClassWriter(reader, ClassWriter.COMPUTE_MAXS);
        reader.accept(new ClassVisitor(Opcodes.ASM9, writer) {
            @Override
            public MethodVisitor visitMethod(int access, String name, String type, String generic, String[] thrown) {
                MethodVisitor method = super.visitMethod(access, name, type, generic, thrown);
                return name.equals(hooked) && (access & Opcodes.ACC_STATIC) == 0 ? callFirst(method, name) : method;
            }
        }, 0);
        return writer.toByteArray();
    }

    private static MethodVisitor callFirst(MethodVisitor method, String hook) {
        return new MethodVisitor(Opcodes.ASM9, method) {
            @Override
            public void visitCode() {
                super.visitCode();
                super.visitVarInsn(Opcodes.ALOAD, 0);
                super.visitMethodInsn(Opcodes.INVOKESTATIC, "berth/agent/Hooks", hook, "(Ljava/lang/Object;)V", false);
            }
        };
    }
}
