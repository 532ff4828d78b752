package generate

import (
	"reflect"
	"testing"

	"github.com/berth-placement/berth/internal/instance"
)

func TestClustersHaveTheirSizeAndLoad(t *testing.T) {
	for _, shape := range ClusterShapes() {
		for _, replicas := range []int{1, 7, 2000} {
			options := ClusterOptions{Shape: shape, Replicas: replicas, Load: 0.9, Seed: 1}
			problem, err := Cluster(options)
			if err != nil {
				t.Fatal(err)
			}
			if again, _ := Cluster(options); !reflect.DeepEqual(problem, again) {
				t.Errorf("%+v gives two problems", options)
			}
			in, err := instance.Compile(problem)
			if err != nil {
				t.Fatalf("%+v: %v", options, err)
			}
			const largestJob = 5*48 + 2
			if in.Replicas() < replicas || in.Replicas() >= replicas+largestJob {
				t.Errorf("%+v gives %d replicas", options, in.Replicas())
			}
			demand, capacity := 0.0, 0.0
			for replica := range int32(in.Replicas()) {
				demand += in.Operator(replica).Demand[0].On(0)
			}
			for node := range in.Nodes {
				capacity += in.Capacity[node*len(in.Resources)]
			}
			if shape == "catalogue" {
				capacity /= 2 // either size could host all
			}
			if load := demand / capacity; load > options.Load+1e-9 || replicas > 1000 && load < options.Load-0.03 {
				t.Errorf("%+v gives a load of %v", options, load)
			}
		}
	}
}

func TestClusterRefusesBadOptions(t *testing.T) {
	for _, options := range []ClusterOptions{{Shape: "round", Replicas: 1}, {Shape: "keyby"}, {Shape: "tight", Replicas: 8, Load: 1.5}} {
		if _, err := Cluster(options); err == nil {
			t.Errorf("%+v is accepted", options)
		}
	}
}
