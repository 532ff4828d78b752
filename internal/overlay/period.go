package overlay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"time"

	"github.com/berth-placement/berth/internal/market"
	"github.com/berth-placement/berth/internal/overlay/ledger"
	"github.com/berth-placement/berth/internal/overlay/party"
	"github.com/berth-placement/berth/internal/overlay/transport"
	"github.com/berth-placement/berth/model"
)

// Report describes a committed period.
type Report struct {
	Version int   `json:"version"`
	Period  int64 `json:"period"`
	// Seed has drawn the order of the cells, and the roots of the tree search.
	Seed uint64 `json:"seed"`
	// Repeated says that no round finished, for Cause, so the last Result stands
	// for the tenants that are still there.
	Repeated bool   `json:"repeated"`
	Cause    string `json:"cause,omitzero"`
	// Excluded gives the cause for each tenant that was left out.
	Excluded map[string]string `json:"excluded,omitempty"`
	Rounds   int               `json:"rounds"`
	Seconds  float64           `json:"seconds"`
	// Traffic is what all parties sent, by their own count.
	Traffic transport.Traffic `json:"traffic"`
	Result
}

// Result is a plan as the bank knows it: without its costs, which are private.
type Result struct {
	Welfare float64 `json:"welfare"`
	// Placement names each replica by its QueryName.
	Placement map[string]string `json:"placement"`
	market.Settlement
	// Moves lists the replicas that ran on another node in the period before.
	Moves []model.Move `json:"moves,omitempty"`
}

// period is the bank's attempt to reach one commit.
type period struct {
	*bank
	opened time.Time
	report Report
	// heard holds those that answered a roll call.
	heard map[party.ID]bool
	// returning holds the tenants left out that are still there for the next period.
	returning map[party.ID]bool
	// idle holds the tenants that have no queries.
	idle map[party.ID]bool
	// offers holds the servers' offers in the last roll call.
	offers map[party.ID]*model.Problem
	// restarts counts the rounds that each party has broken without being left out.
	restarts map[party.ID]int
	// monitor is set after a dispute.
	monitor bool
}

// maxRestarts is how often in a period a party may restart or reconnect.
const maxRestarts = 3

// restartError says that a party may have lost messages of the round.
type restartError struct{ party party.ID }

func (e restartError) Error() string { return fmt.Sprintf("%s restarted or reconnected", e.party) }

// disputeError is a tenant's word against another party, or a fault that several
// could have caused. The bank cannot judge it without seeing the tenants' messages.
type disputeError string

func (e disputeError) Error() string { return string(e) }

func newPeriod(b *bank) *period {
	seed := b.options.Market.Seed + uint64(b.last)
	if b.options.RandomSeeds {
		seed = uint64(rand.Uint32())
	}
	return &period{
		bank: b, opened: time.Now(), heard: map[party.ID]bool{}, returning: map[party.ID]bool{},
		idle: map[party.ID]bool{}, restarts: map[party.ID]int{},
		report: Report{Version: model.Version, Period: b.last + 1, Seed: seed, Excluded: map[string]string{}},
	}
}

// run tries rounds until one finishes or none can, and commits the period.
func (p *period) run(ctx context.Context) error {
	for {
		r := newRound(p)
		next, err := r.run(ctx)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err == nil:
			p.metrics.Seconds.Observe(time.Since(r.opened).Seconds())
			return p.commit(next, r)
		case errors.Is(err, errNoServer) && p.plan.Solved:
			p.log.Error("nothing runs", "period", p.report.Period, "cause", err)
			p.report.Repeated, p.report.Cause = true, err.Error()
			empty := firstPlan(nil)
			empty.Solved = true
			return p.commit(empty, r)
		case !p.retry(err):
			p.log.Error("the last plan repeats", "period", p.report.Period, "cause", err)
			p.report.Repeated, p.report.Cause = true, err.Error()
			if errors.Is(err, ErrTooWide) && p.canSplit() {
				p.log.Warn("the market is too wide, so from the next period each tenant has a cell of its own", "period", p.report.Period)
				p.options.Market.Market.Cells = model.EachTenant
			}
			next := r.repeatPlan(ctx)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return p.commit(next, r)
		}
	}
}

// canSplit reports whether the bank may yet go over to a cell for each tenant.
func (b *bank) canSplit() bool {
	return !b.options.KeepCells && b.options.Market.Market.Cells != model.EachTenant
}

// retry reports whether another round could finish. Each time that it does, it
// uses up a tenant, a restart or the monitor, so a period has an end.
func (p *period) retry(err error) bool {
	if restart, ok := errors.AsType[restartError](err); ok {
		return p.restart(restart.party, err)
	}
	if _, ok := errors.AsType[disputeError](err); ok && !p.monitor {
		p.log.Warn("running again with the bank as monitor", "period", p.report.Period, "cause", err)
		p.metrics.Faults.WithLabelValues("dispute").Inc()
		p.monitor = true
		return true
	}
	fault, ok := errors.AsType[*blameError](err)
	if !ok {
		return false
	}
	// Tenants are not blamed along with a trusted party, whose fault may explain theirs.
	if at := slices.IndexFunc(fault.parties, func(id party.ID) bool { return id.Role() != party.Tenant }); at >= 0 {
		return p.restart(fault.parties[at], err)
	}
	for _, id := range fault.parties {
		p.exclude(id, fault.cause)
	}
	return true
}

func (p *period) restart(id party.ID, cause error) bool {
	p.restarts[id]++
	if p.restarts[id] <= maxRestarts {
		p.log.Warn("running again", "period", p.report.Period, "cause", cause)
		p.metrics.Faults.WithLabelValues("restart").Inc()
		return true
	}
	if id.Role() != party.Tenant {
		return false
	}
	p.exclude(id, "it restarted or reconnected too often")
	return true
}

func (p *period) exclude(id party.ID, cause string) {
	p.log.Warn("left out a tenant", "period", p.report.Period, "tenant", id.Name(), "cause", cause)
	p.metrics.Faults.WithLabelValues("exclusion").Inc()
	p.report.Excluded[id.Name()] = cause
	delete(p.expected, id)
}

func (p *period) excluded(id party.ID) bool {
	_, excluded := p.report.Excluded[id.Name()]
	return excluded && id.Role() == party.Tenant
}

// commit writes the period to the ledger, and only then lets anyone know of it.
func (p *period) commit(next *committedPlan, r *round) error {
	report, last := &p.report, p.plan
	next.Opened, next.Servers = p.opened, p.serversAfter(report.Repeated)
	state, err := json.Marshal(next)
	if err != nil {
		return err
	}
	if err := p.bankDir.Commit(ledger.Period{
		Number: report.Period, Closed: time.Now(), Repeated: report.Repeated, Transfers: next.Transfers, State: state,
	}); err != nil {
		return fmt.Errorf("cannot commit period %d: %w", report.Period, err)
	}
	p.last, p.plan = report.Period, next
	if !report.Repeated {
		p.baseline = r.record
	}
	for _, id := range slices.Sorted(maps.Keys(p.heard)) {
		m := settled{Period: report.Period, Repeated: report.Repeated, Cause: report.Cause, Baseline: !report.Repeated && r.present[id]}
		if own := next.allocationOf(id); !reflect.DeepEqual(own, last.allocationOf(id)) {
			m.Allocation = own
		}
		p.tell(id, r.id, m)
	}
	maps.Copy(p.expected, p.returning)
	sent := p.Sent()
	report.Traffic, p.counted = report.Traffic.Plus(sent.Minus(p.counted)), sent
	report.Seconds, report.Result = time.Since(p.opened).Seconds(), next.Result
	p.committed(report.Period, report.Repeated, len(next.Placement))
	p.log.Info("committed", "period", report.Period, "repeated", report.Repeated, "rounds", report.Rounds,
		"tenants", len(next.Tenants), "moves", len(next.Moves), "welfare", next.Welfare, "seconds", report.Seconds,
		"messages", report.Traffic.Messages, "bytes", report.Traffic.Bytes)
	if p.options.Report == nil {
		return nil
	}
	return p.options.Report(report)
}
