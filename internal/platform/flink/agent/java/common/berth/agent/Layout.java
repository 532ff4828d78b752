package berth.agent;

import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import org.apache.flink.runtime.clusterframework.types.ResourceProfile;
import org.apache.flink.runtime.executiongraph.ExecutionGraph;
import org.apache.flink.runtime.executiongraph.ExecutionVertex;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.jobgraph.JobVertex;
import org.apache.flink.runtime.jobgraph.JobVertexID;
import org.apache.flink.runtime.jobmanager.scheduler.CoLocationGroup;
import org.apache.flink.runtime.jobmanager.scheduler.SlotSharingGroup;
import org.apache.flink.runtime.jobmaster.SlotInfo;
import org.apache.flink.runtime.scheduler.strategy.ExecutionVertexID;
import org.apache.flink.runtime.taskmanager.TaskManagerLocation;

/**
 * A plan as slots. A vertex's k-th subtask on a TaskManager takes the k-th slot that its slot sharing
 * group has there. So, as in Flink, a slot holds one group, and at most one subtask of each vertex.
 */
public final class Layout {
    /** The subtasks that share a slot. */
    public static final class Slot {
        public final SlotSharingGroup group;
        public final Set<ExecutionVertexID> subtasks = new HashSet<>();

        Slot(SlotSharingGroup group) {
            this.group = group;
        }
    }

    /** Says why a plan cannot be used. */
    public static final class Unusable extends Exception {
        private static final long serialVersionUID = 1;

        public Unusable(String reason) {
            super(reason);
        }
    }

    private final Map<JobVertexID, List<String>> hosts = new HashMap<>();
    private final Map<String, List<Slot>> slots = new TreeMap<>();

    Layout(Plan plan, JobGraph job) throws Unusable {
        Map<String, Integer> namesakes = new HashMap<>();
        for (JobVertex vertex : job.getVerticesSortedTopologicallyFromSources()) {
            List<List<String>> planned = plan.vertices.getOrDefault(vertex.getName(), Collections.emptyList());
            int repeat = namesakes.merge(vertex.getName(), 1, Integer::sum) - 1;
            if (repeat >= planned.size() || planned.get(repeat).isEmpty()) {
                throw new Unusable("the plan does not place " + vertex.getName());
            }
            if (!vertex.getSlotSharingGroup().getResourceProfile().equals(ResourceProfile.UNKNOWN)) {
                throw new Unusable("the slot sharing group of " + vertex.getName() + " has a size of its own");
            }
            add(vertex, planned.get(repeat));
        }
        for (CoLocationGroup group : job.getCoLocationGroups()) {
            if (group.getVertexIds().stream().map(hosts::get).distinct().count() > 1) {
                throw new Unusable("the plan parts vertices that Flink must keep in one slot");
            }
        }
    }

    private void add(JobVertex vertex, List<String> taskManagers) {
        hosts.put(vertex.getID(), taskManagers);
        Map<String, Integer> nextSlot = new HashMap<>();
        for (int index = 0; index < taskManagers.size(); index++) {
            String taskManager = taskManagers.get(index);
            List<Slot> there = slots.computeIfAbsent(taskManager, id -> new ArrayList<>());
            int k = nextSlot.getOrDefault(taskManager, 0);
            while (k < there.size() && there.get(k).group != vertex.getSlotSharingGroup()) {
                k++;
            }
            if (k == there.size()) {
                there.add(new Slot(vertex.getSlotSharingGroup()));
            }
            there.get(k).subtasks.add(new ExecutionVertexID(vertex.getID(), index));
            nextSlot.put(taskManager, k + 1);
        }
    }

    /** Returns how many subtasks the plan gives a vertex. */
    public int parallelism(JobVertexID vertex) {
        return hosts.get(vertex).size();
    }

    /** Returns the slots that the layout takes, by TaskManager. */
    Map<String, Integer> counts() {
        Map<String, Integer> counts = new TreeMap<>();
        slots.forEach((taskManager, there) -> counts.put(taskManager, there.size()));
        return counts;
    }

    /** Returns a TaskManager that has fewer slots than the layout takes there. */
    Optional<String> shortOfSlots(Map<String, Integer> available) {
        return slots.keySet().stream().filter(id -> available.getOrDefault(id, 0) < slots.get(id).size()).findFirst();
    }

    /** Reports whether the given slots include all that the layout takes. */
    public boolean fitsIn(Collection<? extends SlotInfo> available) {
        return !shortOfSlots(count(available)).isPresent();
    }

    /** Pairs the layout's slots with real ones. The same slots give the same pairs, which keeps local state of use. */
    public Map<Slot, SlotInfo> assign(Collection<? extends SlotInfo> available) {
        List<SlotInfo> sorted = new ArrayList<>(available);
        sorted.sort(Comparator.comparing(SlotInfo::getAllocationId));
        Map<String, Integer> taken = new HashMap<>();
        Map<Slot, SlotInfo> pairs = new LinkedHashMap<>();
        for (SlotInfo real : sorted) {
            String taskManager = idOf(real.getTaskManagerLocation());
            List<Slot> there = slots.getOrDefault(taskManager, Collections.emptyList());
            int k = taken.merge(taskManager, 1, Integer::sum) - 1;
            if (k < there.size()) {
                pairs.put(there.get(k), real);
            }
        }
        return pairs;
    }

    /** Reports whether every subtask that still runs is where the plan puts it. */
    boolean isInForce(ExecutionGraph graph) {
        for (ExecutionVertex subtask : graph.getAllExecutionVertices()) {
            List<String> planned = hosts.get(subtask.getJobvertexId());
            if (planned.size() != subtask.getTotalNumberOfParallelSubtasks()) {
                return false;
            }
            if (!subtask.getExecutionState().isTerminal()
                    && !planned.get(subtask.getParallelSubtaskIndex()).equals(idOf(subtask.getCurrentAssignedResourceLocation()))) {
                return false;
            }
        }
        return true;
    }

    /** Counts slots by TaskManager. */
    static Map<String, Integer> count(Collection<? extends SlotInfo> slots) {
        Map<String, Integer> counts = new HashMap<>();
        slots.forEach(slot -> counts.merge(idOf(slot.getTaskManagerLocation()), 1, Integer::sum));
        return counts;
    }

    static String idOf(TaskManagerLocation location) {
        return location.getResourceID().getResourceIdString();
    }
}
