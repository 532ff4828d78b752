package berth.agent;

import java.util.function.BooleanSupplier;
import org.apache.flink.runtime.executiongraph.failover.RestartBackoffTimeStrategy;

/** A job's restart strategy, which does not hear of the failures that a plan may have caused. The job restarts after those. */
final class SparingRestarts implements RestartBackoffTimeStrategy {
    private static final long BACKOFF_MS = 1000;

    private final RestartBackoffTimeStrategy stock;
    private final BooleanSupplier blamePlan;

    /** Whether the last failure was put down to the plan. Flink asks about a failure right after it reports it. */
    private boolean spared;

    SparingRestarts(RestartBackoffTimeStrategy stock, BooleanSupplier blamePlan) {
        this.stock = stock;
        this.blamePlan = blamePlan;
    }

    @Override
    public boolean notifyFailure(Throwable cause) {
        spared = blamePlan.getAsBoolean();
        return spared || stock.notifyFailure(cause);
    }

    @Override
    public boolean canRestart() {
        return spared || stock.canRestart();
    }

    @Override
    public long getBackoffTime() {
        return spared ? BACKOFF_MS : stock.getBackoffTime();
    }

    /** Flink names the strategy when it lets a job fail. */
    @Override
    public String toString() {
        return stock.toString();
    }
}
