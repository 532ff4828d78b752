package main

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"os"
	"time"

	"github.com/berth-placement/berth"
	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/overlay"
	"github.com/berth-placement/berth/internal/overlay/local"
	"github.com/berth-placement/berth/internal/overlay/party"
	"github.com/berth-placement/berth/model"
)

// overlayEdits is how many periods follow the first, each with one value changed.
const overlayEdits = 8

func runOverlay(b *bench, s *section) error {
	problem, err := format.Load(nil, b.data("market", "tenants-120.json"))
	if err != nil {
		return err
	}
	reports, cpu, err := overlayPeriods(b, problem)
	if err != nil {
		return err
	}
	if err := checkReference(b, "tenants-120", reports[0].Welfare, reports[0].Tenants); err != nil {
		return err
	}
	s.textf("`data/market/tenants-120.json` as 120 agent processes, 4 servers and a bank with its embedded NATS, on loopback. "+
		"The first period includes starting the processes, and gives the reference welfare and gains. "+
		"Before each later one, one tenant doubles its query's value. "+
		"Bytes are the subjects and payloads of all NATS messages, after compression; an announcement counts once. "+
		"The whole run, of %d periods, took %s of CPU.", 1+2*overlayEdits, seconds(cpu))
	var rows [][]string
	for i, r := range reports {
		edit, share := "", float64(r.Traffic.Bytes)/float64(reports[0].Traffic.Bytes)
		if i > 0 {
			edit = editedQuery(problem, i).Name
		}
		rows = append(rows, []string{fmt.Sprint(r.Period), edit, fmt.Sprintf("%.2f s", r.Seconds), amount(r.Welfare),
			amount(float64(r.Traffic.Messages)), amount(float64(r.Traffic.Bytes)), percent(share)})
	}
	s.table("Period | Changed | Time | Welfare | Messages | Bytes | Of the first", rows)
	return nil
}

// editedQuery spreads the edits evenly over the file.
func editedQuery(problem *model.Problem, edit int) *model.Query {
	return &problem.Queries[(edit-1)*len(problem.Queries)/overlayEdits]
}

// overlayPeriods runs the first period, and one after each edit. Periods follow one
// another at once, so an edit falls in the next or in the one after that. Of those
// two it keeps the one that sent more.
func overlayPeriods(b *bench, problem *model.Problem) (reports []*overlay.Report, cpu time.Duration, err error) {
	files, err := local.Divide(b.scratch("overlay"), problem, 4)
	if err != nil {
		return nil, 0, err
	}
	m := &local.Market{Files: files, Program: b.scratch("berth"), Log: os.Stderr, BankFlags: []string{"--period=0", "--timeout=2m", "--seed=0", "--log-level=error"}}
	defer func() { cpu = m.Stop() }()
	if err := m.Start(b.ctx); err != nil {
		return nil, 0, err
	}
	first, err := m.Next(b.ctx)
	for reports = append(reports, first); len(reports) <= overlayEdits && err == nil; {
		q := editedQuery(problem, len(reports))
		*q.Value *= 2
		written := m.Write(party.Named(party.Tenant, q.TenantName()), &model.Problem{Queries: []model.Query{*q}})
		next, failed := m.Next(b.ctx)
		if err = cmp.Or(written, failed); err != nil {
			break
		}
		var after *overlay.Report
		if after, err = m.Next(b.ctx); err == nil && after.Traffic.Bytes > next.Traffic.Bytes {
			next = after
		}
		reports = append(reports, next)
	}
	return reports, 0, err
}

// runOverlayCells runs periods with a cell for each tenant, and fails unless each is the market in one process.
func runOverlayCells(b *bench, s *section) error {
	problem := anyNodeMarket(120, 20)
	files, err := local.Divide(b.scratch("overlay-cells"), problem, 4)
	if err != nil {
		return err
	}
	m := &local.Market{Files: files, Program: b.scratch("berth"), Log: os.Stderr, BankFlags: []string{
		"--cells=each", "--period=0", "--timeout=2m", "--seed=0", "--log-level=error",
	}}
	defer m.Stop()
	if err := m.Start(b.ctx); err != nil {
		return err
	}
	var rows [][]string
	options := model.Options{Market: model.MarketOptions{Cells: model.EachTenant}}
	for range cellOrders {
		r, err := m.Next(b.ctx)
		if err != nil {
			return err
		}
		options.Seed = r.Seed
		want, err := berth.Market(b.ctx, problem, options)
		if err != nil {
			return err
		}
		samePayment := func(a, b model.Account) bool { return math.Abs(a.Payment-b.Payment) <= 1e-6 }
		if !maps.Equal(local.Unqualified(r.Placement), want.Placement) || !maps.EqualFunc(r.Tenants, want.Tenants, samePayment) {
			return fmt.Errorf("period %d differs from the market in one process", r.Period)
		}
		options.From = want
		rows = append(rows, []string{fmt.Sprint(r.Period), fmt.Sprintf("%.2f s", r.Seconds), amount(r.Welfare), percent(*want.Cells.Share),
			fmt.Sprint(len(r.Placement)), fmt.Sprint(len(r.Moves)), amount(float64(r.Traffic.Messages)), amount(float64(r.Traffic.Bytes))})
	}
	s.textf("120 agent processes that all want the same 20 nodes, drawn as in [`any-node-20000`](#markets-in-cells), with 4 servers and " +
		"`berth bank --cells each`. Each period has a new order, and gives the placement and the payments of `berth market` with that seed " +
		"and the last plan. The first includes starting the processes.")
	s.table("Period | Time | Welfare | Share of the bound | Replicas | Moves | Messages | Bytes", rows)
	return nil
}
