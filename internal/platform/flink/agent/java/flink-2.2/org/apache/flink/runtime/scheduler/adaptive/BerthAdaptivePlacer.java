package org.apache.flink.runtime.scheduler.adaptive;

import berth.agent.JobPlacer;
import berth.agent.Layout;
import berth.agent.Members;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.ToIntFunction;
import org.apache.flink.configuration.SchedulerExecutionMode;
import org.apache.flink.runtime.clusterframework.types.ResourceProfile;
import org.apache.flink.runtime.executiongraph.ExecutionGraph;
import org.apache.flink.runtime.jobgraph.JobEdge;
import org.apache.flink.runtime.jobgraph.JobResourceRequirements;
import org.apache.flink.runtime.jobgraph.JobVertex;
import org.apache.flink.runtime.jobgraph.JobVertexID;
import org.apache.flink.runtime.jobmaster.SlotInfo;
import org.apache.flink.runtime.jobmaster.slotpool.PhysicalSlot;
import org.apache.flink.runtime.scheduler.adaptive.allocator.JobAllocationsInformation;
import org.apache.flink.runtime.scheduler.adaptive.allocator.JobInformation;
import org.apache.flink.runtime.scheduler.adaptive.allocator.ReservedSlots;
import org.apache.flink.runtime.scheduler.adaptive.allocator.SlotAllocator;
import org.apache.flink.runtime.scheduler.adaptive.allocator.SlotSharingSlotAllocator;
import org.apache.flink.runtime.scheduler.adaptive.allocator.VertexParallelism;
import org.apache.flink.runtime.util.ResourceCounter;

/**
 * Places a job under the adaptive scheduler. It stands in for the scheduler's slot allocator, which still
 * decides the parallelism, within bounds that a plan may set. Where that is the plan's, the plan assigns
 * the slots. It is in Flink's package because the scheduler's states are package-private.
 */
public final class BerthAdaptivePlacer extends JobPlacer implements SlotAllocator {
    private final AdaptiveScheduler scheduler;
    private final SlotAllocator stock;
    private final Map<JobVertexID, Integer> boundsFound = new HashMap<>();
    private final Map<JobVertexID, Integer> boundsSet = new HashMap<>();

    /** The last layout that set the upper bounds, and what they were before. */
    private Layout resizedFor;
    private final Map<JobVertexID, Integer> boundsBefore = new HashMap<>();

    private boolean starting = true;
    private int required;

    private BerthAdaptivePlacer(AdaptiveScheduler scheduler) {
        super(scheduler, Members.get(scheduler, "jobGraph"), Members.get(scheduler, "declarativeSlotPool"), scheduler.getMainThreadExecutor());
        this.scheduler = scheduler;
        stock = Members.get(scheduler, "slotAllocator");
    }

    /** Takes over the scheduler's slot allocation. */
    public static void attach(Object hooked, Path plans) {
        BerthAdaptivePlacer placer = new BerthAdaptivePlacer((AdaptiveScheduler) hooked);
        Members.set(hooked, "slotAllocator", placer);
        placer.guarded(() -> placer.spareRestartAttempts(hooked));
        placer.start(plans);
    }

    @Override
    public ResourceCounter calculateRequiredSlots(Iterable<JobInformation.VertexInformation> vertices) {
        ResourceCounter own = stock.calculateRequiredSlots(vertices);
        return required > own.getTotalResourceCount() ? ResourceCounter.withResource(ResourceProfile.UNKNOWN, required) : own;
    }

    @Override
    public Optional<VertexParallelism> determineParallelism(JobInformation information, Collection<? extends SlotInfo> slots) {
        return stock.determineParallelism(information, slots);
    }

    @Override
    public Optional<JobSchedulingPlan> determineParallelismAndCalculateAssignment(
            JobInformation information, Collection<PhysicalSlot> slots, JobAllocationsInformation previous) {
        return stock.determineParallelismAndCalculateAssignment(information, slots, previous).map(own -> {
            starting = false;
            List<JobSchedulingPlan> planned = new ArrayList<>();
            guarded(() -> choose(slots, layout -> hasParallelism(layout, own.getVertexParallelism()))
                    .ifPresent(layout -> planned.add(new JobSchedulingPlan(own.getVertexParallelism(), assign(layout, slots)))));
            return planned.isEmpty() ? own : planned.get(0);
        });
    }

    private static boolean hasParallelism(Layout layout, VertexParallelism parallelism) {
        return parallelism.getVertices().stream().allMatch(vertex -> parallelism.getParallelism(vertex) == layout.parallelism(vertex));
    }

    private static List<JobSchedulingPlan.SlotAssignment> assign(Layout layout, Collection<PhysicalSlot> slots) {
        List<JobSchedulingPlan.SlotAssignment> assignments = new ArrayList<>();
        layout.assign(slots).forEach((slot, real) -> assignments.add(new JobSchedulingPlan.SlotAssignment(
                real, new SlotSharingSlotAllocator.ExecutionSlotSharingGroup(slot.group, slot.subtasks))));
        return assignments;
    }

    @Override
    public Optional<ReservedSlots> tryReserveResources(JobSchedulingPlan plan) {
        return stock.tryReserveResources(plan);
    }

    @Override
    protected void check(Layout layout) throws Layout.Unusable {
        AdaptiveScheduler.Settings settings = Members.get(scheduler, "settings");
        if (settings.getExecutionMode() == SchedulerExecutionMode.REACTIVE) {
            throw new Layout.Unusable("in reactive mode a job takes every slot");
        }
        for (JobVertex vertex : job.getVertices()) {
            int parallelism = layout.parallelism(vertex.getID());
            JobInformation.VertexInformation bounds = information().getVertexInformation(vertex.getID());
            if (parallelism > bounds.getMaxParallelism()) {
                throw new Layout.Unusable("the plan exceeds the maximum parallelism of " + vertex.getName());
            }
            if (parallelism < askedFor(bounds)) {
                throw new Layout.Unusable("the job asks for more subtasks of " + vertex.getName() + " than the plan has");
            }
            for (JobEdge input : vertex.getInputs()) {
                if (input.isForward() && parallelism != layout.parallelism(input.getSource().getProducer().getID())) {
                    throw new Layout.Unusable("the forward edge into " + vertex.getName() + " needs equal parallelism at both ends");
                }
            }
        }
    }

    /** Returns the last upper bound that was not the agent's. A plan must not cap a job below it. */
    private int askedFor(JobInformation.VertexInformation vertex) {
        if (vertex.getParallelism() != boundsSet.getOrDefault(vertex.getJobVertexID(), 0)) {
            boundsFound.put(vertex.getJobVertexID(), vertex.getParallelism());
        }
        return boundsFound.get(vertex.getJobVertexID());
    }

    private JobInformation information() {
        return Members.get(scheduler, "jobInformation");
    }

    @Override
    protected boolean isStarting() {
        return starting;
    }

    @Override
    protected Optional<ExecutionGraph> graph() {
        return scheduler.getState().as(Executing.class).map(Executing::getExecutionGraph);
    }

    @Override
    protected void requireSlots(int total) {
        if (total == required) {
            return;
        }
        required = total;
        if (!scheduler.getState().getJobStatus().isTerminalState()) {
            Members.call(scheduler, "declareDesiredResources");
            // A job that waits for slots may have enough now.
            scheduler.getState().as(WaitingForResources.class).ifPresent(WaitingForResources::onNewResourceRequirements);
        }
    }

    /** Somebody may have raised a vertex's upper bound since, and Flink gathers slots for that. */
    @Override
    protected boolean mayReleaseSlots(Layout layout) {
        for (JobInformation.VertexInformation vertex : information().getVertices()) {
            if (vertex.getParallelism() > layout.parallelism(vertex.getJobVertexID())) {
                return false;
            }
        }
        return true;
    }

    @Override
    protected void resize(Layout layout) {
        if (layout != resizedFor) {
            resizedFor = layout;
            information().getVertices().forEach(vertex -> boundsBefore.put(vertex.getJobVertexID(), vertex.getParallelism()));
        }
        setUpperBounds(layout::parallelism);
    }

    /** The job may have failed for its new size, say for want of network buffers. */
    @Override
    protected void leave(Layout layout) {
        if (layout == resizedFor && !scheduler.getState().getJobStatus().isTerminalState()) {
            setUpperBounds(boundsBefore::get);
        }
    }

    private void setUpperBounds(ToIntFunction<JobVertexID> upperBound) {
        JobResourceRequirements.Builder bounds = JobResourceRequirements.newBuilder();
        for (JobInformation.VertexInformation vertex : information().getVertices()) {
            int parallelism = upperBound.applyAsInt(vertex.getJobVertexID());
            boundsSet.put(vertex.getJobVertexID(), parallelism);
            bounds.setParallelismForJobVertex(vertex.getJobVertexID(), Math.min(vertex.getMinParallelism(), parallelism), parallelism);
        }
        scheduler.updateJobResourceRequirements(bounds.build());
    }

    /** Does what Flink does to rescale, which spends no restart attempt. */
    @Override
    protected void restart() {
        scheduler.getState().as(Executing.class).ifPresent(Executing::transitionToSubsequentState);
    }

    @Override
    protected void stepped(boolean waiting) {
        // the scheduler waits for slots by itself
    }
}
