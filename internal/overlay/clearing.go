package overlay

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/internal/market"
	"github.com/berth-placement/berth/internal/market/mdpop"
	"github.com/berth-placement/berth/internal/overlay/transport"
)

// ErrTooWide says that M-DPOP cannot clear a cell within the bank's limits.
var ErrTooWide = errors.New("the market is too wide")

// runMDPOP runs a cell's stages. The baseline's tree serves while the announcement is the same.
func (r *round) runMDPOP(ctx context.Context, index int, cell *market.Cell, announcement mdpop.Announcement) (*market.Outcome, error) {
	text, err := json.Marshal(announcement)
	if err != nil {
		return nil, err
	}
	known, began := r.baseline.cells[index], time.Now()
	m := start{Cell: index, Monitor: r.monitor}
	if r.baseline.id != 0 {
		m.Fresh = slices.Sorted(maps.Keys(r.fresh))
	}
	layout := known.layout
	if !bytes.Equal(text, known.announcement) {
		if layout, err = mdpop.NewLayout(ctx, announcement); err != nil {
			return nil, orTooWide(err)
		}
	}
	// Every party lays out the announcement too, though without the search for an order.
	patience := r.options.Timeout + time.Since(began)
	if layout != known.layout || len(r.fresh) > 0 {
		m.Announcement = &layout.Announcement
	}
	if layout != known.layout && !r.monitor {
		if layout, err = r.search(ctx, layout, m, patience); err != nil {
			return nil, err
		}
		m.Announcement, m.Order = nil, layout.Announcement.Order
	}
	m.Replay = layout == known.layout && r.sameTerms && !r.monitor
	if m.Replay {
		m.Changed = r.changed
	}
	r.record.cells[index] = cellRecord{text, layout}
	return r.solve(ctx, cell, layout, m, patience)
}

// orTooWide marks a *dcop.TooLargeError as ErrTooWide.
func orTooWide(err error) error {
	if _, large := errors.AsType[*dcop.TooLargeError](err); large {
		return fmt.Errorf("%w: %w", ErrTooWide, err)
	}
	return err
}

// tokenHop is the time allowed for one step of the tree search.
const tokenHop = 10 * time.Millisecond

// search has the parties search for the pseudo-tree from random roots.
func (r *round) search(ctx context.Context, layout *mdpop.Layout, m start, patience time.Duration) (*mdpop.Layout, error) {
	// A token lists the variables visited, and comes to a party at most twice for each.
	variables := int64(len(layout.Tree.Nodes))
	m.Search, m.Fresh, m.Quota = &r.report.Seed, nil, 2*variables*(3*variables+transport.MessageCharge)
	s, err := r.begin(ctx, layout, m, patience)
	if err != nil {
		return nil, err
	}
	search, deadline := mdpop.NewTokenSearch(layout, mdpop.TheBank, *m.Search), time.Now().Add(patience+2*time.Duration(variables)*tokenHop)
	s.handle, s.finished = search.Handle, search.Done
	s.judge = func() error {
		if time.Now().After(deadline) {
			return disputeError("the tree search has stalled")
		}
		return nil
	}
	if err := s.drive(ctx, search.Start()); err != nil {
		return nil, err
	}
	if searched, err := mdpop.NewLayout(ctx, search.Announcement()); err == nil {
		return searched, nil
	}
	return layout, nil // from those roots the marginal economies need too much memory
}

// batches is the bank's view of a cell's economies while they are solved.
type batches struct {
	work    mdpop.Stats
	machine *mdpop.Bank
	// monitor sees nothing unless the period has had a dispute.
	monitor *mdpop.Monitor
	stall   stall
}

// solve runs the main and the marginal economies.
func (r *round) solve(ctx context.Context, cell *market.Cell, layout *mdpop.Layout, m start, patience time.Duration) (*market.Outcome, error) {
	if err := checkSizes(layout); err != nil {
		return nil, err
	}
	traffic := layout.Traffic(transport.MessageCharge + envelopeHeader)
	m.Quota = int64(min(slices.Max(traffic[:layout.Tenants()]), 1<<60))
	s, err := r.begin(ctx, layout, m, patience)
	if err != nil {
		return nil, err
	}
	machine, first := mdpop.NewBank(layout)
	w := &batches{
		machine: machine, monitor: mdpop.NewMonitor(layout),
		stall: stall{patience: r.options.Timeout + predict(layout, slices.Max(traffic)), since: map[progress]time.Time{}},
	}
	s.batches, s.judge = w, s.judgeBatches
	s.finished = func() bool { return machine.Outcome() != nil && len(s.working) == 0 }
	s.handle = func(m mdpop.Message) ([]mdpop.Message, error) {
		if err := w.monitor.Compare(&m); err != nil {
			return nil, err
		}
		answers, err := machine.Handle(m)
		if errors.Is(err, mdpop.ErrInconsistent) && !r.monitor {
			return nil, disputeError(mdpop.ErrInconsistent.Error())
		}
		return answers, err
	}
	if err := s.drive(ctx, first); err != nil {
		return nil, err
	}
	return cell.FromAgents(layout, machine.Outcome(), w.work)
}

// checkSizes refuses a tree whose dense tables the transport might not carry, so
// that nobody is blamed for one.
func checkSizes(l *mdpop.Layout) error {
	// MaxBytes allows for a key beside each cost, which a dense table does not have.
	if l.Announcement.Sparse || l.Tree.Stats().TotalSize*float64(l.Tenants()+1) < transport.MaxMessage/20 {
		return nil
	}
	for p := range mdpop.Party(l.Parties()) {
		if most := int64(l.MaxBytes(p) / 2); most > transport.MaxMessage-bundleBytes*2 {
			return fmt.Errorf("%w: a message could take %d bytes, and the limit is %d", ErrTooWide, most, int64(transport.MaxMessage))
		}
	}
	return nil
}
