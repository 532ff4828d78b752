package berth.agent;

import java.lang.reflect.Field;
import java.lang.reflect.Method;

/** Reaches the private members of Flink's objects. */
public final class Members {
    private Members() {}

    /** Returns a field's value, as the type that the caller expects. */
    @SuppressWarnings("unchecked")
    public static <T> T get(Object owner, String name) {
        try {
            return (T) field(owner, name).get(owner);
        } catch (ReflectiveOperationException error) {
            throw new IllegalStateException(error);
        }
    }

    /** Sets a field, even a final one. */
    public static void set(Object owner, String name, Object value) {
        try {
            field(owner, name).set(owner, value);
        } catch (ReflectiveOperationException error) {
            throw new IllegalStateException(error);
        }
    }

    /** Calls a method that takes no argument. */
    public static void call(Object owner, String name) {
        try {
            Method method = owner.getClass().getDeclaredMethod(name);
            method.setAccessible(true);
            method.invoke(owner);
        } catch (ReflectiveOperationException error) {
            throw new IllegalStateException(error);
        }
    }

    private static Field field(Object owner, String name) throws NoSuchFieldException {
        for (Class<?> type = owner.getClass(); type != null; type = type.getSuperclass()) {
            for (Field field : type.getDeclaredFields()) {
                if (field.getName().equals(name)) {
                    field.setAccessible(true);
                    return field;
                }
            }
        }
        throw new NoSuchFieldException(owner.getClass().getName() + "." + name);
    }
}
