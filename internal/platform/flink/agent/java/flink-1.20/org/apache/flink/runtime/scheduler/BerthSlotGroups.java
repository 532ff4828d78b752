package org.apache.flink.runtime.scheduler;

import org.apache.flink.runtime.jobmanager.scheduler.SlotSharingGroup;

/** Calls a constructor as Flink 1.20 has it. */
final class BerthSlotGroups {
    private BerthSlotGroups() {}

    static ExecutionSlotSharingGroup create(SlotSharingGroup group) {
        return new ExecutionSlotSharingGroup();
    }
}
