package main

import (
	"cmp"
	"fmt"
	"os"
	"time"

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
	var slowest, largest float64
	for i, r := range reports {
		edit, share := "", float64(r.Traffic.Bytes)/float64(reports[0].Traffic.Bytes)
		if slowest = max(slowest, r.Seconds); i > 0 {
			edit, largest = editedQuery(problem, i).Name, max(largest, share)
		}
		rows = append(rows, []string{fmt.Sprint(r.Period), edit, fmt.Sprintf("%.2f s", r.Seconds), amount(r.Welfare),
			amount(float64(r.Traffic.Messages)), amount(float64(r.Traffic.Bytes)), percent(share)})
	}
	s.table("Period | Changed | Time | Welfare | Messages | Bytes | Of the first", rows)
	s.target("10 s a period", fmt.Sprintf("at most %.2f s", slowest), slowest <= 10)
	s.target("under 25% of the first period's bytes after one change", "at most "+percent(largest), largest < 0.25)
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
