package berth.agent;

import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;

/**
 * What a plan file says: {@code {"version": 1, "id": "...", "vertices": [{"name": "...",
 * "taskmanagers": ["...", ...]}, ...]}}, with a TaskManager's id for each subtask.
 */
final class Plan {
    /** Stands for a file that is absent. */
    static final Plan NONE = new Plan();

    private static final ObjectMapper JSON = new ObjectMapper();

    /** Lets the writer tell which plan the agent's status is about. */
    String id = "";

    /** Why the file cannot be used; null if it can. */
    String fault;

    /** By name, the TaskManagers of each vertex of that name, in the job's topological order. */
    final Map<String, List<List<String>>> vertices = new HashMap<>();

    static Plan faulty(String fault) {
        Plan plan = new Plan();
        plan.fault = fault;
        return plan;
    }

    static Plan parse(byte[] content) {
        JsonNode root;
        try {
            root = JSON.readTree(content);
        } catch (IOException | StackOverflowError error) {
            return faulty("the plan file is not JSON");
        }
        if (root.path("version").asInt() != 1 || !root.path("vertices").isArray()) {
            return faulty("the file is not a plan of version 1");
        }
        Plan plan = new Plan();
        plan.id = root.path("id").asText();
        for (JsonNode vertex : root.path("vertices")) {
            List<String> taskManagers = new ArrayList<>();
            vertex.path("taskmanagers").forEach(taskManager -> taskManagers.add(taskManager.asText()));
            plan.vertices.computeIfAbsent(vertex.path("name").asText(), name -> new ArrayList<>()).add(taskManagers);
        }
        return plan;
    }
}
