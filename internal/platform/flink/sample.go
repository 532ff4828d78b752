package flink

import (
	"context"
	"fmt"
	"net/url"
	"time"
)

const (
	pollInterval = 250 * time.Millisecond
	// refreshInterval is the default of metrics.fetcher.update-interval.
	refreshInterval = 10 * time.Second

	metricRemote = "Shuffle.Netty.Input.numBytesInRemote"
	metricLocal  = "Shuffle.Netty.Input.numBytesInLocal"
)

// sample is one reading of a job's counters.
type sample struct {
	now      float64 // the JobManager's time, in ms
	vertices map[string]vertexSummary
	// inputs holds metricRemote and metricLocal for each vertex of the job.
	inputs []map[string]float64
}

// read returns the counters that the JobManager has cached, and prompts it to
// fetch new ones.
func (c *Client) read(ctx context.Context, j *job) (*sample, error) {
	details, err := c.details(ctx, j.id)
	if err != nil {
		return nil, err
	}
	if details.State != running {
		return nil, fmt.Errorf("job %q is %s", details.Name, details.State)
	}
	s := &sample{now: details.Now, vertices: map[string]vertexSummary{}}
	for _, v := range details.Vertices {
		if v.Status != running && v.Status != "FINISHED" {
			return nil, fmt.Errorf("job %q says RUNNING, but %q is %s: it is starting, or waits for a slot in a zone that has none", details.Name, v.Name, v.Status)
		}
		s.vertices[v.ID] = v
	}
	return s, nil
}

// newerThan reports whether the counters of s were read more than ms after those of old.
func (s *sample) newerThan(old *sample, ms float64) bool {
	timed, changed := false, false
	for id, v := range s.vertices {
		if v.clock() > 0 && v.Status == running {
			if timed = true; v.clock()-old.vertices[id].clock() <= ms {
				return false
			}
		}
		changed = changed || v.Metrics != old.vertices[id].Metrics
	}
	return timed || changed
}

// restartedSince reports whether counters have started again from 0.
func (s *sample) restartedSince(old *sample) bool {
	for id, v := range s.vertices {
		if before := old.vertices[id]; v.Start != before.Start || v.Metrics.Read < before.Metrics.Read || v.Metrics.Written < before.Metrics.Written {
			return true
		}
	}
	return false
}

// readAfter polls until the counters are at least gap younger than old's.
func (c *Client) readAfter(ctx context.Context, j *job, old *sample, gap time.Duration) (*sample, error) {
	patience := refreshInterval + c.timeout
	deadline := time.Now().Add(gap + patience)
	for pause := max(gap, pollInterval); ; pause = pollInterval {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(pause):
		}
		s, err := c.read(ctx, j)
		switch {
		case err != nil:
			return nil, err
		case gap > 0 && s.restartedSince(old):
			return nil, fmt.Errorf("job %q restarted while it was measured; try again", j.name)
		case s.newerThan(old, 0.9*float64(gap.Milliseconds())), len(j.edges) == 0 && time.Now().After(deadline):
			s.inputs, err = c.inputs(ctx, j)
			return s, err
		case time.Now().After(deadline):
			return nil, fmt.Errorf("the metrics of job %q did not change in %v; is metrics.fetcher.update-interval 0, or longer than that?", j.name, patience)
		}
	}
}

func (c *Client) inputs(ctx context.Context, j *job) ([]map[string]float64, error) {
	query := url.Values{"get": {metricRemote + "," + metricLocal}, "agg": {"sum"}}
	return each(ctx, j.vertices, func(ctx context.Context, v *vertex) (map[string]float64, error) {
		answer, err := get[[]struct {
			ID  string
			Sum gauge
		}](ctx, c, query, "jobs", j.id, "vertices", v.id, "subtasks", "metrics")
		sums := map[string]float64{}
		for _, metric := range answer {
			sums[metric.ID] = metric.Sum.value
		}
		return sums, err
	})
}

// measurement is what two samples say of a job.
type measurement struct {
	of map[*vertex]activity
	// remote is the bytes a second that Flink counted between TaskManagers.
	remote   float64
	subtasks [][]subtask // by vertex
}

// measure takes two samples, window apart. The first answer is never one of
// them: it holds zeros, or whatever the last visitor left in the cache.
func (c *Client) measure(ctx context.Context, j *job, window time.Duration) (*measurement, error) {
	cached, err := c.read(ctx, j)
	if err != nil {
		return nil, err
	}
	first, err := c.readAfter(ctx, j, cached, 0)
	if err != nil {
		return nil, err
	}
	second, err := c.readAfter(ctx, j, first, window)
	if err != nil {
		return nil, err
	}
	m := &measurement{of: map[*vertex]activity{}}
	elapsed := func(id string) float64 { return second.vertices[id].clock() - first.vertices[id].clock() }
	fallback := max(second.now-first.now, 1) // for a vertex without a clock; better, another's clock
	for _, v := range j.vertices {
		if first.vertices[v.id].clock() > 0 && elapsed(v.id) > 0 {
			fallback = elapsed(v.id)
		}
	}
	for i, v := range j.vertices {
		ms := elapsed(v.id)
		if ms <= 0 {
			ms = fallback
		}
		m.of[v] = activityBetween(first.vertices[v.id].Metrics, second.vertices[v.id].Metrics, ms)
		grown := func(metric string) float64 { return second.inputs[i][metric] - first.inputs[i][metric] }
		if all := grown(metricRemote) + grown(metricLocal); all > 0 {
			m.remote += m.of[v].read * grown(metricRemote) / all
		}
	}
	m.subtasks, err = c.subtasks(ctx, j)
	return m, err
}
