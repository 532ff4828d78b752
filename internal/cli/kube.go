package cli

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-placement/berth/internal/platform/kube"
	"github.com/berth-placement/berth/internal/platform/kube/traffic"
)

func newKube() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "kube",
		Short: "Run the controller that places gated pods on Kubernetes, or audit a cluster",
		Long: `Run the controller that places gated pods on Kubernetes.

berth plans the pods that carry the scheduling gate ` + kube.Gate + `, by the
traffic that they declare or that is measured. It steers each with node affinity
and lifts the gate; the cluster's own scheduler binds the pod.

To see what placement would save, with no controller, run berth kube audit.`,
		Example: `  berth kube --kubeconfig cluster.yaml
  berth kube --rebalance --max-moves 3`,
		Args: cobra.NoArgs,
	}
	cmd.AddCommand(newKubeAudit())
	var (
		c         kube.Controller
		rebalance bool
		interval  time.Duration
	)
	cluster, flags := addKubeFlags(cmd), cmd.Flags()
	flags.DurationVar(&c.Deadline, "deadline", 2*time.Minute, "let the pods of a new job wait this long at most for the rest of it")
	flags.DurationVar(&c.Settle, "settle", 200*time.Millisecond, "plan once no gated pod has arrived for this long")
	flags.DurationVar(&c.Time, "time", time.Second, "end a solve after this long at most")
	flags.BoolVar(&c.ExactNode, "exact-node", false, "require the planned node (default: require its zone, and prefer the node)")
	flags.BoolVar(&c.FillZones, "fill-zones", false, "let a plan fill a zone (default: keep room in each for later pods)")
	flags.StringVar(&c.Namespace, "lease-namespace", "", "the `namespace` of the leader's Lease (default: the context's, or the pod's own)")
	flags.DurationVar(&c.Term, "lease-duration", 15*time.Second, "take over from a leader that is silent for this long")
	flags.BoolVar(&rebalance, "rebalance", false, "evict running pods when the saving repays the moves")
	flags.DurationVar(&interval, "rebalance-interval", 5*time.Minute, "the time between rounds of evictions")
	flags.IntVar(&c.MaxMoves, "max-moves", 5, "evict at most `N` pods in a round")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		switch {
		case c.Deadline < time.Second || c.Term < time.Second:
			return usagef("--deadline and --lease-duration must be 1s or more")
		case c.Time <= 0 || interval <= 0:
			return usagef("--time and --rebalance-interval must be positive")
		case c.Settle < 0 || c.MaxMoves < 0:
			return usagef("--settle and --max-moves must not be negative")
		case !rebalance && (flags.Changed("max-moves") || flags.Changed("rebalance-interval")):
			return usagef("--max-moves and --rebalance-interval need --rebalance")
		case rebalance:
			c.Rebalance = interval
		}
		if c.Settings, err = cluster.settings(); err != nil {
			return err
		}
		if cluster.prometheus.URL != "" {
			c.Measure = func(ctx context.Context) ([]traffic.Flow, error) {
				flows, _, err := cluster.prometheus.Measure(ctx)
				return flows, err
			}
		}
		client, namespace, err := cluster.connect()
		if err != nil {
			return err
		}
		c.Client, c.Namespace, c.Log = client, cmp.Or(c.Namespace, namespace), slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
		ctx, stop := interruptible(cmd)
		defer stop()
		return c.Run(ctx)
	}
	return cmd
}
