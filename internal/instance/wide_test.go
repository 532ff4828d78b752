package instance_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/berth-placement/berth/internal/testkit"
)

// Wide shuffles are costed and timed by clique, which must equal doing so by pair.
func TestWideShufflesEqualTheirPairs(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for trial := range 300 {
		nodes, sites := 1+random.IntN(1+trial%60), 1+random.IntN(5)
		text := "nodes:\n"
		for i := range nodes {
			site := random.IntN(sites)
			if random.IntN(3) < trial%4 {
				site = sites + i // a site of its own
			}
			text += fmt.Sprintf("- {name: n%d, site: s%d}\n", i, site)
		}
		in, err := compile(t, text+fmt.Sprintf(`
network:
  within_site: {cost: 2, latency: %d}
  default: {cost: 5, latency: 7}
queries:
- name: q
  max_latency: 1000
  operators: [{name: a}, {name: b, parallelism: 40}, {name: c, parallelism: 16}]
  streams: [{from: a, to: b, rate: 3}, {from: b, to: c, rate: 64}]`, random.IntN(20)))
		if err != nil {
			t.Fatal(err)
		}
		a := in.Empty()
		for replica := range a {
			a[replica] = random.Int32N(int32(nodes))
		}
		traffic, finish := 0.0, make([]float64, len(a))
		for i := range in.Streams {
			for from, to := range in.Pairs(&in.Streams[i]) {
				traffic += in.Streams[i].Rate * in.Network.Cost(a[from], a[to])
				finish[to] = max(finish[to], finish[from]+in.Network.Latency(a[from], a[to]))
			}
		}
		timer := in.NewTimer()
		timer.Latency(&in.Queries[0], a)
		if got := in.Evaluate(a).Breakdown.Traffic; !testkit.Close(got, traffic) || !slices.Equal(timer.Finish, finish) {
			t.Fatalf("trial %d: traffic %v, want %v; finish %v, want %v", trial, got, traffic, timer.Finish, finish)
		}
	}
}
