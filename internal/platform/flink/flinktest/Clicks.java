import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.operators.SlotSharingGroup;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.connector.datagen.source.DataGeneratorSource;
import org.apache.flink.connector.datagen.source.GeneratorFunction;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.streaming.api.graph.StreamGraph;
import org.apache.flink.util.Collector;

/**
 * A source in zone a and a sink in zone c. Between them a filter keeps one record in ten, and an
 * expander makes five of each. The optional argument names an exported class. Without Flink's own
 * launcher, the property jobs.port gives the JobManager's REST port on this machine.
 */
public final class Clicks {
    /** A name that would break a plan or a Java source that did not keep it as text. */
    private static final String FILTER = "keep \"10%\" #1 \\u0022 */ \u00e9";

    public static void main(String[] args) throws Exception {
        Integer port = Integer.getInteger("jobs.port");
        StreamExecutionEnvironment env = port == null
                ? StreamExecutionEnvironment.getExecutionEnvironment()
                : StreamExecutionEnvironment.createRemoteEnvironment("127.0.0.1", port);
        env.setParallelism(2);
        DataGeneratorSource<String> clicks = new DataGeneratorSource<>(new Paced(), Long.MAX_VALUE, Types.STRING);
        env.fromSource(clicks, WatermarkStrategy.noWatermarks(), "ingest").slotSharingGroup(in("zone-a"))
                .filter(click -> click.charAt(0) == '0').name(FILTER).slotSharingGroup(sized("anywhere").build())
                .rebalance()
                .flatMap((String click, Collector<String> out) -> {
                    for (int i = 0; i < 5; i++) {
                        out.collect(click);
                    }
                }, Types.STRING).name("expand")
                .sinkTo(new DiscardingSink<>()).name("archive").slotSharingGroup(in("zone-c"));

        StreamGraph graph = env.getStreamGraph();
        if (args.length > 0) {
            Class.forName(args[0]).getMethod("apply", StreamGraph.class).invoke(null, graph); // which names the job too
        } else {
            graph.setJobName("clicks");
        }
        System.out.println("job " + env.executeAsync(graph).getJobID());
        System.exit(0);
    }

    /** Makes 200 records a second. Unlike Flink's rate limiter, it catches up when a busy machine stalls it. */
    private static final class Paced implements GeneratorFunction<Long, String> {
        private static final long serialVersionUID = 1;
        private long due; // ms

        @Override
        public String map(Long n) throws InterruptedException {
            long now = System.currentTimeMillis();
            due = (due == 0 ? now : due) + 5;
            if (due > now) {
                Thread.sleep(due - now);
            }
            return n % 10 + "x".repeat(999);
        }
    }

    private static SlotSharingGroup in(String zone) {
        return sized(zone).setExternalResource(zone, 1).build();
    }

    /** Every group has a size. One without takes any slot, even a zone's, and the job then never starts. */
    private static SlotSharingGroup.Builder sized(String name) {
        return SlotSharingGroup.newBuilder(name).setCpuCores(1).setTaskHeapMemoryMB(16);
    }
}
