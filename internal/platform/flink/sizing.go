package flink

import (
	"context"
	"maps"
	"math"
	"slices"
)

// Sizing follows DS2 (Kalavri et al., OSDI 2018): a vertex's work grows with the
// rates and divides among its subtasks, so the parallelism that it needs is its
// subtasks' useful time at the wanted rates.

// hotFactor is how many times the mean a subtask's part must be to count as hot. Up to
// this, skew is put down to key groups, which more subtasks do divide.
const hotFactor = 1.5

func (v *vertex) isHot(s measuredSubtask) bool {
	return s.part*float64(v.runningSubtasks()) > hotFactor
}

func (v *vertex) runningSubtasks() (count int) {
	for _, s := range v.subtasks {
		if !s.finished {
			count++
		}
	}
	return count
}

func (v *vertex) hasHotSubtask() bool { return slices.ContainsFunc(v.subtasks, v.isHot) }

// needs returns the parallelism at which each vertex has a headroom. A vertex with a
// hot subtask is sized as if its work were even. Vertices joined by forward edges stay equal.
func (s source) needs(headroom float64) map[*vertex]int {
	largest := slices.Max(slices.Collect(maps.Values(s.coresLeft())))
	needs := map[*vertex]int{}
	for _, j := range s.jobs {
		for _, v := range j.vertices {
			sum, most := 0.0, 0.0
			for _, subtask := range v.subtasks {
				// One subtask has one thread, on one TaskManager.
				full := max(subtask.thread, min(loadOf(v, subtask)/max(largest, 1e-9), 1))
				sum, most = sum+full, max(most, full)
			}
			if !v.hasHotSubtask() {
				sum = most * float64(v.runningSubtasks())
			}
			const noise = 0.97 // so that 4.01 subtasks are 4
			needs[v] = int(max(1, min(math.Ceil(noise*sum*headroom*s.options.scale()), float64(v.parallelismLimit()))))
		}
		for _, joined := range j.forwardSets() {
			most, limit := 0, flinkMaxParallelism
			for _, v := range joined {
				most, limit = max(most, needs[v]), min(limit, v.parallelismLimit())
			}
			for _, v := range joined {
				needs[v] = min(most, limit)
			}
		}
	}
	return needs
}

func (v *vertex) parallelismLimit() int {
	if v.maxParallelism > 0 {
		return v.maxParallelism
	}
	return flinkMaxParallelism
}

// forwardSets returns the components of the graph of forward edges.
func (j *job) forwardSets() (sets [][]*vertex) {
	seen := map[*vertex]bool{}
	for _, first := range j.vertices {
		if seen[first] {
			continue
		}
		seen[first] = true
		set := []*vertex{first}
		for i := 0; i < len(set); i++ {
			for _, e := range slices.Concat(set[i].inputs, set[i].outputs) {
				for _, end := range []*vertex{e.from, e.to} {
					if e.strategy == forward && !seen[end] {
						seen[end], set = true, append(set, end)
					}
				}
			}
		}
		sets = append(sets, set)
	}
	return sets
}

// grow returns the plan of greatest headroom with the subtasks that vertices need, as
// far as the cluster has slots and cores for them; nil if that is no gain on the advice.
// It leaves alone a vertex with a hot subtask, since its hot key would go to a subtask
// that cannot be foreseen.
func (im *Import) grow(ctx context.Context, aims Aims, a advice) (*outcome, error) {
	s, reached := im.source, a.now.headroom()
	if a.fastest != nil {
		reached = max(reached, a.fastest.headroom())
	}
	cores, load := 0.0, 0.0
	for _, left := range s.coresLeft() {
		cores += left
	}
	for _, j := range s.jobs {
		for _, v := range j.vertices {
			load += v.load * s.options.scale()
		}
	}
	wanted := min(aims.Headroom, cores/max(load, 1e-9))
	if s.options.Groups || wanted <= reached*(1+aims.MinGain) {
		return nil, nil
	}
	needs, allotted := s.needs(wanted), s.allotSlots()
	s.resized = map[*vertex]int{}
	for _, j := range s.jobs {
		for _, joined := range j.forwardSets() {
			parallelism := needs[joined[0]]
			for _, v := range joined {
				parallelism = min(parallelism, total(allotted[slotGroup{j, v.group}]))
			}
			if parallelism > joined[0].parallelism && !slices.ContainsFunc(joined, (*vertex).hasHotSubtask) {
				for _, v := range joined {
					s.resized[v] = parallelism
				}
			}
		}
	}
	if len(s.resized) == 0 {
		return nil, nil
	}
	larger := s.build()
	grown, err := larger.solve(ctx, aims, larger.Problem, 0)
	if grown == nil || grown.headroom() <= reached*(1+aims.MinGain) {
		return nil, err
	}
	return grown, err
}
