package instance

// rescale pairs contiguous blocks of the wider end with single replicas of the other, as
// Flink's pointwise edges do. A sender divides its part among its receivers by theirs. With
// equal parallelism this is a forward stream.
type rescale struct{ *StreamTerm }

// RescalePeers returns the indices, among peers replicas, that replica index of n is paired
// with. Flink rounds the blocks of senders down, and those of receivers up.
func RescalePeers(index, n, peers int, sends bool) (first, end int) {
	if sends {
		first = ceilDivide(index*peers, n)
		end = ceilDivide((index+1)*peers, n)
		if n > peers {
			return end - 1, end
		}
		return first, end
	}
	first = index * peers / n
	return first, max(first+1, (index+1)*peers/n)
}

func ceilDivide(a, b int) int { return (a + b - 1) / b }

// peers returns the replicas that one is paired with.
func (s rescale) peers(replica int32) Span {
	op := s.in.OperatorOf[replica]
	own, other := s.in.replicasOf[op], s.in.replicasOf[s.From+s.To-op]
	first, end := RescalePeers(int(replica-own.First), own.Len(), other.Len(), op == s.From)
	return Span{other.First + int32(first), other.First + int32(end)}
}

// rate returns the rate from a sender to one of its receivers.
func (s rescale) rate(sender, receiver int32) float64 {
	receivers, sent := s.peers(sender), s.Rate*s.in.Part(sender)
	if block := s.in.partOf(receivers); block > 0 {
		return sent * s.in.Part(receiver) / block
	}
	return sent / float64(receivers.Len())
}

func (s rescale) Evaluate(a Assignment, to Effects) {
	for sender := range s.in.replicasOf[s.From].All() {
		if a[sender] != None {
			s.Account(a, sender, a[sender], 1, to)
		}
	}
}

func (s rescale) arrive(t *Timer, a Assignment) {
	for sender := range s.in.replicasOf[s.From].All() {
		for receiver := range s.peers(sender).All() {
			t.send(sender, receiver, a)
		}
	}
}

// NewTracker returns the stream itself, as the assignment holds all that a change depends on.
func (s rescale) NewTracker() Tracker { return s }
func (s rescale) Clone() Tracker      { return s }

func (s rescale) Account(a Assignment, replica, node, sign int32, to Effects) {
	for peer := range s.peers(replica).All() {
		switch there := a[peer]; {
		case there == None || there == node:
		case s.in.OperatorOf[replica] == s.From:
			to.Carry(Flow{node, there, float64(sign) * s.rate(replica, peer)}, int64(sign))
		default:
			to.Carry(Flow{there, node, float64(sign) * s.rate(peer, replica)}, int64(sign))
		}
	}
}
