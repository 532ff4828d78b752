package cli

import (
	"cmp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/format/text"
	"github.com/berth-placement/berth/internal/platform/kube"
	"github.com/berth-placement/berth/internal/platform/kube/traffic"
	"github.com/berth-placement/berth/model"
)

// clusterFlags say which Kubernetes cluster to use.
type clusterFlags struct {
	cmd     *cobra.Command
	target  kube.Target
	timeout time.Duration
}

func addClusterFlags(cmd *cobra.Command) *clusterFlags {
	f, flags := &clusterFlags{cmd: cmd}, cmd.Flags()
	flags.StringVar(&f.target.Kubeconfig, "kubeconfig", "", "the kubeconfig `file` (default: $KUBECONFIG, ~/.kube/config or the pod's service account)")
	flags.StringVar(&f.target.Context, "context", "", "the `name` of a context in the kubeconfig")
	flags.DurationVar(&f.timeout, "timeout", 30*time.Second, "give up on a request after this long")
	return f
}

// connect returns a client, and the namespace of its context.
func (f *clusterFlags) connect() (*kube.Client, string, error) {
	if f.timeout <= 0 {
		return nil, "", usagef("--timeout must be positive")
	}
	config, namespace, err := f.target.Config()
	if err != nil {
		return nil, "", err
	}
	client, err := kube.NewClient(config, f.timeout)
	return client, namespace, err
}

// snapshot reads the files at paths, or the cluster if there are none.
func (f *clusterFlags) snapshot(paths []string) (*kube.Snapshot, error) {
	if len(paths) == 0 {
		client, _, err := f.connect()
		if err != nil {
			return nil, err
		}
		return client.Snapshot(f.cmd.Context())
	}
	if f.target != (kube.Target{}) {
		return nil, usagef("name either files or a cluster (--kubeconfig, --context), not both")
	}
	paths, err := format.Files(paths...)
	if err != nil {
		return nil, err
	}
	files, err := openAll(f.cmd, paths)
	if err != nil {
		return nil, err
	}
	return kube.Read(files...)
}

// kubeFlags also say what the cluster's traffic is, and what it costs.
type kubeFlags struct {
	*clusterFlags
	network, price, moveCost, table string
	prometheus                      traffic.Prometheus
	preset                          choice
	singleZone                      bool
}

func addKubeFlags(cmd *cobra.Command) *kubeFlags {
	f, flags := &kubeFlags{clusterFlags: addClusterFlags(cmd), preset: choice{allowed: traffic.Presets()}}, cmd.Flags()
	flags.StringVar(&f.prometheus.URL, "prometheus", "", "measure traffic with the Prometheus at this `URL`")
	f.preset.add(cmd, "preset", "the `source` of its metrics: "+strings.Join(traffic.Presets(), ", ")+" (default: the first that has data)")
	flags.StringVar(&f.prometheus.Query, "query", "", "in place of a preset, `PromQL` for bytes a second, by from, to, from_namespace and to_namespace")
	flags.DurationVar(&f.prometheus.Window, "window", 24*time.Hour, "a preset takes the mean over this long")
	flags.StringVar(&f.table, "traffic", "", "a `file` with the columns from, to and rate, in GB a month")
	flags.StringVar(&f.price, "price", "1", "the `cost` of a GB between any two zones, such as 0.02")
	flags.StringVar(&f.network, "network", "", "in place of --price, a problem `file` whose network joins the zones")
	flags.StringVar(&f.moveCost, "move-cost", "1", "the `cost` of moving a pod that declares none")
	flags.BoolVar(&f.singleZone, "allow-single-zone", false, "let a workload that spans zones be drawn into one")
	cmd.MarkFlagsMutuallyExclusive("prometheus", "traffic")
	cmd.MarkFlagsMutuallyExclusive("price", "network")
	cmd.MarkFlagsMutuallyExclusive("query", "preset")
	cmd.MarkFlagsMutuallyExclusive("query", "window")
	return f
}

func amountFlag(name, value string) (model.Quantity, error) {
	amount, err := model.ParseQuantity(value)
	if err != nil || amount < 0 {
		return 0, usagef("--%s takes a number of 0 or more, not %q", name, value)
	}
	return amount, nil
}

// settings reads the files that the flags name, and measures the traffic.
func (f *kubeFlags) settings() (s kube.Settings, err error) {
	s.SingleZone = f.singleZone
	move, moveErr := amountFlag("move-cost", f.moveCost)
	price, priceErr := amountFlag("price", f.price)
	if err := cmp.Or(moveErr, priceErr); err != nil {
		return s, err
	}
	s.Move, s.Network = move, kube.FlatNetwork(price)
	if f.network != "" {
		problem, err := loadNetwork(f.cmd, f.network)
		if err != nil {
			return s, err
		}
		s.Network = problem.Network
	}
	s.Traffic, err = f.traffic()
	return s, err
}

func (f *kubeFlags) traffic() ([]traffic.Flow, error) {
	changed := f.cmd.Flags().Changed
	switch {
	case changed("prometheus"):
		if f.prometheus.Window < time.Second || f.timeout <= 0 {
			return nil, usagef("--window must be 1s or more, and --timeout positive")
		}
		f.prometheus.Preset, f.prometheus.Timeout = f.preset.value, f.timeout
		flows, warnings, err := f.prometheus.Measure(f.cmd.Context())
		printWarnings(f.cmd, warnings)
		return flows, err
	case changed("preset") || changed("query") || changed("window"):
		return nil, usagef("--preset, --query and --window need --prometheus")
	case changed("traffic"):
		file, err := text.Open(f.cmd.InOrStdin(), f.table)
		if err != nil {
			return nil, err
		}
		return traffic.ReadTable(file)
	}
	return nil, nil
}

// load returns the cluster that a command's FILE arguments or flags name, and the settings.
func (f *kubeFlags) load(paths []string) (*kube.Snapshot, kube.Settings, error) {
	settings, err := f.settings()
	if err != nil {
		return nil, settings, err
	}
	snapshot, err := f.snapshot(paths)
	return snapshot, settings, err
}
