package flinktest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/berth-placement/berth/internal/platform/flink"
)

// Traffic is the bytes a second between TaskManagers.
type Traffic struct {
	// Predicted comes from the audit of the first run.
	Predicted float64
	// Measured is the growth of numBytesInRemote, read without berth's help.
	Measured float64
}

// Miss is the share by which the prediction is off.
func (t Traffic) Miss() float64 { return (t.Predicted - t.Measured) / t.Measured }

// Outcome is what Walk saw.
type Outcome struct {
	Audit         flink.Audit
	Before, After Traffic
}

// Berth runs the command, and returns its standard output.
type Berth func(args ...string) ([]byte, error)

// Walk follows docs/flink.md against a cluster of its own, with files in dir:
// audit, export, resubmit, verify. Each measurement takes window.
func Walk(ctx context.Context, dir string, window time.Duration, berth Berth) (*Outcome, error) {
	c, o := &cluster{}, &Outcome{}
	defer c.stop()
	if err := c.start(ctx, dir); err != nil {
		return nil, err
	}
	problem, plan := c.file("problem.yaml"), c.file("plan.yaml")
	id, err := c.submit(ctx)
	if err != nil {
		return nil, err
	}
	time.Sleep(warmUp)
	report, err := berth("flink", "audit", c.url, "--pin", "ingest=a", "--pin", "archive=c", "--window", window.String(),
		"--save-problem", problem, "--save-plan", plan, "--json")
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(report, &o.Audit); err != nil {
		return nil, err
	}
	const bytesPerSecond = 1e9 / (730 * 3600) // of a GB a month
	o.Before.Predicted, o.After.Predicted = o.Audit.Now.GB*bytesPerSecond, o.Audit.Best.GB*bytesPerSecond
	if o.Before.Measured, err = c.remoteRate(ctx, id, window); err != nil {
		return nil, err
	}
	var early flink.Verdict
	if report, err = berth("flink", "verify", c.url, "--plan", plan, "--json"); err == nil || json.Unmarshal(report, &early) != nil || early.Verified {
		return nil, errors.Join(errors.New("verify did not find fault with the job that has no plan"), err)
	}

	if _, err := berth("export", "flink", problem, "--plan", plan, "--java", c.file("Placement.java")); err != nil {
		return nil, err
	}
	if err := errors.Join(c.compile(ctx, "Placement.java"), c.cancel(ctx, id)); err != nil {
		return nil, err
	}
	if id, err = c.submit(ctx, "Placement"); err != nil {
		return nil, err
	}
	if report, err = berth("flink", "verify", c.url, "--plan", plan); err != nil {
		return nil, fmt.Errorf("%w\n%s", err, report)
	}
	time.Sleep(warmUp)
	o.After.Measured, err = c.remoteRate(ctx, id, window)
	return o, err
}

// warmUp lets a job that has just started reach its steady rate.
const warmUp = 8 * time.Second

// fetchInterval is a little more than the cluster's metrics.fetcher.update-interval.
const fetchInterval = 2100 * time.Millisecond

func (c *cluster) remoteRate(ctx context.Context, id string, window time.Duration) (float64, error) {
	first, start, err := c.remoteBytes(ctx, id)
	if err != nil {
		return 0, err
	}
	time.Sleep(window)
	second, end, err := c.remoteBytes(ctx, id)
	return (second - first) / end.Sub(start).Seconds(), err
}

// remoteBytes sums numBytesInRemote over the job. A request makes the JobManager
// fetch the counters, and a later one returns them.
func (c *cluster) remoteBytes(ctx context.Context, id string) (sum float64, at time.Time, err error) {
	time.Sleep(fetchInterval) // or the request would prompt nothing
	at = time.Now()
	job, err := call[jobState](ctx, c, http.MethodGet, "/jobs/"+id)
	if err != nil {
		return 0, at, err
	}
	time.Sleep(time.Second)

	for _, v := range job.Vertices {
		metrics, err := call[[]struct{ Sum float64 }](ctx, c, http.MethodGet,
			"/jobs/"+id+"/vertices/"+v.ID+"/subtasks/metrics?get=Shuffle.Netty.Input.numBytesInRemote&agg=sum")
		if err != nil {
			return 0, at, err
		}
		for _, metric := range metrics {
			sum += metric.Sum
		}
	}
	return sum, at, nil
}
