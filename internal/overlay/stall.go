package overlay

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/berth-placement/berth/internal/market/mdpop"
	"github.com/berth-placement/berth/internal/overlay/party"
)

// The slowest machine and network that are not taken for a stall.
const (
	cellsPerSecond = 2e7
	// bytesPerSecond is of mdpop's bound on traffic, which is 20 bytes a cost.
	bytesPerSecond = 2e7
)

// predict returns the time that the tree's work and a party's traffic may take.
func predict(l *mdpop.Layout, traffic float64) time.Duration {
	work := min(l.Tree.Stats().Work, l.Announcement.Work) * float64(l.Tenants()+1)
	return time.Duration(min(work/cellsPerSecond+traffic/bytesPerSecond, 24*3600) * float64(time.Second))
}

// progress tells how far the batches have come.
type progress struct{ batch, rank, passed, unreported, working int }

// stall remembers when each progress was first seen. There are only so many, so no
// party can pass off a stall as progress for ever.
type stall struct {
	patience time.Duration
	since    map[progress]time.Time
}

func (s *stall) outlasted(m progress) bool {
	if s.since[m].IsZero() {
		s.since[m] = time.Now()
	}
	return time.Since(s.since[m]) > s.patience
}

// wait is a party's word that it awaits a message.
type wait struct {
	messageID mdpop.MessageID
	rank      int
	from, by  party.ID
}

// firstWait returns the wait of lowest rank in the batch under way; by is "" if
// there is none.
func (s *session) firstWait() (wait, error) {
	first := wait{rank: math.MaxInt}
	for p, id := range s.ids {
		messageID := s.statuses[id].Awaited
		if messageID == nil || messageID.Batch != s.batches.machine.Batch() {
			continue
		}
		sender, owed := s.layout.Sender(*messageID, mdpop.Party(p))
		if !owed {
			return first, blame("it awaits a message that nobody owes it", id)
		}
		if rank := s.layout.Rank(*messageID); rank < first.rank {
			first = wait{*messageID, rank, s.partyID(sender), id}
		}
	}
	return first, nil
}

// judgeBatches finds who holds up batches that have not moved for longer than all
// their work should take. Only a monitor can tell: a party may be late because it
// got its own messages late.
func (s *session) judgeBatches() error {
	w := s.batches
	first, err := s.firstWait()
	var unreported []party.ID
	for _, p := range w.machine.Awaited() {
		unreported = append(unreported, s.partyID(p))
	}
	if err != nil || !w.stall.outlasted(progress{w.machine.Batch(), first.rank, w.monitor.Progress(), len(unreported), len(s.working)}) {
		return err
	}
	busy := slices.DeleteFunc(slices.Clone(s.ids), func(id party.ID) bool { return !s.statuses[id].Busy })
	const withheld = "it withheld a message"
	switch {
	case !s.monitor:
		return disputeError("the batches have stalled")
	case len(busy) > 0:
		return blame("it computed for far longer than the tree predicts", busy...)
	case first.by == "" && len(unreported) > 0:
		return blame("it withheld its report", unreported...)
	case first.by == "":
		return blame(withheld, slices.Sorted(maps.Keys(s.working))...)
	case w.monitor.Passed(first.messageID):
		return blame("it denies having a message that the bank passed on", first.by)
	}
	return blame(withheld, first.from)
}
