package milp

import (
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

// skew charges a spread's skew_penalty. counts holds, by group, the columns of the replicas in it.
func (e *encoder) skew(rule *instance.Rule, counts map[int32][]sum, replicas float64) {
	groups := float64(len(rule.Counted))
	if !e.withinLimit(3*groups*groups, "the pairs of groups of "+e.in.RuleName(rule)) {
		return
	}
	var columns []int
	for _, group := range rule.Counted {
		count := e.continuous(0, replicas)
		definition := sum{}.plus(count, -1)
		for _, member := range counts[group] {
			definition = append(definition, member...)
		}
		e.equal(definition, 0)
		for _, other := range columns {
			excess := e.continuous(rule.SkewPenalty, replicas)
			e.atMost(single(count).plus(other, -1).plus(excess, -1), float64(rule.MaxSkew))
			e.atMost(single(other).plus(count, -1).plus(excess, -1), float64(rule.MaxSkew))
		}
		columns = append(columns, count)
	}
}

// streamTerm models, pair by pair, a stream whose pairs of replicas have different rates.
func (t *traffic) streamTerm(s *instance.StreamTerm) {
	in := t.in
	senders, all := in.Operators[s.From].Replicas, in.Operators[s.To].Replicas
	// A stream to itself shares its rate among the pairs of different replicas alone.
	pairs := 1.0
	if s.From == s.To {
		pairs = 0
		for replica := range senders.All() {
			pairs += in.Part(replica) * (1 - in.Part(replica))
		}
	}
	for sender := range senders.All() {
		receivers, parts := all, 0.0
		if s.Partitioning == model.Rescale || s.Partitioning == model.Forward {
			first, end := instance.RescalePeers(int(sender-senders.First), senders.Len(), all.Len(), true)
			receivers = instance.Span{First: all.First + int32(first), End: all.First + int32(end)}
		}
		for receiver := range receivers.All() {
			parts += in.Part(receiver)
		}
		for receiver := range receivers.All() {
			pair := instance.Stream{From: s.From, To: s.To, Rate: s.Rate * in.Part(sender)}
			switch {
			case s.Partitioning == model.Broadcast:
			case pairs == 0:
				pair.Rate = 0
			case parts == 0:
				pair.Rate /= float64(receivers.Len())
			default:
				pair.Rate *= in.Part(receiver) / parts / pairs
			}
			if t.stopped() {
				return
			}
			if sender != receiver {
				t.pair(&pair, sender, receiver)
			}
		}
	}
}
