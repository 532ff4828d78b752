package testkit

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/berth-placement/berth/model"
)

// uncounted returns a copy of a problem in which every node has an entry of its own.
func uncounted(p *model.Problem) *model.Problem {
	entries := p.Nodes
	p = p.Clone()
	p.Nodes = nil
	for _, entry := range entries {
		if entry.Count == nil {
			p.Nodes = append(p.Nodes, entry)
			continue
		}
		if p.Network != nil {
			p.Network.Sites = append(p.Network.Sites, entry.SiteName())
		}
		for number := 1; number <= *entry.Count; number++ {
			node := entry
			node.Name, node.Site = fmt.Sprintf("%s-%d", entry.Name, number), entry.SiteName()
			p.Nodes = append(p.Nodes, node)
			for _, q := range p.Queries {
				for i := range q.Operators {
					op := &q.Operators[i]
					if slices.Contains(op.Nodes, entry.Name) {
						op.Nodes = append(op.Nodes, node.Name)
					}
					for _, figure := range append(slices.Collect(maps.Values(op.Demand)), op.Cost, op.Utility) {
						amount, named := figure.ByNode[entry.Name]
						if _, own := figure.ByNode[node.Name]; named && !own {
							figure.ByNode[node.Name] = amount
						}
					}
				}
			}
		}
	}
	return p
}

// part returns a replica's part of its operator's load and streams.
func part(op *model.Operator, index int) float64 {
	if op.Weights == nil {
		return 1 / float64(op.Replicas())
	}
	total := 0.0
	for _, weight := range op.Weights {
		total += float64(weight)
	}
	return float64(op.Weights[index]) / total
}

func (n *naive) scale() float64 {
	if n.Scale == 0 {
		return 1
	}
	return n.Scale
}

// rate returns a stream's total rate.
func (n *naive) rate(q *model.Query, s model.Stream) float64 {
	if s.Selectivity == nil {
		return n.scale() * float64(s.Rate)
	}
	entering, _ := n.entering(q, s.From)
	return float64(*s.Selectivity) * entering
}

// entering returns all that enters an operator from others, and whether any stream does.
func (n *naive) entering(q *model.Query, name string) (rate float64, receives bool) {
	for _, s := range q.Streams {
		if s.To != name || s.From == name {
			continue
		}
		copies := 1
		if s.Partitioning == model.Broadcast {
			copies = operatorOf(q, name).Replicas()
		}
		rate, receives = rate+float64(copies)*n.rate(q, s), true
	}
	return rate, receives
}

// load returns what a whole operator uses of a resource at the stated rates.
func (n *naive) load(q *model.Query, op *model.Operator, resource string) float64 {
	rate, receives := n.entering(q, op.Name)
	for _, s := range q.Streams {
		if !receives && s.From == op.Name && s.To != op.Name {
			rate += n.rate(q, s)
		}
	}
	return n.scale()*float64(op.Load[resource]) + rate*float64(op.LoadPerRate[resource])
}

// NaiveHeadroom returns, by bisection, the greatest factor by which rates and loads can grow
// before a capacity, a max_load or a bandwidth breaks; +Inf if that is over a million.
func NaiveHeadroom(c Case, placement map[string]string) float64 {
	low, high := 0.0, 1e6
	if !judge(c, placement, high).overloaded {
		return math.Inf(1)
	}
	for range 60 {
		if middle := (low + high) / 2; judge(c, placement, middle).overloaded {
			high = middle
		} else {
			low = middle
		}
	}
	return low
}

// NaivePeak returns the greatest share of any capacity in use.
func NaivePeak(c Case, placement map[string]string) float64 { return judge(c, placement, 1).peak }
