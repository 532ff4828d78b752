package kube_test

import (
	"bytes"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/berth-placement/berth/internal/platform/kube"
	"github.com/berth-placement/berth/internal/platform/kube/kubetest"
	"github.com/berth-placement/berth/internal/platform/kube/traffic"
	"github.com/berth-placement/berth/internal/testenv"
)

// scenarios is a short version of the benchmark kube-scenarios. It is not timed, but a pod
// that waited for its deadline would wait for an hour. It compares only what does not
// depend on how the scheduler breaks ties.
func (l live) scenarios() {
	stop, err := l.StartControllers()
	must(l, err)
	defer stop()
	l.control(func(c *kube.Controller) { c.Deadline = time.Hour })
	left := map[bool]int{true: 3, false: 3} // by Forced
	for seed := uint64(1); left[true]+left[false] > 0; seed++ {
		scenario := kubetest.NewScenario(seed)
		if left[scenario.Forced()] == 0 {
			continue
		}
		left[scenario.Forced()]--
		var stock *kubetest.Play
		if scenario.Forced() {
			stock, err = scenario.Play(l.Context(), l.Cluster, "stock", false, nil)
			must(l, err)
		}
		planned, err := scenario.Play(l.Context(), l.Cluster, "berth", true, stock)
		must(l, err)
		if len(planned.Broken) > 0 {
			l.Errorf("seed %d: %q", seed, planned.Broken)
		}
		if stock != nil && len(planned.Against(stock).Unbound) > 0 {
			l.Errorf("seed %d: %q", seed, planned.Against(stock).Unbound)
		}
	}
}

// saving audits Online Boutique through each preset, and applies the patches of the last.
func (l live) saving() {
	manifests := testenv.Data(l, "boutique/kubernetes-manifests.yaml")
	l.kubectl("delete", "nodes", "--all")
	stop, err := l.StartControllers()
	must(l, err)
	defer stop()
	shop, err := l.OpenShop(l.Context(), "shop", manifests, 4)
	if shop != nil {
		defer func() { must(l, shop.Close(l.Context())) }()
	}
	must(l, err)
	config, _, err := kube.Target{Kubeconfig: l.Admin}.Config()
	must(l, err)
	client, err := kube.NewClient(config, time.Minute)
	must(l, err)
	snapshot, err := client.Snapshot(l.Context())
	must(l, err)
	agree := func(what string, predicted float64) {
		if actual := shop.CrossZoneGB(); math.Abs(predicted-actual) > 0.1*actual {
			l.Errorf("%s: the audit has %v GB, but %v cross zones", what, predicted, actual)
		}
	}
	var audit *kube.Audit
	var settings kube.Settings
	for _, preset := range traffic.Presets() {
		settings.Traffic, _, err = traffic.Prometheus{URL: shop.Prometheus, Preset: preset, Window: 24 * time.Hour, Timeout: time.Minute}.Measure(l.Context())
		must(l, err)
		audit, err = kube.NewAudit(l.Context(), snapshot, settings)
		must(l, err)
		agree(preset, audit.Now.CrossZoneGB)
	}
	if audit.Best.Cost > 0.85*audit.Now.Cost {
		l.Fatalf("the audit saves little: %+v", audit)
	}
	imported, err := kube.Import(snapshot, settings)
	must(l, err)
	patches, _, err := kube.Export(snapshot, audit.Plan(imported))
	must(l, err)
	var documents bytes.Buffer
	for _, patch := range patches {
		must(l, json.NewEncoder(&documents).Encode(patch))
	}
	path := filepath.Join(l.TempDir(), "patches.json")
	must(l, os.WriteFile(path, documents.Bytes(), 0o600))
	l.kubectl("apply", "--server-side", "--field-manager", "berth", "--force-conflicts", "-f", path)
	must(l, shop.AwaitRollouts(l.Context()))
	agree("after the patches", audit.Best.CrossZoneGB)
}
