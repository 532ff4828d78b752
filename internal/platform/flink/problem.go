package flink

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/berth-placement/berth/model"
)

// The resources of an imported problem.
const (
	cpu   = "cpu"
	slots = "slots"
)

// source is what a problem is built from. An audit builds several from one measurement.
type source struct {
	*measurement
	// jobs are those to place. The others' load stays where it is.
	jobs  []*job
	zones zoning
	// resized has the vertices whose parallelism is not the one measured.
	resized map[*vertex]int
	options Options
}

func (s source) parallelism(v *vertex) int { return cmp.Or(s.resized[v], v.parallelism) }

// nodeOf returns the node that stands for a TaskManager.
func (s source) nodeOf(id string) string {
	if s.options.Groups {
		return s.zones[id]
	}
	return id
}

func (s source) build() *Import {
	p := &model.Problem{Nodes: s.nodes(), Network: s.options.Network}
	im := &Import{Problem: p, Warnings: slices.Clone(s.warnings), source: s}
	if p.Network == nil && len(p.Nodes) > 0 {
		p.Network = &model.Network{Default: &model.Hop{Cost: model.Quantity(s.options.Price)}}
	}
	for _, j := range s.jobs {
		p.Queries = append(p.Queries, s.query(j))
	}
	if s.options.Groups {
		im.keepVerticesWhole()
	} else {
		im.limitToSlots()
	}
	if s.cpu != nil {
		im.Current = &model.Plan{Version: model.Version, Placement: s.placement(s.nodeOf)}
	}
	im.addEndpoints()
	return im
}

// query returns a job with an operator for each vertex, in order.
func (s source) query(j *job) model.Query {
	q := model.Query{Name: j.name}
	for _, v := range j.vertices {
		operator := model.Operator{Name: v.name, Weights: s.weights(v)}
		if s.parallelism(v) > 1 {
			operator.Parallelism = s.parallelism(v)
		}
		if zones := s.pins[v]; zones != nil {
			operator.Require = map[string]model.Values{labelZone: zones}
		}
		if v.subtasks != nil {
			s.setLoad(&operator, v)
		}
		q.Operators = append(q.Operators, operator)
		for _, e := range v.inputs {
			stream := model.Stream{From: e.from.name, To: v.name, Rate: 1, Partitioning: s.partitioning(e), Inferred: true}
			if j.measured {
				rate := e.rate
				if e.strategy == broadcast {
					rate /= float64(v.parallelism)
				}
				stream.Rate, stream.Inferred = rounded(s.options.scale()*monthly(rate)), e.inferred
			}
			q.Streams = append(q.Streams, stream)
		}
	}
	return q
}

// setLoad states a vertex's CPU, and the load at which its busiest subtask's thread would be full.
func (s source) setLoad(operator *model.Operator, v *vertex) {
	// Loads are rounded down, so that the placement in force still fits. The least
	// keeps the limit of a thread that only waits.
	const precision = 1e-5
	load := max(math.Floor(v.load/precision), 1) * precision
	operator.Load = map[string]model.Quantity{cpu: rounded(load * s.options.scale())}
	part, thread := 0.0, 0.0
	for _, subtask := range v.subtasks {
		part, thread = max(part, subtask.part), max(thread, subtask.thread)
	}
	if v.isEven() {
		part = 1 / float64(v.parallelism)
	}
	const margin = 1.001 // for the rounding of weights
	if thread > 0 {
		operator.MaxLoad = map[string]model.Quantity{cpu: rounded(margin * load * part / thread)}
	}
}

// isEven reports whether the subtasks' parts differ by no more than two samples would by chance.
func (v *vertex) isEven() bool {
	const noise = 0.03
	return !slices.ContainsFunc(v.subtasks, func(s measuredSubtask) bool { return math.Abs(s.part*float64(v.parallelism)-1) > noise })
}

// weights returns each subtask's work, where the mean is 1; nil if all have the same.
func (s source) weights(v *vertex) []model.Quantity {
	weights := make([]model.Quantity, s.parallelism(v))
	switch {
	case len(weights) == 1:
		return nil
	case !v.isSource() && !slices.ContainsFunc(v.inputs, func(e *edge) bool { return e.strategy != global }):
		weights[0] = model.Quantity(len(weights))
		return weights
	case v.isEven() || len(weights) != v.parallelism:
		return nil
	}
	for i, subtask := range v.subtasks {
		weights[i] = rounded(subtask.part * float64(v.parallelism))
	}
	return weights
}

// partitioning returns the model's for an edge. GLOBAL is a shuffle to a vertex whose weights are all on its first subtask.
func (s source) partitioning(e *edge) model.Partitioning {
	switch {
	case e.strategy == broadcast:
		return model.Broadcast
	case e.strategy != forward && e.strategy != rescale:
		return ""
	case s.parallelism(e.from) == s.parallelism(e.to):
		return model.Forward
	case e.strategy == rescale:
		return model.Rescale
	}
	return ""
}

// placement returns where each subtask runs. One that finished on a TaskManager
// which has since gone is put on any, since it does nothing.
func (s source) placement(nodeOf func(taskManager string) string) map[string]string {
	placement := map[string]string{}
	for _, j := range s.jobs {
		q := model.Query{Name: j.name}
		for _, v := range j.vertices {
			operator := model.Operator{Name: v.name, Parallelism: v.parallelism}
			for i, subtask := range v.subtasks {
				if s.zones[subtask.host] == "" {
					subtask.host = s.managers[0].ID
				}
				placement[q.ReplicaName(&operator, i)] = nodeOf(subtask.host)
			}
		}
	}
	return placement
}

// endpointMark is in the name of each operator and node that stands for a broker or a
// store. No name from Flink has it, since a tilde there is escaped.
const endpointMark = "~endpoint "

func isEndpoint(name string) bool { return strings.Contains(name, endpointMark) }

// addEndpoints gives each zone of an endpoint a node that runs no subtask, and joins
// the vertex to an operator pinned there. Its traffic is divided evenly among the zones.
func (im *Import) addEndpoints() {
	s, p := im.source, im.Problem
	nodes := map[string]model.Node{}
	for i, j := range s.jobs {
		q := &p.Queries[i]
		for _, v := range j.vertices {
			// A chain from a source to a sink is taken for the source, whose traffic is the greater as a rule.
			rate, inferred := v.outsideRate(v.isSource())
			for _, zone := range s.endpoints[v] {
				node := endpointMark + operatorEscaper.Replace(zone)
				nodes[node] = model.Node{Name: node, Site: zone, Labels: map[string]string{labelZone: zone, labelRole: roleEndpoint}}
				operator := model.Operator{Name: v.name + " " + node, Pin: node}
				stream := model.Stream{From: v.name, To: operator.Name, Rate: 1, Inferred: inferred}
				if j.measured {
					stream.Rate = rounded(s.options.scale() * monthly(rate) / float64(len(s.endpoints[v])))
				}
				if v.isSource() {
					stream.From, stream.To = stream.To, stream.From
				}
				q.Operators, q.Streams = append(q.Operators, operator), append(q.Streams, stream)
				if im.Current != nil {
					im.Current.Placement[q.ReplicaName(&operator, 0)] = node
				}
				if len(s.zones) > 0 && !slices.Contains(s.zones.names(), zone) {
					im.warnf("no TaskManager is in %q, a zone of the endpoint of %q, so all of that traffic crosses zones", zone, v.name)
				}
			}
			if s.endpoints[v] != nil && j.measured && inferred {
				im.warnf("Flink counts no bytes between %q and its endpoint, so the vertex's own traffic stands in for them", v.name)
			}
		}
	}
	if len(nodes) == 0 {
		return
	}
	for i, j := range s.jobs {
		for k := range j.vertices {
			operator := &p.Queries[i].Operators[k]
			if operator.Require == nil {
				operator.Require = map[string]model.Values{}
			}
			operator.Require[labelRole] = model.Values{s.role()}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		p.Nodes = append(p.Nodes, nodes[name])
	}
}
