package kube

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

// tariff costs flows by the zones of their ends. Traffic within a zone is free.
type tariff struct {
	zoneNames []string
	zoneIndex map[string]int
	price     [][]float64 // of a unit of rate, from one zone to another
	// counts has the number of an end's pods and places in each zone.
	counts map[*end][]int
}

func newTariff(c *cluster, flows []*flow, network *model.Network) (*tariff, error) {
	t := &tariff{zoneIndex: map[string]int{}, counts: map[*end][]int{}}
	zones := maps.Clone(c.zones)
	for _, f := range flows {
		for _, e := range []*end{f.from, f.to} {
			if _, seen := t.counts[e]; !seen {
				t.counts[e] = nil
				for _, at := range e.fixed {
					zones[at.zone] = true
				}
			}
		}
	}
	t.zoneNames = slices.Sorted(maps.Keys(zones))
	sites := &model.Problem{Network: network}
	for i, name := range t.zoneNames {
		t.zoneIndex[name] = i
		sites.Nodes = append(sites.Nodes, model.Node{Name: name})
	}
	in, err := instance.Prepare(sites, model.Options{})
	if err != nil {
		return nil, err
	}
	for from := range t.zoneNames {
		row := make([]float64, len(t.zoneNames))
		for to := range row {
			if row[to] = in.Network.Cost(int32(from), int32(to)); math.IsInf(row[to], 1) {
				return nil, &model.InputError{Cause: fmt.Sprintf("the network has no route from zone %q to %q", t.zoneNames[from], t.zoneNames[to])}
			}
		}
		t.price = append(t.price, row)
	}
	for e := range t.counts {
		t.counts[e] = make([]int, len(t.zoneNames))
		for _, zone := range e.zones() {
			t.counts[e][t.zoneIndex[zone]]++
		}
	}
	return t, nil
}

// zones returns the zone of each of an end's places, and of each of its pods that has a host.
func (e *end) zones() (zones []string) {
	for _, at := range e.fixed {
		zones = append(zones, at.zone)
	}
	for _, p := range where(e.pods, (*pod).located) {
		zones = append(zones, p.host.zone)
	}
	return zones
}

func (e *end) String() string {
	if e.workload != nil && (len(e.fixed) > 0 || len(e.pods) == len(e.workload.pods)) {
		return e.workload.String()
	}
	return e.name
}

func sum(counts []int) (total int) {
	for _, count := range counts {
		total += count
	}
	return total
}

// volume returns all that a flow carries.
func (t *tariff) volume(f *flow) float64 {
	if f.partitioning == model.Broadcast {
		return f.rate * float64(sum(t.counts[f.to]))
	}
	return f.rate
}

// bill returns what of a flow crosses zones, as its ends lie now. If routedClose is set, a
// client uses the server's pods in its own zone, and only without any there all of them.
func (t *tariff) bill(f *flow, routedClose bool) (bill Bill) {
	charge := func(from, to int, rate float64) {
		if from != to && rate > 0 {
			bill.add(Bill{Cost: rate * t.price[from][to], CrossZoneGB: rate})
		}
	}
	from, to := t.counts[f.from], t.counts[f.to]
	if f.partitioning == model.Forward {
		senders, receivers := f.from.zones(), f.to.zones()
		n := max(len(senders), len(receivers))
		for i := range n {
			charge(t.zoneIndex[senders[i%len(senders)]], t.zoneIndex[receivers[i%len(receivers)]], f.rate/float64(n))
		}
		return bill
	}
	pairs := sum(from) * sum(to)
	if f.from == f.to { // no pod sends to itself
		pairs -= sum(from)
	}
	perPair := t.volume(f) / float64(max(1, pairs))
	for i, senders := range from {
		if senders > 0 && (!routedClose || to[i] == 0) {
			for j, receivers := range to {
				charge(i, j, perPair*float64(senders*receivers))
			}
		}
	}
	return bill
}
