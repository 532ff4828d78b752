import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.datagen.source.DataGeneratorSource;
import org.apache.flink.connector.datagen.source.GeneratorFunction;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.functions.ScalarFunction;

/**
 * Submits each job that an argument names, and prints its id. An argument KEY=VALUE is a setting for the
 * jobs after it. The properties jobs.port and jobs.dir give the JobManager's port and the cluster's folder.
 */
public final class Jobs {
    private static final String DIR = System.getProperty("jobs.dir");
    private static final int KEYS = 64;

    /** The CPU time of a heavy operator for one record. */
    private static final long HEAVY_NANOS = 500_000;

    private Jobs() {}

    public static void main(String[] args) throws Exception {
        Configuration settings = new Configuration();
        settings.setString("execution.checkpointing.interval", "1h"); // so that only a move takes one
        for (String name : args) {
            if (name.contains("=")) {
                settings.setString(name.split("=")[0], name.split("=")[1]);
                continue;
            }
            settings.setString("pipeline.name", name);
            StreamExecutionEnvironment env =
                    StreamExecutionEnvironment.createRemoteEnvironment("127.0.0.1", Integer.getInteger("jobs.port"), settings.clone());
            if (name.startsWith("sql")) {
                System.out.println("job " + Sql.submit(env, name.equals("sql")));
            } else {
                define(env, name);
                System.out.println("job " + env.executeAsync(name).getJobID());
            }
        }
        System.exit(0);
    }

    private static void define(StreamExecutionEnvironment env, String name) {
        switch (name) {
            case "narrow": // a heavy vertex between two wide, light ones
                sink(source(env, 2, 0).map(r -> r).returns(type()).name("parse").setParallelism(8)
                        .keyBy(r -> r.f0).map(Jobs::burn).returns(type()).name("score").setParallelism(4).rebalance(), 8);
                break;
            case "skewed": // a wide, heavy vertex whose keys follow Zipf's law
                sink(source(env, 1, 0).keyBy(Jobs::zipf).map(Jobs::burn).returns(type()).name("enrich").setParallelism(8).rebalance(), 2);
                break;
            case "even":
                sink(source(env, 8, 0).keyBy(r -> r.f0).map(Jobs::burn).returns(type()).name("score").setParallelism(8), 8);
                break;
            case "rising": // its rate is in the file "rate"
                sink(source(env, 1, -1).keyBy(r -> r.f0).map(Jobs::burn).returns(type()).name("score").setParallelism(1).rebalance(), 1);
                break;
            case "count":
                sink(source(env, 1, 100).keyBy(r -> r.f0 % KEYS).map(new Count(DIR, 0)).name("count").setParallelism(3).rebalance(), 2);
                break;
            case "slow-count": // one subtask waits too long to keep up
                sink(source(env, 1, 150).keyBy(r -> r.f0 % KEYS).map(new Count(DIR, 10)).name("count").setParallelism(1).rebalance(), 1);
                break;
            case "regions": // three pipelines that fail apart
                source(env, 3, 20).map(Jobs::pass).returns(type()).name("pass").setParallelism(3).startNewChain()
                        .sinkTo(new DiscardingSink<>()).name("store").setParallelism(3);
                break;
            default: // a ship strategy
                sink(ship(source(env, name.equals("forward") ? 4 : 2, 100), name), 4);
        }
    }

    private static DataStream<Tuple2<Long, String>> ship(DataStream<Tuple2<Long, String>> records, String strategy) {
        switch (strategy) {
            case "forward":
                records.getExecutionEnvironment().disableOperatorChaining();
                return records.forward();
            case "rescale":
                return records.rescale();
            case "rebalance":
                return records.rebalance();
            case "shuffle":
                return records.shuffle();
            case "hash":
                return records.keyBy(Jobs::zipf);
            case "broadcast":
                return records.broadcast();
            case "global":
                return records.global();
            default:
                throw new IllegalArgumentException("no job is named " + strategy);
        }
    }

    private static TypeInformation<Tuple2<Long, String>> type() {
        return Types.TUPLE(Types.LONG, Types.STRING);
    }

    private static DataStream<Tuple2<Long, String>> source(StreamExecutionEnvironment env, int parallelism, int rate) {
        DataGeneratorSource<Tuple2<Long, String>> records = new DataGeneratorSource<>(new Paced(DIR, rate), Long.MAX_VALUE, type());
        return env.fromSource(records, WatermarkStrategy.noWatermarks(), "events").setParallelism(parallelism);
    }

    private static void sink(DataStream<Tuple2<Long, String>> records, int parallelism) {
        records.sinkTo(new DiscardingSink<>()).name("store").setParallelism(parallelism);
    }

    /** Returns a key that is k about as often as 1/k. */
    private static int zipf(Tuple2<Long, String> record) {
        double uniform = (record.f0 * 0x9E3779B97F4A7C15L >>> 11) / (double) (1L << 53);
        return (int) Math.pow(KEYS, uniform);
    }

    /** Fails once if the cluster's folder, which is also its temporary one, has the file fail-NAME. */
    private static void failIfAsked(String name) throws IOException {
        if (Files.deleteIfExists(Path.of(System.getProperty("java.io.tmpdir"), "fail-" + name))) {
            throw new IOException("asked to fail");
        }
    }

    private static <T> T pass(T record) throws IOException {
        failIfAsked("regions");
        return record;
    }

    private static <T> T burn(T record) {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        long end = threads.getCurrentThreadCpuTime() + HEAVY_NANOS;
        while (threads.getCurrentThreadCpuTime() < end) {
            Thread.onSpinWait();
        }
        return record;
    }

    /** Numbers records. Each subtask makes rate of them a second: any number if 0, and what a file says if -1. */
    private static final class Paced implements GeneratorFunction<Long, Tuple2<Long, String>> {
        private static final long serialVersionUID = 1;
        private static final String PAYLOAD = "x".repeat(300);

        /** How far a source that is held up catches up, in ms. */
        private static final long BACKLOG = 2000;

        private final String dir;
        private final int stated;
        private double rate;
        private double due;

        Paced(String dir, int rate) {
            this.dir = dir;
            stated = rate;
        }

        @Override
        public Tuple2<Long, String> map(Long n) throws IOException, InterruptedException {
            if (rate == 0 || n % 100 == 0) {
                rate = stated >= 0 ? stated : Double.parseDouble(Files.readString(Path.of(dir, "rate")));
            }
            if (rate > 0) {
                long now = System.currentTimeMillis();
                due = Math.max(due == 0 ? now : due, now - BACKLOG) + 1000 / rate;
                Thread.sleep(Math.max(0, (long) due - now));
            }
            return Tuple2.of(n, PAYLOAD);
        }
    }

    /** Counts each key's records, and writes the file "miscount" if one is lost or repeated, or the job starts over. */
    private static final class Count extends RichMapFunction<Tuple2<Long, String>, Tuple2<Long, String>> {
        private static final long serialVersionUID = 1;
        private final String dir;
        private final int waitMs;
        private transient ValueState<Long> count;

        Count(String dir, int waitMs) {
            this.dir = dir;
            this.waitMs = waitMs;
        }

        @Override
        public void open(OpenContext context) {
            count = getRuntimeContext().getState(new ValueStateDescriptor<>("count", Types.LONG));
        }

        @Override
        public Tuple2<Long, String> map(Tuple2<Long, String> record) throws IOException, InterruptedException {
            failIfAsked("count");
            long seen = count.value() == null ? 0 : count.value();
            if (seen != record.f0 / KEYS || record.f0 == 0 && getRuntimeContext().getTaskInfo().getAttemptNumber() > 0) {
                Files.writeString(Path.of(dir, "miscount"), "record " + record.f0 + " found the count " + seen);
            }
            count.update(seen + 1);
            Thread.sleep(waitMs);
            return record;
        }
    }

    /** A wide scan, a function and an aggregation, all in SQL. */
    private static final class Sql {
        static String submit(StreamExecutionEnvironment env, boolean heavy) {
            env.setParallelism(heavy ? 4 : 2);
            StreamTableEnvironment tables = StreamTableEnvironment.create(env);
            tables.createTemporarySystemFunction("score", heavy ? Score.class : Fragile.class);
            tables.executeSql("CREATE TABLE bids (item INT, note STRING) WITH ('connector' = 'datagen', 'fields.item.min' = '0',"
                    + " 'fields.item.max' = '999', 'fields.note.length' = '200', 'rows-per-second' = '" + (heavy ? 1_000_000 : 20)
                    + "', 'scan.parallelism' = '" + (heavy ? 8 : 1) + "')");
            tables.executeSql("CREATE TABLE totals (item INT, total INT) WITH ('connector' = 'blackhole')");
            return tables.executeSql("INSERT INTO totals SELECT item, SUM(score(note)) FROM bids GROUP BY item")
                    .getJobClient().orElseThrow().getJobID().toString();
        }
    }

    /** The light function of the SQL job. */
    public static final class Fragile extends ScalarFunction {
        private static final long serialVersionUID = 1;

        public Integer eval(String note) throws IOException {
            failIfAsked("sql");
            return note.length();
        }
    }

    /** The heavy function of the SQL job. */
    public static final class Score extends ScalarFunction {
        private static final long serialVersionUID = 1;

        public Integer eval(String note) {
            return burn(note).length();
        }
    }
}
