package multilevel

import "github.com/berth-placement/berth/internal/instance"

// sampledPeers is how many edges stand for a wide shuffle at each replica of its wider end.
const sampledPeers = 4

// isWide reports whether a stream has too many pairs of replicas to give each an edge.
func isWide(in *instance.Instance, s *instance.Stream) bool {
	from, to := in.Operators[s.From].Replicas.Len(), in.Operators[s.To].Replicas.Len()
	return !s.Forward && (min(from, to) > 64 || min(from, to) > 8 && from*to > 1<<18)
}

// peers returns the replicas that a stream joins to one at either of its ends, and the rate of each pair.
// The sample of a wide shuffle is the same from both ends.
func (c *compiler) peers(s *instance.Stream, replica int32, buffer []int32) ([]int32, float64) {
	span := c.in.Peers(s, replica)
	if !isWide(c.in, s) {
		for u := span.First; u < span.End; u++ {
			buffer = append(buffer, u)
		}
		return buffer, s.Rate
	}
	own := c.in.Operator(replica).Replicas
	narrow, index := int32(min(own.Len(), span.Len())), replica-own.First
	wider := own.Len() > span.Len() || own.Len() == span.Len() && c.in.OperatorOf[replica] == s.From
	for k := range int32(sampledPeers) {
		offset := int32(1)<<k - 1 // distinct, and less than narrow
		if wider {
			buffer = append(buffer, span.First+(index+offset)%narrow)
			continue
		}
		for u := span.First + (index+narrow-offset)%narrow; u < span.End; u += narrow {
			buffer = append(buffer, u)
		}
	}
	return buffer, s.Rate * float64(narrow) / sampledPeers
}

// addArcs builds the edges, merging those of one pair, and returns the rate for a weight of 1.
func (c *compiler) addArcs() (unit float64) {
	in, n := c.in, int32(c.in.Replicas())
	for i := range in.Streams {
		unit += in.Streams[i].Rate / float64(len(in.Streams))
	}
	unit = powerOfTwo(unit)
	c.start, c.arcs = make([]int32, 1, n+1), make([]arc, 0, 2*len(in.Streams))
	slot := filled(n, -1) // where the arc to a vertex was last written
	var peers []int32
	for v := range n {
		for _, id := range in.StreamsOf(in.OperatorOf[v]) {
			s, rate := &in.Streams[id], 0.0
			peers, rate = c.peers(s, v, peers[:0])
			weight := float32(rate / unit)
			if weight == 0 {
				continue
			}
			out := weight
			if s.From != in.OperatorOf[v] {
				out = -weight
			}
			for _, u := range peers {
				if slot[u] < c.start[v] {
					slot[u], c.arcs = int32(len(c.arcs)), append(c.arcs, arc{to: u})
					if c.drifts != nil {
						c.skew = append(c.skew, 0)
					}
				}
				c.arcs[slot[u]].weight += weight
				if c.drifts != nil {
					c.skew[slot[u]] += out
				}
			}
		}
		c.start = append(c.start, int32(len(c.arcs)))
	}
	return unit
}
