package berth.agent;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.zip.CRC32;

/** Follows a job's plan: the file named after the job's id, or else the one named after the job. */
final class PlanFile {
    private static final long MAX_BYTES = 16 << 20;
    private static final int MAX_NAME = 100;

    /** How long a job's start waits for a slow disk. */
    private static final long FIRST_READ_MS = 2000;

    private final Path byId;
    private final Path byName;
    private final CountDownLatch firstRead = new CountDownLatch(1);
    private byte[] content;
    private Future<?> polling;
    private volatile Plan latest = Plan.NONE;

    PlanFile(Path folder, String jobId, String jobName) {
        byId = folder.resolve(fileName(jobId));
        byName = folder.resolve(fileName(jobName));
    }

    /**
     * Returns a name that any file system and a Kubernetes ConfigMap take. If the job's name had to
     * change for that, its checksum follows. berth's Go code names files by the same rule.
     */
    static String fileName(String job) {
        byte[] bytes = job.getBytes(StandardCharsets.UTF_8);
        String safe = new String(bytes, StandardCharsets.ISO_8859_1).replaceAll("[^A-Za-z0-9_-]", "_");
        safe = safe.substring(0, Math.min(safe.length(), MAX_NAME));
        if (safe.equals(job)) {
            return safe + ".json";
        }
        CRC32 checksum = new CRC32();
        checksum.update(bytes, 0, bytes.length);
        return String.format("%s.%08x.json", safe, checksum.getValue());
    }

    void open() throws InterruptedException {
        polling = Hooks.BACKGROUND.scheduleWithFixedDelay(this::read, 0, Hooks.POLL_MS, TimeUnit.MILLISECONDS);
        firstRead.await(FIRST_READ_MS, TimeUnit.MILLISECONDS);
    }

    void close() {
        if (polling != null) {
            polling.cancel(false);
        }
    }

    /** Returns the same object for as long as the file stays the same. */
    Plan latest() {
        return latest;
    }

    void read() {
        Path path = Files.exists(byId) ? byId : byName;
        try {
            if (!Files.isRegularFile(path)) {
                content = null;
                latest = Plan.NONE;
            } else if (Files.size(path) > MAX_BYTES) {
                refuse(path + " is larger than the limit of 16 MiB");
            } else {
                byte[] now = Files.readAllBytes(path);
                if (!Arrays.equals(now, content)) {
                    content = now;
                    latest = Plan.parse(now);
                }
            }
        } catch (IOException | RuntimeException error) {
            refuse("cannot read the plan: " + error);
        }
        firstRead.countDown();
    }

    private void refuse(String fault) {
        content = null;
        if (!fault.equals(latest.fault)) {
            latest = Plan.faulty(fault);
        }
    }
}
