package berth.agent;

import java.nio.file.Path;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.apache.flink.runtime.resourcemanager.slotmanager.BerthSlotManager;
import org.apache.flink.runtime.scheduler.BerthDefaultPlacer;
import org.apache.flink.runtime.scheduler.adaptive.BerthAdaptivePlacer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The calls from Flink into the agent. Each has the name of the method that makes it, and none throws. */
public final class Hooks {
    static final Logger LOG = LoggerFactory.getLogger("berth.agent");

    /** How often the plan files and the cluster's free slots are read. */
    static final long POLL_MS = 500;

    /** Reads files, so that a slow disk never holds up one of Flink's main threads. */
    static final ScheduledExecutorService BACKGROUND = Executors.newSingleThreadScheduledExecutor(work -> {
        Thread thread = new Thread(work, "berth-agent");
        thread.setDaemon(true);
        return thread;
    });

    private static volatile Path plans;
    private static volatile BerthSlotManager slotManager;
    private static volatile boolean slotManagerFailed;

    private Hooks() {}

    static void start(Path folder) {
        plans = folder;
        BACKGROUND.scheduleWithFixedDelay(() -> {
            if (slotManager != null) {
                slotManager.surveyLater();
            }
        }, POLL_MS, POLL_MS, TimeUnit.MILLISECONDS);
        LOG.info("berth: the agent reads plans from {}", folder);
    }

    /** The default scheduler starts a job. */
    public static void startSchedulingInternal(Object scheduler) {
        try {
            BerthDefaultPlacer.attach(scheduler, plans);
        } catch (Throwable error) {
            LOG.warn("berth: Flink schedules a job as it would: {}", error.toString());
        }
    }

    /** The adaptive scheduler starts a job. */
    public static void startScheduling(Object scheduler) {
        try {
            BerthAdaptivePlacer.attach(scheduler, plans);
        } catch (Throwable error) {
            LOG.warn("berth: Flink schedules a job as it would: {}", error.toString());
        }
    }

    /** The slot manager is about to cut the slots that jobs lack. */
    public static void checkResourceRequirements(Object manager) {
        if (slotManagerFailed) {
            return;
        }
        try {
            slotManager = new BerthSlotManager(manager);
            slotManager.cutWantedSlots();
        } catch (Throwable error) {
            slotManagerFailed = true;
            LOG.warn("berth: from now on Flink chooses the TaskManager of every slot: {}", error.toString());
        }
    }
}
