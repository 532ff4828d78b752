package overlay

import (
	"bytes"
	"testing"

	"github.com/berth-placement/berth/internal/overlay/transport"
	"github.com/berth-placement/berth/model"
)

func FuzzBatch(f *testing.F) {
	f.Add(seal(kindMarket, 7, item{2, []byte("two")}.appendTo(item{-1, []byte("one")}.appendTo(nil))))
	f.Fuzz(func(t *testing.T, data []byte) {
		e, _ := unseal(transport.Event{Data: data})
		bundle, _ := items(e.body, 3)
		for _, i := range bundle {
			again, err := items(i.appendTo(nil), 3)
			if err != nil || i.via < -1 || i.via > 2 || again[0].via != i.via || !bytes.Equal(again[0].data, i.data) {
				t.Fatalf("%v became %v, %v", i, again, err)
			}
		}
	})
}

func FuzzDeclaration(f *testing.F) {
	f.Add([]byte(`{"tenant": "a", "queries": [{"name": "a:q", "operators": [{"name": "x", "parallelism": 2}]}], "shape": {"scopes": [[0, 1]]}}`))
	cluster := &model.Problem{Nodes: []model.Node{{Name: "n", Capacity: map[string]model.Quantity{model.OperatorsResource: 1}}}}
	f.Fuzz(func(t *testing.T, data []byte) {
		if d, err := admit(t.Context(), "a", data, &terms{Cluster: cluster}); err == nil && (d.Tenant != "a" || owner(d.Queries[0].Name).Name() != "a") {
			t.Fatalf("admitted %+v", d)
		}
	})
}

func TestFitsCountsASharedOperatorOnce(t *testing.T) {
	cpu := func(amount float64, group string) replica {
		return replica{Demand: map[string]float64{"cpu": amount}, Group: group}
	}
	replicas := []replica{cpu(1, "k#0"), cpu(3, "k#0"), cpu(2, "k#0"), cpu(1, "k#1"), cpu(1, "")}
	for capacity, want := range map[[2]model.Quantity]bool{{5, 3}: true, {4.9, 3}: false, {5, 2}: false} {
		if fits(replicas, map[string]model.Quantity{"cpu": capacity[0], model.OperatorsResource: capacity[1]}) != want {
			t.Errorf("cpu and operators of %v: want %v", capacity, want)
		}
	}
}
