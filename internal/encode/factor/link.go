package factor

import (
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

// addLinks adds each bandwidth that could bind, over a Boolean for each pair of
// replicas whose traffic could cross the link.
func (w *frameWriter) addLinks() {
	in, network := w.in, w.in.Network
	if !network.Limited {
		return
	}
	streams, most := make([][]*instance.Stream, len(network.Links)), make([]float64, len(network.Links))
	for id := range in.Streams {
		s := &in.Streams[id]
		pairs := in.Operators[s.From].Replicas.Len() * in.Peers(s, in.Operators[s.From].Replicas.First).Len()
		for _, a := range running(w.choices[s.From]) {
			for _, b := range running(w.choices[s.To]) {
				for link := range network.Route(a, b) {
					if known := streams[link]; s.Rate > 0 && (len(known) == 0 || known[len(known)-1] != s) {
						streams[link] = append(known, s)
						most[link] = most[link] + s.Rate*float64(pairs)
					}
				}
			}
		}
		if !w.spend(0) {
			return
		}
	}
	for link, l := range network.Links {
		if !instance.Within(most[link], l.Bandwidth) {
			w.addLink(int32(link), streams[link])
		}
	}
}

func (w *frameWriter) addLink(link int32, streams []*instance.Stream) {
	network := w.in.Network
	// A link belongs to the first node of the site that it leaves, if there is one.
	host := int32(max(slices.Index(network.SiteOf, network.Links[link].From), 0))
	crosses := func(a, b int32) bool {
		if a != instance.None && b != instance.None {
			for crossed := range network.Route(a, b) {
				if crossed == link {
					return true
				}
			}
		}
		return false
	}
	var loads []load
	for _, s := range streams {
		from, to := w.choices[s.From], w.choices[s.To]
		for sender, receiver := range w.in.Pairs(s) {
			used := w.addVariable(2, host, 2*int(max(sender, receiver)))
			loads = append(loads, load{used, []step{{1, []float64{s.Rate}}}})
			if !w.require(func(t []int) bool { return t[2] == 1 || !crosses(from[t[0]], to[t[1]]) },
				w.Problem.Variable(int(sender)), w.Problem.Variable(int(receiver)), used) {
				return
			}
		}
	}
	w.addLimit([]float64{network.Links[link].Bandwidth}, loads, host)
}

// addMoves limits the replicas that are away from their Home.
func (w *frameWriter) addMoves() {
	in := w.in
	if in.MaxMoves == math.MaxInt {
		return
	}
	var loads []load
	one := []float64{1}
	for replica, op := range in.OperatorOf {
		l := load{variable: w.Problem.Variable(replica)}
		for value, node := range w.choices[op] {
			if in.IsMove(int32(replica), node) {
				l.steps = append(l.steps, step{value, one})
			}
		}
		if len(l.steps) > 0 {
			loads = append(loads, l)
		}
	}
	if len(loads) <= in.MaxMoves {
		return
	}
	for i, l := range loads {
		if w.Encoding == model.HelpersEncoding && l.variable.Size > 2 {
			moved := w.addVariable(2, 0, 2*l.variable.ID)
			replica, nodes := int32(l.variable.ID), w.choices[in.OperatorOf[l.variable.ID]]
			w.require(func(t []int) bool { return t[1] == 1 || !in.IsMove(replica, nodes[t[0]]) }, l.variable, moved)
			loads[i] = load{moved, []step{{1, one}}}
		}
	}
	w.addLimit([]float64{float64(in.MaxMoves)}, loads, 0)
}
