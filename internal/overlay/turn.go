package overlay

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/internal/encode/factor"
	"github.com/berth-placement/berth/internal/market"
	"github.com/berth-placement/berth/internal/market/demand"
	"github.com/berth-placement/berth/internal/market/mdpop"
	"github.com/berth-placement/berth/internal/overlay/party"
)

// clearCells gives each cell its turn, and returns the new plan.
func (r *round) clearCells(ctx context.Context, t *terms) (*committedPlan, error) {
	whole := mdpop.Announcement{Cluster: t.Cluster}
	for _, id := range r.parties() {
		if s := r.record.bids[id]; s != nil {
			whole.Declarations = append(whole.Declarations, s.declaration)
		}
	}
	in, err := whole.Compile()
	if err != nil {
		return nil, err
	}
	in = in.Replacing(r.plan.tenantsPlan(), nil)
	options := r.options.Market
	options.Seed = r.report.Seed
	turns := market.NewTurns(in, options)
	for index := 0; !turns.Done(); index++ {
		cell, err := turns.Next(ctx)
		if err != nil {
			return nil, err
		}
		answers, err := r.offerTurn(ctx, cell, len(in.Tenants))
		if err != nil {
			return nil, err
		}
		outcome, err := r.clearCell(ctx, t, index, cell, answers)
		if err != nil {
			return nil, err
		}
		menus := map[string][]demand.Menu{}
		for tenant, answer := range answers {
			menus[tenant] = answer.Menus
		}
		turns.Close(cell, outcome, menus)
	}
	return newCommittedPlan(in, t.Servers, turns), nil
}

// effortTime is the time that a unit of a tenant's effort may take, on a slow and busy machine.
const effortTime = 10 * time.Millisecond

// offerTurn tells a cell's tenants what is left for them, and returns their answers by name. A market
// that is not split has nothing to tell.
func (r *round) offerTurn(ctx context.Context, cell *market.Cell, tenants int) (map[string]answer, error) {
	if cell.Supply == nil {
		return nil, nil
	}
	var ids []party.ID
	for _, name := range cell.Tenants {
		ids = append(ids, party.Named(party.Tenant, name))
		r.tell(ids[len(ids)-1], r.id, turn{cell.Supply, cell.Alone})
	}
	answers, mostValue := map[string]answer{}, factor.Millionths.Amount(dcop.Limit/8)/float64(tenants)
	patience := r.options.Timeout + effortTime*time.Duration(cell.Supply.Effort)
	late, err := gather(ctx, r, ids, patience, func(id party.ID, m answer) error {
		if cell.CheckMenus(m.Menus) != nil || m.Choice.Value > mostValue {
			return blame(market.ErrBadChoice.Error(), id)
		}
		answers[id.Name()] = m
		r.report.Traffic = r.report.Traffic.Plus(m.Traffic)
		return nil
	})
	return answers, cmp.Or(err, blameAny("it did not take its turn in time", late))
}

// clearCell charges a tenant that is alone for its choice, and runs M-DPOP for any other cell.
func (r *round) clearCell(ctx context.Context, t *terms, index int, cell *market.Cell, answers map[string]answer) (*market.Outcome, error) {
	if cell.Alone {
		outcome, err := cell.Charge(answers[cell.Tenants[0]].Choice)
		if err != nil {
			return nil, blame(err.Error(), party.Named(party.Tenant, cell.Tenants[0]))
		}
		return outcome, nil
	}
	announcement := market.Announce(cell, r.options.Market)
	announcement.Servers = t.Servers
	for _, name := range cell.Instance.Tenants {
		declaration := r.record.bids[party.Named(party.Tenant, name)].declaration
		if cell.Supply != nil {
			declaration.Shape = answers[name].Shape
		}
		announcement.Declarations = append(announcement.Declarations, declaration)
	}
	outcome, err := r.runMDPOP(ctx, index, cell, announcement)
	if fault, ok := errors.AsType[*mdpop.FaultError](err); ok {
		return nil, blame(fault.Cause, party.Named(party.Tenant, fault.Name))
	}
	return outcome, err
}

// takeTurn answers the bank: with the tenant's choice if it is alone, and otherwise with the shape of its bid.
func (a *agent) takeTurn(ctx context.Context, m turn) error {
	if a.instance == nil {
		return errors.New("a turn for a bid that was not made")
	}
	var reply answer
	var err error
	if in := m.Supply.Apply(a.instance); m.Alone {
		reply.Choice, err = demand.Choose(ctx, in, m.Supply, 0)
	} else if err = a.makeBid(ctx, in); err == nil {
		reply.Shape = a.bid.Declaration.Shape
	}
	if err != nil {
		return err
	}
	if reply.Menus, err = demand.Menus(ctx, a.instance, a.instance.Problem.Queries, m.Supply); err != nil {
		return err
	}
	sent := a.Sent()
	reply.Traffic, a.told = sent.Minus(a.told), sent
	a.tell(party.Bank, a.round.id, reply)
	return nil
}
