package berth.agent;

import java.lang.instrument.Instrumentation;
import java.nio.file.Paths;
import org.apache.flink.runtime.util.EnvironmentInformation;

/**
 * A Java agent for Flink's JobManager, which places each subtask where a plan says.
 *
 * <p>{@link Transformer} makes three of Flink's methods call {@link Hooks}. From there a {@link
 * JobPlacer} follows each job's plan file, and the slot manager cuts slots on the TaskManagers that
 * the placer asks for. The agent fails open: whatever goes wrong, Flink schedules as it would.
 */
public final class Agent {
    /** The version of Flink that the agent was compiled against. */
    private static final String BUILT_FOR = Agent.class.getPackage().getSpecificationVersion();

    private Agent() {}

    /** Starts the agent. The argument is the folder of plans. */
    public static void premain(String plans, Instrumentation instrumentation) {
        try {
            String version = EnvironmentInformation.getVersion();
            if (!version.equals(BUILT_FOR)) {
                throw new IllegalStateException("it was built for Flink " + BUILT_FOR + ", not " + version);
            }
            if (plans == null || plans.isEmpty()) {
                throw new IllegalStateException("it needs a folder, as in -javaagent:berth-agent.jar=/plans");
            }
            Hooks.start(Paths.get(plans));
            instrumentation.addTransformer(new Transformer());
        } catch (Throwable error) { // anything that leaves premain ends the JVM; the logger may be what is missing
            System.err.println("berth: the agent is off, and Flink schedules as it would: " + error);
        }
    }
}
