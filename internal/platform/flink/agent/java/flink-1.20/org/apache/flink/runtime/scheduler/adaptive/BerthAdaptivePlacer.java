package org.apache.flink.runtime.scheduler.adaptive;

import java.nio.file.Path;

/** Leaves jobs under the adaptive scheduler of Flink 1.20 alone. */
public final class BerthAdaptivePlacer {
    private BerthAdaptivePlacer() {}

    /** Throws, so that the reason is logged. */
    public static void attach(Object hooked, Path plans) {
        throw new UnsupportedOperationException("on Flink 1.20 the agent needs jobmanager.scheduler: default");
    }
}
