package org.apache.flink.runtime.resourcemanager.slotmanager;

import berth.agent.Members;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import org.apache.flink.api.common.JobID;
import org.apache.flink.runtime.blocklist.BlockedTaskManagerChecker;
import org.apache.flink.runtime.clusterframework.types.ResourceProfile;
import org.apache.flink.runtime.slots.ResourceRequirement;

/**
 * The agent's part in the ResourceManager. A job's request for slots names no TaskManager, so this cuts
 * the slots that plans want before Flink's own strategy cuts the rest. It never cuts more than a job
 * asks for. It is in Flink's package because the tracker of TaskManagers is package-private.
 */
public final class BerthSlotManager {
    /** By job and TaskManager, the slots that a plan wants. */
    private static final Map<JobID, Map<String, Integer>> WANTED = new ConcurrentHashMap<>();

    /** The last survey, by TaskManager, for the jobs' threads to read. */
    private static volatile Map<String, Slots> survey = Collections.emptyMap();

    /** A TaskManager's slots at one moment. */
    private static final class Slots {
        final Map<JobID, Integer> held = new HashMap<>();
        int free;

        Slots(TaskManagerInfo taskManager) {
            taskManager.getAllocatedSlots().values().forEach(slot -> held.merge(slot.getJobId(), 1, Integer::sum));
            ResourceProfile size = taskManager.getDefaultSlotResourceProfile();
            ResourceProfile left = taskManager.getAvailableResource();
            while (free < taskManager.getDefaultNumSlots() && left.allFieldsNoLessThan(size)) {
                left = left.subtract(size);
                free++;
            }
        }
    }

    private final FineGrainedSlotManager manager;
    private final TaskManagerTracker taskManagers;
    private final Executor mainThread;
    private final BlockedTaskManagerChecker blocked;

    public BerthSlotManager(Object manager) {
        this.manager = (FineGrainedSlotManager) manager;
        taskManagers = Members.get(manager, "taskManagerTracker");
        mainThread = Members.get(manager, "mainThreadExecutor");
        blocked = Members.get(manager, "blockedTaskManagerChecker");
    }

    /** Says where a job's slots should be, in all. */
    public static void want(JobID job, Map<String, Integer> slots) {
        WANTED.put(job, slots);
    }

    /** Leaves a job's further slots to Flink. */
    public static void withdraw(JobID job) {
        WANTED.remove(job);
    }

    /** Returns, by TaskManager, the slots that are free or the job's. */
    public static Map<String, Integer> roomFor(JobID job) {
        Map<String, Integer> room = new HashMap<>();
        survey.forEach((id, slots) -> room.put(id, slots.free + slots.held.getOrDefault(job, 0)));
        return room;
    }

    /** Has the ResourceManager's thread count the slots anew. Any thread may call it. */
    public void surveyLater() {
        try {
            mainThread.execute(() -> {
                Map<String, Slots> counted = new HashMap<>();
                try {
                    usable().forEach(taskManager -> counted.put(idOf(taskManager), new Slots(taskManager)));
                } catch (RuntimeException | LinkageError error) {
                    counted.clear(); // each plan then says that it finds no TaskManager
                }
                survey = counted;
            });
        } catch (RejectedExecutionException stopped) {
            survey = Collections.emptyMap();
        }
    }

    /** Cuts the wanted slots that jobs lack. It runs in the ResourceManager's thread. */
    public void cutWantedSlots() {
        ResourceTracker requirements = Members.get(manager, "resourceTracker");
        WANTED.forEach((job, wanted) -> cut(job, wanted, missing(requirements.getMissingResources().get(job))));
    }

    private static int missing(Collection<ResourceRequirement> requirements) {
        return requirements == null ? 0 : requirements.stream()
                .filter(requirement -> requirement.getResourceProfile().equals(ResourceProfile.UNKNOWN))
                .mapToInt(ResourceRequirement::getNumberOfRequiredSlots)
                .sum();
    }

    private void cut(JobID job, Map<String, Integer> wanted, int missing) {
        SlotStatusSyncer syncer = Members.get(manager, "slotStatusSyncer");
        Map<JobID, String> addresses = Members.get(manager, "jobMasterTargetAddresses");
        for (TaskManagerInfo taskManager : usable()) {
            Slots slots = new Slots(taskManager);
            int lacking = wanted.getOrDefault(idOf(taskManager), 0) - slots.held.getOrDefault(job, 0);
            for (int n = Math.min(lacking, slots.free); n > 0 && missing > 0; n--, missing--) {
                syncer.allocateSlot(taskManager.getInstanceId(), job, addresses.get(job), taskManager.getDefaultSlotResourceProfile())
                        .whenCompleteAsync((done, error) -> {
                            if (error != null) {
                                manager.triggerResourceRequirementsCheck();
                            }
                        }, mainThread);
            }
        }
    }

    private List<TaskManagerInfo> usable() {
        List<TaskManagerInfo> usable = new ArrayList<>(taskManagers.getRegisteredTaskManagers());
        usable.removeIf(taskManager -> blocked.isBlockedTaskManager(taskManager.getTaskExecutorConnection().getResourceID()));
        return usable;
    }

    private static String idOf(TaskManagerInfo taskManager) {
        return taskManager.getTaskExecutorConnection().getResourceID().getResourceIdString();
    }
}
