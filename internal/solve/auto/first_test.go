package auto

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/berth-placement/berth/internal/generate"
	"github.com/berth-placement/berth/internal/solve"
	"github.com/berth-placement/berth/internal/testkit"
	"github.com/berth-placement/berth/model"
)

func TestAShortDeadlineGetsAFirstPlanOnCounts(t *testing.T) {
	problem, err := generate.Cluster(generate.ClusterOptions{Shape: "spread", Replicas: 300})
	if err != nil {
		t.Fatal(err)
	}
	in := testkit.Case{Problem: problem}.Instance(t)
	synctest.Test(t, func(t *testing.T) { // in which no time passes
		_, run := solve.Start(t.Context(), in, model.Options{Time: time.Millisecond})
		defer run.Stop()
		FirstPlan(t.Context(), run)
		if _, cost := run.Best(); solve.Gap(cost, run.Bound()) > 0.1 {
			t.Errorf("the cost is %v and the bound %v", cost, run.Bound())
		}
	})
}
