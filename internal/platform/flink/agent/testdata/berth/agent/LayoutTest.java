package berth.agent;

import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Objects;
import org.apache.flink.runtime.clusterframework.types.ResourceProfile;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.jobgraph.JobVertex;
import org.apache.flink.runtime.jobmanager.scheduler.SlotSharingGroup;

/** Tests the parts of the agent that need no cluster. The arguments are a folder of plans, and a file of their jobs' names. */
public final class LayoutTest {
    private static final String AB = "{'version': 1, 'vertices': [{'name': 'a', 'taskmanagers': ['x', 'x', 'y']},"
            + " {'name': 'b', 'taskmanagers': ['y', 'y', 'x']}]}";

    private LayoutTest() {}

    public static void main(String[] args) throws Exception {
        SlotSharingGroup one = new SlotSharingGroup();
        SlotSharingGroup other = new SlotSharingGroup();
        equal("vertices share slots", layout(AB, vertex("a", one), vertex("b", one)), "{x=2, y=2}");
        equal("groups do not", layout(AB, vertex("a", one), vertex("b", other)), "{x=3, y=3}");
        equal("a vertex is missing", layout(AB, vertex("a", one), vertex("c", one)), "the plan does not place c");
        equal("a namesake is missing", layout(AB, vertex("a", one), vertex("a", one)), "the plan does not place a");
        equal("namesakes", layout(AB.replace("'b'", "'a'"), vertex("a", one), vertex("a", one)), "{x=2, y=2}");

        JobVertex head = vertex("a", one);
        JobVertex tail = vertex("b", one);
        tail.setStrictlyCoLocatedWith(head);
        equal("co-location", layout(AB, head, tail), "the plan parts vertices that Flink must keep in one slot");

        other.setResourceProfile(ResourceProfile.fromResources(1, 16));
        equal("a sized group", layout(AB, vertex("a", other)), "the slot sharing group of a has a size of its own");

        for (String garbage : new String[] {"", "{", "[]", "null", "\0\1", "{'version': 2, 'vertices': []}", "[".repeat(100_000)}) {
            equal("garbage is refused", parse(garbage).fault != null, true);
        }

        Path folder = Paths.get(args[0]);
        for (String name : Files.readAllLines(Paths.get(args[1]))) {
            PlanFile file = new PlanFile(folder, "id", name);
            file.read();
            Plan first = file.latest();
            equal("the file of " + name, first.vertices.toString(), "{" + name + "=[[x]]}");
            file.read();
            equal("an unchanged file is the same plan", file.latest() == first, true);
            Files.write(folder.resolve("id.json"), new byte[] {'?'});
            file.read();
            equal("a file by id comes first", file.latest().fault, "the plan file is not JSON");
            Files.delete(folder.resolve("id.json"));
            Files.delete(folder.resolve(PlanFile.fileName(name)));
            file.read();
            equal("a deleted file", file.latest() == Plan.NONE, true);
        }
    }

    private static JobVertex vertex(String name, SlotSharingGroup group) {
        JobVertex vertex = new JobVertex(name);
        vertex.setSlotSharingGroup(group);
        return vertex;
    }

    private static Plan parse(String text) {
        return Plan.parse(text.replace('\'', '"').getBytes(StandardCharsets.UTF_8));
    }

    /** Returns the slots by TaskManager, or why there are none. */
    private static String layout(String plan, JobVertex... vertices) {
        try {
            return new Layout(parse(plan), new JobGraph(null, "job", vertices)).counts().toString();
        } catch (Layout.Unusable refusal) {
            return refusal.getMessage();
        }
    }

    private static void equal(String what, Object got, Object want) {
        if (!Objects.equals(got, want)) {
            throw new AssertionError(what + ": got " + got + ", want " + want);
        }
    }
}
