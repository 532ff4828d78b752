package flink

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	pollInterval = 250 * time.Millisecond
	// refreshInterval is the default of metrics.fetcher.update-interval.
	refreshInterval = 10 * time.Second

	metricCPUTime = "Status.JVM.CPU.Time" // in ns
	metricCPULoad = "Status.JVM.CPU.Load" // as a share of what the JVM may use
	metricRemote  = "Shuffle.Netty.Input.numBytesInRemote"
	metricLocal   = "Shuffle.Netty.Input.numBytesInLocal"
)

// sample is one reading of a cluster's counters.
type sample struct {
	at   time.Time
	jvms map[string]jvmSample // by TaskManager
	jobs map[*job]jobSample
}

type jvmSample struct{ cpuTime, cpuLoad float64 }

// jobSample has a job's counters by vertex, or the reason why they could not be read.
type jobSample struct {
	vertices []vertexSample
	err      error
}

type vertexSample struct {
	subtasks []subtask
	// remote and local are bytes read, and emitted the records of a lone vertex's source.
	remote, local, emitted float64
}

// pause waits, unless the context ends first.
func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

// sample returns counters that are younger than the call. The JobManager answers
// from a cache, which a request prompts it to refill from all TaskManagers; a
// TaskManager's CPU time shows when its part has come. The jobs are read between
// two equal readings of that, so all counters are of one moment.
func (c *Client) sample(ctx context.Context, managers []taskManager, jobs []*job) (*sample, error) {
	cached, err := c.jvms(ctx, managers)
	if err != nil {
		return nil, err
	}
	patience := refreshInterval + c.timeout
	deadline := time.Now().Add(patience)
	s := &sample{jvms: maps.Clone(cached)}
	for {
		stale := slices.DeleteFunc(slices.Clone(managers), func(m taskManager) bool { return s.jvms[m.ID].cpuTime != cached[m.ID].cpuTime })
		if len(stale) == 0 {
			break
		}
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("the metrics of TaskManager %q did not change in %v; is it gone, or is metrics.fetcher.update-interval 0 or longer than that?", stale[0].ID, patience)
		}
		if err := pause(ctx, c.poll); err != nil {
			return nil, err
		}
		polled, err := c.jvms(ctx, stale)
		if err != nil {
			return nil, err
		}
		maps.Copy(s.jvms, polled)
	}
	// If the cache is refilled faster than it can be read, any reading is nearly of one moment.
	const tries = 3
	for range tries {
		s.at, s.jobs = time.Now(), map[*job]jobSample{}
		for _, j := range jobs {
			vertices, err := each(ctx, j.vertices, func(ctx context.Context, v *vertex) (vertexSample, error) { return c.sampleVertex(ctx, j, v) })
			s.jobs[j] = jobSample{vertices, err}
		}
		before := s.jvms
		if s.jvms, err = c.jvms(ctx, managers); err != nil || maps.Equal(before, s.jvms) {
			break
		}
	}
	return s, err
}

func (c *Client) jvms(ctx context.Context, managers []taskManager) (map[string]jvmSample, error) {
	samples, err := each(ctx, managers, func(ctx context.Context, m taskManager) (jvmSample, error) {
		values, err := c.metrics(ctx, []string{metricCPUTime, metricCPULoad}, "taskmanagers", m.ID, "metrics")
		return jvmSample{values[metricCPUTime], values[metricCPULoad]}, err
	})
	byID := map[string]jvmSample{}
	for i, m := range managers {
		byID[m.ID] = samples[i]
	}
	return byID, err
}

// metrics returns numbers by name, or their sums where the path aggregates. With no
// names it lists those that exist.
func (c *Client) metrics(ctx context.Context, names []string, path ...string) (map[string]float64, error) {
	query := url.Values{}
	if names != nil {
		query.Set("get", strings.Join(names, ","))
	}
	answer, err := get[[]struct {
		ID         string
		Value, Sum gauge
	}](ctx, c, query, path...)
	values := map[string]float64{}
	for _, metric := range answer {
		values[metric.ID] = metric.Value.value + metric.Sum.value
	}
	return values, err
}

func (c *Client) sampleVertex(ctx context.Context, j *job, v *vertex) (s vertexSample, err error) {
	if s.subtasks, err = c.subtasks(ctx, j.id, v.id); err != nil {
		return s, err
	}
	if len(s.subtasks) != v.parallelism {
		return s, fmt.Errorf("job %q is rescaling; try again", j.name)
	}
	for _, subtask := range s.subtasks {
		if !isUp(subtask.Status) {
			return s, unsteadyf("job %q restarted while it was measured; try again", j.name)
		}
	}
	path := []string{"jobs", j.id, "vertices", v.id, "subtasks", "metrics"}
	if len(v.inputs) > 0 {
		sums, err := c.metrics(ctx, []string{metricRemote, metricLocal}, path...)
		s.remote, s.local = sums[metricRemote], sums[metricLocal]
		return s, err
	}
	if len(v.outputs) > 0 {
		return s, nil
	}
	// A vertex's own counters leave out what stays inside its chain.
	all, err := c.metrics(ctx, nil, path...)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if strings.HasPrefix(name, "Source__") && strings.HasSuffix(name, ".numRecordsOut") {
			sums, err := c.metrics(ctx, []string{name}, path...)
			s.emitted = sums[name]
			return s, err
		}
	}
	return s, err
}
