package berth.agent;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import org.apache.flink.api.common.JobStatus;
import org.apache.flink.core.execution.CheckpointType;
import org.apache.flink.metrics.Gauge;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.runtime.concurrent.ComponentMainThreadExecutor;
import org.apache.flink.runtime.execution.ExecutionState;
import org.apache.flink.runtime.executiongraph.ExecutionGraph;
import org.apache.flink.runtime.executiongraph.ExecutionVertex;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.jobmaster.SlotInfo;
import org.apache.flink.runtime.jobmaster.slotpool.DeclarativeSlotPool;
import org.apache.flink.runtime.resourcemanager.slotmanager.BerthSlotManager;
import org.apache.flink.runtime.scheduler.SchedulerNG;
import org.apache.flink.util.FlinkException;

/**
 * Brings one job to its plan. A subclass adapts it to a scheduler. All of it runs in the job's main thread.
 *
 * <p>To move a job, it gathers the plan's slots while the job runs on, takes a checkpoint, and restarts
 * the job without asking its restart strategy. A plan is used only if the job already holds all of its
 * slots, so a job never waits for a TaskManager that has gone. A plan moves a job at most once.
 */
public abstract class JobPlacer {
    private static final long STEP_MS = 200;

    /** How long slots that the cluster seems to have may take to arrive. */
    private static final long GATHER_NANOS = TimeUnit.SECONDS.toNanos(30);

    /** How often a move's checkpoint may fail, and the pause after each failure. */
    private static final int CHECKPOINT_TRIES = 3;
    private static final long CHECKPOINT_PAUSE_NANOS = TimeUnit.SECONDS.toNanos(5);

    /** For this long after a job is placed, a failure is put down to the plan. */
    private static final long PROBATION_NANOS = TimeUnit.MINUTES.toNanos(5);

    /** The longest that a job may then take to run again. Until Flink notices a dead TaskManager, it deploys to it and fails again. */
    private static final long RECOVERY_NANOS = TimeUnit.MINUTES.toNanos(1);

    /** The first word of the job's metric berthAgent. */
    private enum State {
        /** There is no plan. */
        IDLE,
        /** The plan's slots are not all here, or the job is not running. */
        WAITING,
        CHECKPOINTING,
        RESTARTING,
        PLACED,
        /** The plan will not move the job. If it has a layout, a restart that holds its slots still uses it. */
        IGNORED
    }

    protected final JobGraph job;
    protected final DeclarativeSlotPool pool;
    protected final ComponentMainThreadExecutor mainThread;
    private final SchedulerNG scheduler;

    private PlanFile file;
    private Plan plan = Plan.NONE;
    private Layout layout;
    private State state = State.IDLE;
    private volatile String status = "idle";
    private boolean failed;

    /** Whether the job asks for the layout's slots, and since when. */
    private boolean gathering;
    private long gatheringSince;

    private int failedCheckpoints;
    private long nextCheckpoint;
    private long probationEnd;
    private long recoveryEnd = System.nanoTime();

    protected JobPlacer(SchedulerNG scheduler, JobGraph job, DeclarativeSlotPool pool, ComponentMainThreadExecutor mainThread) {
        this.scheduler = scheduler;
        this.job = job;
        this.pool = pool;
        this.mainThread = mainThread;
    }

    /** Throws if this scheduler cannot run the job as the layout says. */
    protected abstract void check(Layout layout) throws Layout.Unusable;

    /** Reports whether the job has yet to be given slots for the first time. */
    protected abstract boolean isStarting();

    /** Returns the graph that the job executes, if it has one. */
    protected abstract Optional<ExecutionGraph> graph();

    /** Makes the job ask for at least this many slots in all. With 0 it asks for what Flink would. */
    protected abstract void requireSlots(int total);

    /** Reports whether the scheduler has no use of its own for slots beyond the layout's. */
    protected abstract boolean mayReleaseSlots(Layout layout);

    /** Sets the layout's parallelism, where the scheduler can. */
    protected abstract void resize(Layout layout);

    /** Undoes what is left of a layout on which the job has just failed. */
    protected abstract void leave(Layout layout);

    /** Restarts every subtask from the last checkpoint. */
    protected abstract void restart();

    /** Is called after each step. waiting says that the job has a plan whose slots it lacks. */
    protected abstract void stepped(boolean waiting);

    /** Begins to follow the job's plan. */
    protected final void start(Path plans) {
        guarded(() -> {
            MetricGroup metrics = Members.get(scheduler, "jobManagerJobMetricGroup");
            metrics.gauge("berthAgent", (Gauge<String>) () -> status);
            file = new PlanFile(plans, job.getJobID().toString(), job.getName());
            scheduler.getJobTerminationFuture().whenComplete((result, error) -> {
                file.close();
                BerthSlotManager.withdraw(job.getJobID());
            });
            file.open();
        });
        repeat();
    }

    private void repeat() {
        if (!scheduler.getJobTerminationFuture().isDone()) {
            guarded(this::step);
            if (!failed) {
                mainThread.schedule(this::repeat, STEP_MS, TimeUnit.MILLISECONDS);
            }
        }
    }

    /** A part of the agent's work. */
    protected interface Work {
        void run() throws Exception;
    }

    /** Does the work. If it throws, the job is left to Flink for good. */
    protected final void guarded(Work work) {
        if (failed) {
            return;
        }
        try {
            work.run();
        } catch (Throwable error) {
            failed = true;
            layout = null;
            enter(State.IGNORED, "the agent failed: " + error);
            try {
                try {
                    stopGathering();
                    requireSlots(0);
                } finally {
                    stepped(false);
                }
            } catch (Throwable another) {
                Hooks.LOG.debug("berth: the agent could not tidy up", another);
            }
        }
    }

    private void step() {
        if (System.nanoTime() - recoveryEnd < 0 && isRunning()) {
            recoveryEnd = System.nanoTime();
        }
        if (state != State.RESTARTING && file.latest() != plan) {
            adopt(file.latest());
        }
        if (state == State.WAITING) {
            approach();
        } else if (state == State.PLACED && !holdsLayout()) {
            reportLoss();
        } else if (state == State.PLACED && isRunning()) {
            releaseSurplus();
        } else if (state == State.RESTARTING && isRunning()) {
            giveUp("the job restarted without the plan");
        }
        requireSlots(slotsNeeded());
        stepped(state == State.WAITING && !holdsLayout());
    }

    private void adopt(Plan latest) {
        plan = latest;
        layout = null;
        failedCheckpoints = 0;
        nextCheckpoint = System.nanoTime();
        probationEnd = System.nanoTime();
        stopGathering();
        if (plan == Plan.NONE) {
            enter(State.IDLE, "");
        } else if (plan.fault != null) {
            enter(State.IGNORED, plan.fault);
        } else {
            try {
                Layout read = new Layout(plan, job);
                check(read);
                layout = read;
                enter(State.WAITING, "");
            } catch (Layout.Unusable error) {
                enter(State.IGNORED, error.getMessage());
            }
        }
    }

    /** Takes the next step towards a plan that is not in force. */
    private void approach() {
        if (!isStarting()) {
            if (!isRunning()) {
                stopGathering(); // Flink is recovering, and must have the first claim on free slots
                return;
            }
            if (layout.isInForce(graph().get())) {
                stopGathering();
                enter(State.PLACED, "");
                return;
            }
            if (!job.isCheckpointingEnabled()) {
                giveUp("the job takes no checkpoints, so a move would lose its state; only its start can follow a plan");
                return;
            }
        }
        Optional<String> full = layout.shortOfSlots(BerthSlotManager.roomFor(job.getJobID()));
        if (full.isPresent() && !holdsLayout()) {
            stopGathering();
            enter(State.WAITING, "TaskManager " + full.get() + " is absent, or has too few free slots");
            return;
        }
        if (!gathering) {
            gathering = true;
            gatheringSince = System.nanoTime();
            BerthSlotManager.want(job.getJobID(), layout.counts());
        }
        if (isStarting()) {
            resize(layout);
        } else if (holdsLayout()) {
            checkpointAndMove();
        } else if (System.nanoTime() - gatheringSince > GATHER_NANOS) {
            giveUp("the planned slots did not arrive");
        }
    }

    private void checkpointAndMove() {
        if (System.nanoTime() - nextCheckpoint < 0) {
            return;
        }
        enter(State.CHECKPOINTING, "");
        Layout target = layout;
        scheduler.triggerCheckpoint(CheckpointType.CONFIGURED).whenCompleteAsync((checkpoint, error) -> guarded(() -> {
            if (layout != target || state != State.CHECKPOINTING) {
                return;
            }
            if (error == null && file.latest() == plan && isRunning() && holdsLayout()) {
                enter(State.RESTARTING, "from checkpoint " + checkpoint.getCheckpointID());
                resize(layout);
                restart();
            } else if (error != null && ++failedCheckpoints == CHECKPOINT_TRIES) {
                giveUp("no checkpoint could be taken: " + error);
            } else {
                nextCheckpoint = System.nanoTime() + CHECKPOINT_PAUSE_NANOS;
                enter(State.WAITING, "");
            }
        }), mainThread);
    }

    /**
     * Is called when the scheduler is about to give slots to the whole job. It returns the layout to
     * use, which is acceptable and fits in the available slots, or nothing if Flink is to choose.
     */
    protected final Optional<Layout> choose(Collection<? extends SlotInfo> available, Predicate<Layout> acceptable) {
        stopGathering();
        if (layout != null && layout.fitsIn(available) && acceptable.test(layout)) {
            if (state != State.PLACED) {
                probationEnd = System.nanoTime() + PROBATION_NANOS;
            }
            enter(State.PLACED, "");
            return Optional.of(layout);
        }
        if (state == State.PLACED || state == State.RESTARTING) {
            reportLoss();
        } else if (state == State.CHECKPOINTING) {
            enter(State.WAITING, "");
        }
        return Optional.empty();
    }

    /** Keeps the failures that a plan may have caused from the restart strategy that an object of the scheduler holds. */
    protected final void spareRestartAttempts(Object holder) {
        String field = "restartBackoffTimeStrategy";
        Members.set(holder, field, new SparingRestarts(Members.get(holder, field), this::blamePlan));
    }

    /**
     * Is called at each failure, and reports whether to restart without spending an attempt. A plan that is
     * new may be the cause, say by overfilling a TaskManager's memory, so it is dropped.
     */
    private boolean blamePlan() {
        guarded(() -> {
            if (state == State.PLACED && System.nanoTime() - probationEnd < 0) {
                Layout suspect = layout;
                layout = null;
                recoveryEnd = System.nanoTime() + RECOVERY_NANOS;
                giveUp("the job failed soon after it was placed");
                mainThread.execute(() -> guarded(() -> leave(suspect)));
            }
        });
        return job.isCheckpointingEnabled() && System.nanoTime() - recoveryEnd < 0;
    }

    /** Returns how many slots the job should hold for its plan's sake; 0 if none. */
    protected final int slotsNeeded() {
        if (layout == null || !gathering && !(state == State.PLACED && holdsLayout())) {
            return 0;
        }
        Map<String, Integer> needed = layout.counts();
        if (gathering) { // Flink sends new slots only for a requirement beyond all that the job has
            Layout.count(pool.getAllSlotsInformation()).forEach((id, held) -> needed.merge(id, held, Math::max));
        }
        return needed.values().stream().mapToInt(Integer::intValue).sum();
    }

    /** Returns the slots that the job has left, which Flink would keep idle for most of a minute. */
    private void releaseSurplus() {
        Map<String, Integer> held = Layout.count(pool.getAllSlotsInformation());
        Map<String, Integer> planned = layout.counts();
        if (held.equals(planned) || !mayReleaseSlots(layout)) {
            return;
        }
        for (SlotInfo slot : new ArrayList<SlotInfo>(pool.getAllSlotsInformation())) {
            String id = Layout.idOf(slot.getTaskManagerLocation());
            if (pool.containsFreeSlot(slot.getAllocationId()) && held.get(id) > planned.getOrDefault(id, 0)) {
                held.merge(id, -1, Integer::sum);
                pool.releaseSlot(slot.getAllocationId(), new FlinkException("berth: the plan does not use this slot"));
            }
        }
    }

    private boolean holdsLayout() {
        return layout.fitsIn(pool.getAllSlotsInformation());
    }

    private boolean isRunning() {
        Optional<ExecutionGraph> graph = graph();
        if (!graph.isPresent() || graph.get().getState() != JobStatus.RUNNING) {
            return false;
        }
        for (ExecutionVertex subtask : graph.get().getAllExecutionVertices()) {
            if (subtask.getExecutionState() != ExecutionState.RUNNING && subtask.getExecutionState() != ExecutionState.FINISHED) {
                return false;
            }
        }
        return true;
    }

    private void stopGathering() {
        gathering = false;
        BerthSlotManager.withdraw(job.getJobID());
    }

    private void reportLoss() {
        Optional<String> lost = layout.shortOfSlots(Layout.count(pool.getAllSlotsInformation()));
        giveUp(lost.map(id -> "the job lost its slots on TaskManager " + id).orElse("the job's parallelism is not the plan's"));
    }

    /** Stops working towards the plan. */
    private void giveUp(String reason) {
        stopGathering();
        enter(State.IGNORED, reason);
    }

    /** Sets the state, and logs one line if that is news. */
    private void enter(State next, String reason) {
        state = next;
        String line = reason.replaceAll("\\p{Cntrl}", " ");
        String news = (next.name().toLowerCase(Locale.ROOT) + " " + plan.id.replaceAll("\\W", "") + " " + line).trim();
        if (news.equals(status)) {
            return;
        }
        status = news;
        if (next == State.IGNORED) {
            Hooks.LOG.warn("berth: Flink schedules job {} as it would: {}", job.getJobID(), line);
        } else {
            Hooks.LOG.info("berth: job {}: {}", job.getJobID(), news);
        }
    }
}
