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
	work := min(l.Tree.Stats().Work, l.Board.Work) * float64(l.Tenants()+1)
	return time.Duration(min(work/cellsPerSecond+traffic/bytesPerSecond, 24*3600) * float64(time.Second))
}

// mark tells how far the waves have come.
type mark struct{ wave, rank, passed, unreported, working int }

// stall remembers when each mark was first seen. There are only so many, so no
// party can pass off a stall as progress for ever.
type stall struct {
	patience time.Duration
	since    map[mark]time.Time
}

func (s *stall) outlasted(m mark) bool {
	if s.since[m].IsZero() {
		s.since[m] = time.Now()
	}
	return time.Since(s.since[m]) > s.patience
}

// claim is a party's word that it awaits a message.
type claim struct {
	slot     mdpop.Slot
	rank     int
	from, by party.ID
}

// firstClaim returns the claim of lowest rank in the wave under way; by is "" if
// there is none.
func (s *session) firstClaim() (claim, error) {
	first := claim{rank: math.MaxInt}
	for p, id := range s.ids {
		slot := s.statuses[id].Awaited
		if slot == nil || slot.Wave != s.waves.machine.Wave() {
			continue
		}
		sender, owed := s.layout.Sender(*slot, mdpop.Party(p))
		if !owed {
			return first, blame("it awaits a message that nobody owes it", id)
		}
		if rank := s.layout.Rank(*slot); rank < first.rank {
			first = claim{*slot, rank, s.partyID(sender), id}
		}
	}
	return first, nil
}

// judgeWaves finds who holds up waves that have not moved for longer than all
// their work should take. Only a witness can tell: a party may be late because it
// got its own messages late.
func (s *session) judgeWaves() error {
	w := s.waves
	first, err := s.firstClaim()
	var unreported []party.ID
	for _, p := range w.machine.Awaited() {
		unreported = append(unreported, s.partyID(p))
	}
	if err != nil || !w.stall.outlasted(mark{w.machine.Wave(), first.rank, w.witness.Progress(), len(unreported), len(s.working)}) {
		return err
	}
	busy := slices.DeleteFunc(slices.Clone(s.ids), func(id party.ID) bool { return !s.statuses[id].Busy })
	const withheld = "it withheld a message"
	switch {
	case !s.witness:
		return disputeError("the waves have stalled")
	case len(busy) > 0:
		return blame("it computed for far longer than the tree predicts", busy...)
	case first.by == "" && len(unreported) > 0:
		return blame("it withheld its report", unreported...)
	case first.by == "":
		return blame(withheld, slices.Sorted(maps.Keys(s.working))...)
	case w.witness.Passed(first.slot):
		return blame("it denies having a message that the bank passed on", first.by)
	}
	return blame(withheld, first.from)
}
