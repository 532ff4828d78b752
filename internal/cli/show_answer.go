package cli

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/berth-placement/berth/internal/amount"
	"github.com/berth-placement/berth/internal/explain"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

// answerRows is how many rows of each table an explanation shows unasked.
const answerRows = 10

// answerScreen draws an explanation, with its tables and lists cut short unless whole.
type answerScreen struct {
	*screen
	most int
}

func showAnswer(s *screen, answer *explain.Answer, whole bool) {
	a := answerScreen{s, answerRows}
	if whole {
		a.most = math.MaxInt
	}
	switch {
	case answer.Conflict != nil:
		a.conflict(answer.Conflict)
	case answer.Costs != nil:
		a.plan(answer)
	case answer.Loss != nil:
		a.loss(answer.Loss)
	}
	for i := range answer.Replicas {
		a.replica(&answer.Replicas[i])
	}
	tabulate(a, answer.Violations, "BROKEN LIMIT", func(v model.Violation) []string { return []string{instance.Describe(v)} })
	tabulate(a, answer.Hot, "NO PLACEMENT HELPS|HEADROOM AT MOST|WHY", func(h explain.HotReplica) []string { return []string{h.Name, number(h.Headroom), h.Why} })
	a.causes(answer.Causes)
}

// tabulate draws a row for each item, under a header whose titles are split by "|".
func tabulate[T any](a answerScreen, items []T, header string, row func(T) []string) {
	var rows [][]string
	for _, item := range items[:min(len(items), a.most)] {
		rows = append(rows, row(item))
	}
	a.table(strings.Split(header, "|"), rows)
	if len(items) > a.most {
		a.linef("... and %d more; --format table shows all", len(items)-a.most)
	}
}

func (a answerScreen) list(items []string) string {
	if len(items) > a.most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:a.most], ", "), len(items)-a.most)
	}
	return strings.Join(items, ", ")
}

func (a answerScreen) causes(causes []string) {
	tabulate(a, causes, "CAUSE", func(cause string) []string { return []string{cause} })
}

// flagOf names the requirements that come from a flag, and so have no line.
var flagOf = map[explain.RequirementKind]string{explain.MaxMoves: "--max-moves", explain.Headroom: "--headroom"}

func (a answerScreen) conflict(c *explain.Conflict) {
	if c.Minimal {
		a.linef("These requirements cannot hold together. Without any one of them, the rest can.")
		a.most = math.MaxInt
	} else {
		a.linef("These requirements cannot hold together. With more --time the list may shrink.")
	}
	tabulate(a, c.Requirements, "WHERE|REQUIREMENT", func(r explain.Requirement) []string {
		return []string{cmp.Or(model.Position{File: r.File, Line: r.Line}.String(), flagOf[r.Kind]), r.Text}
	})
}

func (a answerScreen) plan(answer *explain.Answer) {
	costs := answer.Costs
	a.linef("The plan costs %s, of which %s is hosting.", number(answer.Cost), number(costs.Hosting))
	a.table([]string{"TERM", "COST"}, termRows(costs.Breakdown))
	share := func(s explain.Share) []string { return []string{s.Name, number(s.Cost)} }
	tabulate(a, costs.Queries, "QUERY|COST", share)
	if !slices.Equal(costs.Tenants, costs.Queries) {
		tabulate(a, costs.Tenants, "TENANT|COST", share)
	}
	tabulate(a, costs.Links, "LINK|RATE|COST", func(t explain.Traffic) []string {
		name := t.From + " -> " + t.To
		if t.From == t.To && t.From != explain.PooledSites {
			name = "within " + t.From
		}
		return []string{name, number(t.Rate), number(t.Cost)}
	})
	tabulate(a, answer.Limits, "BINDING|SUBJECT|USED|LIMIT|ONE MORE UNIT SAVES", func(l explain.Limit) []string {
		row := []string{string(l.Kind), l.Subject, amount.Text(l.Actual), amount.Text(l.Limit)}
		if l.Saving != nil {
			row = append(row, fmt.Sprintf("about %.3g", *l.Saving))
		}
		return row
	})
	tabulate(a, answer.Rejections, "REJECTED|VALUE|WHY", func(r explain.Rejection) []string { return []string{r.Query, number(r.Value), r.Why} })
	tabulate(a, answer.Payments, "TENANT|VALUE|PAYMENT|REBATE|PAID FOR WHAT IT COSTS", func(p explain.Payment) []string {
		var parts []string
		if p.Hosting != 0 {
			parts = append(parts, "hosting "+number(p.Hosting))
		}
		for _, other := range p.Others {
			parts = append(parts, other.Name+" "+number(other.Cost))
		}
		return []string{p.Tenant, number(p.Value), number(p.Payment), number(p.Rebate), a.list(parts)}
	})
	if answer.Growth != nil {
		a.growth(answer.Growth)
	}
}

func (a answerScreen) growth(g *explain.Growth) {
	a.gap()
	if instance.Within(1, g.Headroom) {
		a.linef("Every rate and load can grow to %s times the stated ones.", number(g.Headroom))
	} else {
		a.linef("The plan cannot keep up: it carries %s times the stated rates.", number(g.Headroom))
	}
	tabulate(a, g.Breaks, "BREAKS FIRST|SUBJECT|USED|LIMIT|AT", func(b explain.Break) []string {
		return []string{string(b.Kind), b.Subject, amount.Text(b.Actual), amount.Text(b.Limit), number(b.Factor) + "x"}
	})
	changes := map[explain.GainKind]string{explain.MoveReplicas: "moves alone", explain.AddNode: "one more node like ", explain.AddReplica: "one more replica of "}
	tabulate(a, g.Gains, "WITH|HEADROOM|EXTRA COST|MOVES", func(gain explain.Gain) []string {
		return []string{changes[gain.Kind] + gain.Subject, number(gain.Headroom), number(gain.Extra), fmt.Sprint(gain.Moves)}
	})
}

func (a answerScreen) replica(r *explain.Replica) {
	a.gap()
	if r.Node == "" {
		a.linef("%s: %s.", r.Name, r.Why)
	} else {
		a.linef("%s is on %s: %s.", r.Name, r.Node, r.Why)
	}
	tabulate(a, r.Alternatives, "NEXT BEST|EXTRA COST|PLAN'S COST", func(alt explain.Alternative) []string {
		return []string{alt.Node, number(alt.Extra), number(alt.Cost)}
	})
	tabulate(a, r.RuledOut, "RULED OUT BECAUSE|NODES", func(e explain.Exclusion) []string { return []string{e.Reason, a.list(e.Nodes)} })
	if r.Rejection != nil {
		tabulate(a, r.Rejection.DisplacedBy, "DISPLACED BY|TENANT|WOULD LOSE|WOULD", func(rival explain.Rival) []string {
			fate := "move"
			if rival.Rejected {
				fate = "be rejected"
			}
			return []string{rival.Query, rival.Tenant, number(rival.Loss), fate}
		})
	}
}

func (a answerScreen) loss(loss *explain.Loss) {
	lost := cmp.Or(a.list(loss.Nodes), "that site")
	rent := 0.0
	for _, node := range loss.Unpaid {
		rent += node.Cost
	}
	switch {
	case !loss.Fits:
		a.linef("No plan was found that keeps everything running without %s.", lost)
	case loss.Planned:
		a.linef("The plan has a failover for the loss of %s.", lost)
	case rent > 0:
		a.linef("Without %s, everything fits only with nodes that the plan does not pay for. They cost %s.", lost, number(rent))
	default:
		a.linef("Everything still fits without %s.", lost)
	}
	a.causes(loss.Causes)
	if loss.Plan == nil {
		return
	}
	tabulate(a, loss.Unpaid, "NOT PAID FOR|FIXED COST", func(node explain.Share) []string { return []string{node.Name, number(node.Cost)} })
	tabulate(a, loss.Excused, "EXCUSED", func(replica string) []string { return []string{replica} })
	tabulate(a, moveRows(loss.Plan), "MOVED|FROM|TO|FORCED", slices.Clone)
	tabulate(a, idleRows(loss.Plan), "NOT RUNNING|AS", slices.Clone)
	a.gap()
	if before, after := number(loss.Plan.Cost-loss.Extra), number(loss.Plan.Cost); before == after {
		a.linef("The cost stays at %s.", after)
	} else {
		a.linef("The cost goes from %s to %s.", before, after)
	}
}
