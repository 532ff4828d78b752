package model

import (
	"slices"
	"strings"

	"github.com/berth-placement/berth/internal/names"
	"github.com/berth-placement/berth/internal/suggest"
)

func (v *validator) checkStreams(query *Query) {
	streams := query.Streams
	v.senders = names.FindAll(&v.operators, v.senders, streams, func(s *Stream) string { return s.From })
	v.receivers = names.FindAll(&v.operators, v.receivers, streams, func(s *Stream) string { return s.To })
	each(v, "streams", streams, func(stream *Stream) {
		v.checkStream(stream, query, v.senders[v.index()], v.receivers[v.index()])
	})
}

func (v *validator) checkStream(stream *Stream, query *Query, from, to int32) {
	if stream.From == "" || stream.To == "" {
		v.fail(here, "a stream needs both from and to")
	}
	if from < 0 || to < 0 {
		v.refer(&v.operators, "operator", stream.From, "from")
		v.refer(&v.operators, "operator", stream.To, "to")
		return
	}
	sender, receiver := &query.Operators[from], &query.Operators[to]
	checkAmount(v, "rate", &stream.Rate, nonNegative)
	checkAmount(v, "selectivity", stream.Selectivity, nonNegative)
	if stream.Selectivity != nil && stream.Rate != 0 {
		v.fail(here.Key("selectivity"), "a stream takes a rate or a selectivity, not both")
	}
	switch partitioning := stream.Partitioning; {
	case partitioning != "" && !slices.Contains(Partitionings(), partitioning):
		var known []string
		for _, p := range Partitionings() {
			known = append(known, string(p))
		}
		v.fail(here.Key("partitioning"), "unknown partitioning %q (%s)%s", partitioning, strings.Join(known, ", "), suggest.Hint(string(partitioning), slices.Values(known)))
	case from == to && sender.Replicas() < 2:
		v.fail(here, "a stream leads from %q to itself, which needs a parallelism of 2 or more", stream.From)
	case from == to && partitioning != "" && partitioning != Shuffle:
		v.fail(here.Key("partitioning"), "a stream from %q to itself is a shuffle, and cannot be %s", stream.From, partitioning)
	case partitioning == Forward && sender.Replicas() != receiver.Replicas():
		v.fail(here, "a forward stream needs equal parallelism, but %q has %d and %q has %d", stream.From, sender.Replicas(), stream.To, receiver.Replicas())
	}
}
