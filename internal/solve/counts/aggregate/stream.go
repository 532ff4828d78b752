package aggregate

import (
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

// Pairing says how the counts at a stream's ends decide where its traffic goes.
type Pairing uint8

// The pairings. In the formulas, a and b are the shares of the two ends in some place.
const (
	// AllPairs keeps a*b of the rate in the place. It is a shuffle or a broadcast.
	AllPairs Pairing = iota
	// Self is AllPairs among the different replicas of one operator.
	Self
	// Aligned keeps min(a, b) in the place: a local stream does, and a forward or rescale stream
	// can once its replicas are numbered to suit.
	Aligned
	// Nearest keeps b in the place if a is not 0.
	Nearest
)

// Stream is traffic between two operators, or within one.
type Stream struct {
	From, To int32
	// Rate is the total over all pairs of replicas.
	Rate    float64
	Pairing Pairing
	// ByIndex says that the replicas' numbers decide which are paired.
	ByIndex bool
	// Uneven says that Aligned is only an estimate, as the replicas of one end carry unequal parts.
	Uneven bool
}

// Other returns the end of the stream that is not op, or op if both ends are.
func (s *Stream) Other(op int32) int32 { return s.From + s.To - op }

func (m *Model) addStreams() {
	m.StreamsOf = make([][]int32, len(m.In.Queries))
	for i := range m.In.Streams {
		m.addStream(m.coreStream(&m.In.Streams[i]))
	}
	for i := range m.In.StreamTerms {
		m.addStream(m.termStream(&m.In.StreamTerms[i]))
	}
}

func (m *Model) termStream(term *instance.StreamTerm) Stream {
	s := Stream{From: term.From, To: term.To, Rate: term.Rate}
	senders, receivers := m.Operators[s.From].Replicas, m.Operators[s.To].Replicas
	switch {
	case s.From == s.To:
		s.Pairing = Self
	case senders == 1: // which reaches every receiver, whatever the partitioning
	case term.Partitioning == model.Nearest:
		s.Pairing = Nearest
	case receivers == 1:
	case term.Partitioning == model.Local:
		s.Pairing = Aligned
	default:
		s.Pairing, s.ByIndex = Aligned, true
		s.Uneven = max(senders, receivers)%min(senders, receivers) != 0
	}
	return s
}

func (m *Model) coreStream(s *instance.Stream) Stream {
	senders, receivers := float64(m.Operators[s.From].Replicas), float64(m.Operators[s.To].Replicas)
	if s.Forward && senders > 1 {
		return Stream{From: s.From, To: s.To, Rate: s.Rate * senders, Pairing: Aligned, ByIndex: true}
	}
	return Stream{From: s.From, To: s.To, Rate: s.Rate * senders * receivers}
}

func (m *Model) addStream(s Stream) {
	id, query := int32(len(m.Streams)), m.In.Operators[s.From].Query
	m.Streams = append(m.Streams, s)
	m.StreamsOf[query] = append(m.StreamsOf[query], id)
	m.Operators[s.From].Streams = append(m.Operators[s.From].Streams, id)
	if s.To != s.From {
		m.Operators[s.To].Streams = append(m.Operators[s.To].Streams, id)
	}
}
