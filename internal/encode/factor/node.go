package factor

import (
	"slices"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

// candidate is the value with which a replica takes a node.
type candidate struct {
	variable dcop.Variable
	value    int
	demand   []float64 // by resource
}

// host is a node with its candidates.
type host struct {
	node int32
	// groups holds the candidates that count once: those of one share group, or one alone.
	groups [][]candidate
	// binding lists the resources whose limit the candidates could break.
	binding         []int
	capacity, price []float64 // by resource
}

// addNodes adds each node's capacity, prices and fixed cost.
func (w *frameWriter) addNodes() {
	in, resources := w.in, len(w.in.Resources)
	groups := make([][][]candidate, len(in.Nodes))
	groupAt := map[[2]int32]int{} // by node and share group
	for replica, op := range in.OperatorOf {
		for value, node := range w.choices[op] {
			if node == instance.None {
				continue
			}
			c := candidate{w.Problem.Variable(replica), value, make([]float64, resources)}
			for r := range c.demand {
				c.demand[r] = in.Operators[op].Demand[r].On(node)
			}
			key := [2]int32{node, in.ShareOf[replica]}
			at, known := groupAt[key]
			if !known {
				at = len(groups[node])
				groups[node] = append(groups[node], nil)
				if key[1] != instance.None {
					groupAt[key] = at
				}
			}
			groups[node][at] = append(groups[node][at], c)
		}
	}
	for node := range in.Nodes {
		h := &host{node: int32(node), groups: groups[node], capacity: in.Capacity[node*resources:], price: in.Price[node*resources:]}
		for r := range resources {
			total := 0.0
			for _, group := range h.groups {
				levels := levelsOf(group, r)
				total += levels[len(levels)-1]
			}
			if !instance.Within(total, h.capacity[r]) {
				h.binding = append(h.binding, r)
			}
		}
		if w.err == nil {
			w.addHost(h)
		}
	}
}

// levelsOf returns 0 and the distinct demands of some candidates, ascending.
func levelsOf(group []candidate, resource int) []float64 {
	levels := make([]float64, 1, len(group)+1)
	for _, c := range group {
		levels = append(levels, c.demand[resource])
	}
	slices.Sort(levels)
	return slices.Compact(levels)
}

func (w *frameWriter) addHost(h *host) {
	clique := w.Encoding == model.CliqueEncoding
	var loads []load
	for _, group := range h.groups {
		// indirect lists the resources whose load is read from a helper variable.
		var indirect, direct []int
		for r := range w.in.Resources {
			limited, priced := !clique && slices.Contains(h.binding, r), h.price[r] > 0
			switch {
			case !limited && !priced:
			case len(group) > 1, priced && w.hosted, limited && w.Encoding == model.HelpersEncoding && group[0].variable.Size > 2:
				indirect = append(indirect, r)
			default:
				direct = append(direct, r)
			}
		}
		for _, l := range append(w.addLevelVariables(h, group, indirect), group[0].load(direct)...) {
			w.chargePrice(h, l)
			l = l.only(h.binding)
			if len(l.steps) > 0 {
				loads = append(loads, l)
			}
		}
	}
	capacity := make([]float64, len(h.binding))
	for i, r := range h.binding {
		capacity[i] = h.capacity[r]
	}
	if clique {
		w.addClique(h)
	} else {
		w.addLimit(capacity, loads, h.node)
	}
	w.chargeFixed(h)
}

// load returns a lone candidate's demand for some resources, as none or one load.
func (c candidate) load(resources []int) []load {
	if len(resources) == 0 {
		return nil
	}
	weights := make([]float64, len(c.demand))
	for _, r := range resources {
		weights[r] = c.demand[r]
	}
	return []load{{c.variable, []step{{c.value, weights}}}}
}

// addLevelVariables adds the helper variables that are at least the largest demand among a
// group's candidates that hold. Resources that rank the candidates alike share one, so a
// group of equal operators has a single Boolean: "runs here".
func (w *frameWriter) addLevelVariables(h *host, group []candidate, resources []int) (loads []load) {
	var rankings [][]int
	for _, r := range resources {
		levels, ranks := levelsOf(group, r), make([]int, len(group))
		if len(levels) == 1 {
			continue
		}
		for i, c := range group {
			ranks[i], _ = slices.BinarySearch(levels, c.demand[r])
		}
		at := slices.IndexFunc(rankings, func(other []int) bool { return slices.Equal(other, ranks) })
		if at < 0 {
			l := load{variable: w.addVariable(len(levels), h.node, 2*group[len(group)-1].variable.ID)}
			for level := 1; level < len(levels); level++ {
				l.steps = append(l.steps, step{level, make([]float64, len(w.in.Resources))})
			}
			for i, c := range group {
				w.imply(c, l.variable, ranks[i])
			}
			at = len(loads)
			rankings = append(rankings, ranks)
			loads = append(loads, l)
		}
		for _, s := range loads[at].steps {
			s.weights[r] = levels[s.value]
		}
	}
	return loads
}

// imply has a candidate raise a helper variable to at least a level.
func (w *frameWriter) imply(c candidate, helper dcop.Variable, level int) {
	if level > 0 {
		w.require(func(t []int) bool { return t[0] != c.value || t[1] >= level }, c.variable, helper)
	}
}

func (w *frameWriter) chargePrice(h *host, l load) {
	var costs []dcop.Cost
	for _, s := range l.steps {
		amounts := make([]float64, len(s.weights))
		for r, weight := range s.weights {
			amounts[r] = weight * h.price[r]
		}
		if cost := w.total(amounts...); cost != 0 {
			if costs == nil && w.spend(overhead+8*float64(l.variable.Size)) {
				costs = make([]dcop.Cost, l.variable.Size)
			}
			if costs != nil {
				costs[s.value] = cost
			}
		}
	}
	if costs != nil {
		w.charges = append(w.charges, dcop.NewTable(dcop.Scope{l.variable}, costs))
	}
}

func (w *frameWriter) chargeFixed(h *host) {
	cost := w.total(w.in.Nodes[h.node].FixedCost)
	if cost == 0 || len(h.groups) == 0 {
		return
	}
	open := w.addVariable(2, h.node, 2*w.in.Replicas())
	for _, group := range h.groups {
		for _, c := range group {
			w.imply(c, open, 1)
		}
	}
	w.charges = append(w.charges, dcop.NewTable(dcop.Scope{open}, []dcop.Cost{0, cost}))
}

// addClique adds the paper's capacity constraint, over every candidate at once.
func (w *frameWriter) addClique(h *host) {
	for _, r := range h.binding {
		var items []dcop.Item
		for g, group := range h.groups {
			for _, c := range group {
				if c.demand[r] > 0 {
					items = append(items, dcop.Item{Variable: c.variable, Value: c.value, Weight: c.demand[r], Group: g + 1})
				}
			}
		}
		w.addKnapsack(h.capacity[r], items)
	}
}
