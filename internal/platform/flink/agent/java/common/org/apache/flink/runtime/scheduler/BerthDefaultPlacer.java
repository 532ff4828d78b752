package org.apache.flink.runtime.scheduler;

import berth.agent.JobPlacer;
import berth.agent.Layout;
import berth.agent.Members;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.flink.api.common.JobStatus;
import org.apache.flink.runtime.clusterframework.types.AllocationID;
import org.apache.flink.runtime.clusterframework.types.ResourceProfile;
import org.apache.flink.runtime.clusterframework.types.SlotProfile;
import org.apache.flink.runtime.executiongraph.ExecutionAttemptID;
import org.apache.flink.runtime.executiongraph.ExecutionGraph;
import org.apache.flink.runtime.executiongraph.failover.FailureHandlingResult;
import org.apache.flink.runtime.jobgraph.JobType;
import org.apache.flink.runtime.jobgraph.JobVertex;
import org.apache.flink.runtime.jobmaster.LogicalSlot;
import org.apache.flink.runtime.jobmaster.slotpool.PhysicalSlotProviderImpl;
import org.apache.flink.runtime.jobmaster.slotpool.PreviousAllocationSlotSelectionStrategy;
import org.apache.flink.runtime.jobmaster.slotpool.SlotPool;
import org.apache.flink.runtime.scheduler.strategy.ExecutionVertexID;
import org.apache.flink.runtime.util.ResourceCounter;
import org.apache.flink.util.FlinkException;
import org.apache.flink.util.concurrent.FutureUtils;

/**
 * Places a job under the default scheduler. It stands in for the scheduler's slot allocator, and passes
 * each call to Flink's own allocator or to one that is bound to the plan's slots. It changes between them
 * only while no subtask has a slot. It is in Flink's package because the allocator is package-private.
 */
public final class BerthDefaultPlacer extends JobPlacer implements ExecutionSlotAllocator {
    /** How long a job's start waits for the TaskManagers of its plan, which may still be registering. */
    private static final long GRACE_NANOS = TimeUnit.SECONDS.toNanos(5);

    private final DefaultScheduler scheduler;
    private final SlotPool slotPool;
    private final ExecutionSlotAllocator stock;
    private final long created = System.nanoTime();

    private ExecutionSlotAllocator current;

    /** The layout that the current allocator is bound to; null for Flink's own. */
    private Layout bound;

    /** Whether that happened since the last step. Flink asks for one region's slots after another's. */
    private boolean justBound;

    /** Whether the job must leave that layout. If only some regions have failed, the others must then restart too. */
    private boolean leaving;

    /** The requests that are held back during the grace period; null after it. */
    private Map<ExecutionAttemptID, CompletableFuture<LogicalSlot>> deferred = new LinkedHashMap<>();

    /** The slots that the agent has added to the job's requirement. */
    private int extra;

    private BerthDefaultPlacer(DefaultScheduler scheduler, SlotPool slotPool) {
        super(scheduler, scheduler.getJobGraph(), Members.get(slotPool, "declarativeSlotPool"), scheduler.getMainThreadExecutor());
        this.scheduler = scheduler;
        this.slotPool = slotPool;
        stock = scheduler.executionSlotAllocator;
        current = stock;
    }

    /** Takes over the scheduler's slot allocation, unless the job is a batch job. */
    public static void attach(Object hooked, Path plans) {
        DefaultScheduler scheduler = (DefaultScheduler) hooked;
        if (scheduler.getClass() != DefaultScheduler.class || scheduler.getJobGraph().getJobType() != JobType.STREAMING) {
            return;
        }
        Object provider = Members.get(scheduler.executionSlotAllocator, "slotProvider");
        BerthDefaultPlacer placer = new BerthDefaultPlacer(scheduler, Members.get(provider, "slotPool"));
        Members.set(scheduler, "executionSlotAllocator", placer);
        Members.set(scheduler.executionDeployer, "executionSlotAllocator", placer);
        placer.guarded(() -> placer.spareRestartAttempts(Members.get(scheduler, "executionFailureHandler")));
        placer.start(plans);
    }

    @Override
    public Map<ExecutionAttemptID, ExecutionSlotAssignment> allocateSlotsFor(List<ExecutionAttemptID> attempts) {
        if (deferred != null) {
            Map<ExecutionAttemptID, ExecutionSlotAssignment> promised = new HashMap<>();
            for (ExecutionAttemptID attempt : attempts) {
                deferred.put(attempt, new CompletableFuture<>());
                promised.put(attempt, new ExecutionSlotAssignment(attempt, deferred.get(attempt)));
            }
            return promised;
        }
        if (bound != null && isIdle()) {
            current = stock;
            bound = null;
            leaving = false;
        }
        guarded(this::prepareAllocation);
        return current.allocateSlotsFor(attempts);
    }

    private void prepareAllocation() {
        requireSlots(0); // the allocator requires each slot that it takes
        if (isIdle()) {
            choose(pool.getAllSlotsInformation(), layout -> true).ifPresent(this::bind);
        } else if (bound != null && !justBound && !bound.fitsIn(pool.getAllSlotsInformation())) {
            leaving = true; // the layout may take more slots than are left
        }
    }

    @Override
    protected void leave(Layout layout) {
        leaving |= bound == layout && job.isCheckpointingEnabled();
    }

    private boolean isIdle() {
        return Members.<Map<?, ?>>get(current, "sharedSlots").isEmpty();
    }

    /** Makes an allocator whose every slot prefers the real slot that the layout pairs it with. */
    private void bind(Layout layout) {
        Map<ExecutionVertexID, ExecutionSlotSharingGroup> groups = new HashMap<>();
        Map<ExecutionSlotSharingGroup, AllocationID> allocations = new HashMap<>();
        layout.assign(pool.getAllSlotsInformation()).forEach((slot, real) -> {
            ExecutionSlotSharingGroup group = BerthSlotGroups.create(slot.group);
            for (ExecutionVertexID subtask : slot.subtasks) {
                group.addVertex(subtask);
                groups.put(subtask, group);
            }
            allocations.put(group, real.getAllocationId());
        });
        SlotSharingStrategy sharing = new SlotSharingStrategy() {
            @Override
            public ExecutionSlotSharingGroup getExecutionSlotSharingGroup(ExecutionVertexID subtask) {
                return groups.get(subtask);
            }

            @Override
            public Set<ExecutionSlotSharingGroup> getExecutionSlotSharingGroups() {
                return allocations.keySet();
            }
        };
        SharedSlotProfileRetriever profiles = (group, size) -> SlotProfile.priorAllocation(
                size, size, Collections.emptyList(), Collections.singleton(allocations.get(group)), Collections.emptySet());
        current = new SlotSharingExecutionSlotAllocator(
                new PhysicalSlotProviderImpl(PreviousAllocationSlotSelectionStrategy.create(), slotPool),
                true,
                sharing,
                bulk -> profiles,
                Members.get(stock, "bulkChecker"),
                Members.get(stock, "allocationTimeout"),
                subtask -> ResourceProfile.UNKNOWN);
        bound = layout;
        justBound = true;
    }

    @Override
    public void cancel(ExecutionAttemptID attempt) {
        if (deferred == null) {
            current.cancel(attempt);
        } else if (deferred.containsKey(attempt)) {
            deferred.remove(attempt).cancel(false);
        }
    }

    @Override
    protected void stepped(boolean waiting) {
        justBound = false;
        if (leaving && scheduler.requestJobStatus() == JobStatus.RUNNING) {
            leaving = false;
            restart();
        }
        if (deferred == null || waiting && System.nanoTime() - created < GRACE_NANOS) {
            return;
        }
        Map<ExecutionAttemptID, CompletableFuture<LogicalSlot>> promised = deferred;
        deferred = null;
        if (!promised.isEmpty()) {
            allocateSlotsFor(new ArrayList<>(promised.keySet()))
                    .forEach((attempt, slot) -> FutureUtils.forward(slot.getLogicalSlotFuture(), promised.get(attempt)));
        }
    }

    @Override
    protected void check(Layout layout) throws Layout.Unusable {
        for (JobVertex vertex : job.getVertices()) {
            if (layout.parallelism(vertex.getID()) != scheduler.getExecutionJobVertex(vertex.getID()).getParallelism()) {
                throw new Layout.Unusable("only the adaptive scheduler can change the parallelism of " + vertex.getName());
            }
        }
    }

    @Override
    protected boolean isStarting() {
        return deferred != null;
    }

    @Override
    protected Optional<ExecutionGraph> graph() {
        return Optional.of(scheduler.getExecutionGraph());
    }

    @Override
    protected void requireSlots(int total) {
        int declared = pool.getResourceRequirements().stream().mapToInt(each -> each.getNumberOfRequiredSlots()).sum();
        int change = Math.max(0, total - (declared - extra)) - extra;
        extra += change;
        if (change > 0) {
            pool.increaseResourceRequirementsBy(ResourceCounter.withResource(ResourceProfile.UNKNOWN, change));
        } else if (change < 0) {
            pool.decreaseResourceRequirementsBy(ResourceCounter.withResource(ResourceProfile.UNKNOWN, -change));
        }
    }

    @Override
    protected boolean mayReleaseSlots(Layout layout) {
        return true;
    }

    @Override
    protected void resize(Layout layout) {
        // check has seen to it that the parallelism is the job's
    }

    /** Does what Flink does after a global failure, once the restart strategy has agreed. */
    @Override
    protected void restart() {
        Set<ExecutionVertexID> all = new HashSet<>();
        scheduler.getExecutionGraph().getAllExecutionVertices().forEach(subtask -> all.add(subtask.getID()));
        Throwable cause = new FlinkException("berth places the job anew; this spends no restart attempt");
        scheduler.maybeRestartTasks(FailureHandlingResult.restartable(
                null, cause, System.currentTimeMillis(), CompletableFuture.completedFuture(Collections.emptyMap()), all, 0, true, true));
    }
}
