package mdpop

import (
	"fmt"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/model"
)

// maxTotal bounds the magnitude of all hosting costs, and of all tenants' costs,
// so that no normalised message can saturate.
const maxTotal = dcop.Limit / 8

// maxTenantTotal is each tenant's share of the maxTotal.
func (l *Layout) maxTenantTotal() dcop.Cost { return maxTotal / dcop.Cost(max(l.Tenants(), 1)) }

func magnitude(relations []dcop.Relation) (sum dcop.Cost) {
	for _, r := range relations {
		least, most := dcop.Range(r)
		sum = sum.Plus(max(-least, most))
	}
	return sum
}

// rangeOf is the most by which a finite sum of relations can vary.
func rangeOf(relations ...dcop.Relation) (sum dcop.Cost) {
	for _, r := range relations {
		least, most := dcop.Range(r)
		sum = sum.Plus(most - least)
	}
	return sum
}

// maxVariableRange is the most that each of a tenant's variables may add to a message
// between processes. All of them add up to half of dcop.Limit.
func (l *Layout) maxVariableRange(tenant Party) dcop.Cost {
	return 4 * l.maxTenantTotal() / dcop.Cost(len(l.owned[tenant]))
}

// setMaxCosts bounds the costs in each variable's UTIL message by its children's
// bounds and what it may add. So whatever the tables received hold within theirs,
// an honest party neither passes its own bound nor saturates.
func (l *Layout) setMaxCosts() {
	l.maxCost = make([]dcop.Cost, len(l.owner))
	for _, id := range l.Tree.Order {
		node := &l.Tree.Nodes[id]
		if l.IsTenant(l.owner[id]) {
			l.maxCost[id] += l.maxVariableRange(l.owner[id])
		}
		for _, i := range node.Relations {
			if i >= l.frame.FirstCharge {
				l.maxCost[id] += rangeOf(l.frame.Problem.Relations[i])
			}
		}
		if node.Parent >= 0 {
			l.maxCost[node.Parent] += l.maxCost[id]
		}
	}
}

// CheckRanges returns a *model.InputError if a tenant's messages could hold costs
// that a Codec refuses. An agent in the process of all the others needs no such limit.
func (a *Agent) CheckRanges() error {
	l := a.layout
	for _, s := range a.all {
		if most := l.maxVariableRange(a.self); rangeOf(s.relations[:s.own]...) > most {
			return &model.InputError{Cause: fmt.Sprintf(
				"the values and costs of tenant %q are too large for this market: those of one replica may span %.3g", l.Name(a.self), l.frame.Scale.Amount(most))}
		}
	}
	return nil
}
