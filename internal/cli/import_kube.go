package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/platform/kube"
	"github.com/berth-placement/berth/model"
)

func newImportKube() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "kube [FILE...]",
		Short: "Import a Kubernetes cluster and its annotated jobs",
		Long: `Import a Kubernetes cluster and its annotated jobs.

The files are saved output of kubectl get nodes,pods -A -o json or yaml. With no
file, berth reads the cluster that the kubeconfig names.`,
		Example: `  berth import kube -o cluster.yaml --current now.yaml
  kubectl get nodes,pods,pv -A -o json | berth import kube -`,
	}
	out, flags := addOutput(cmd), addKubeFlags(cmd)
	current := addCurrentFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		costs, err := flags.costs()
		if err != nil {
			return err
		}
		snapshot, err := flags.snapshot(args)
		if err != nil {
			return err
		}
		imported, err := kube.Import(snapshot, costs)
		if err != nil {
			return err
		}
		return out.imported(imported.Problem, imported.Warnings, imported.Current, *current)
	}
	return cmd
}

// kubeFlags say which cluster to use, and what its traffic costs.
type kubeFlags struct {
	cmd               *cobra.Command
	target            kube.Target
	timeout           time.Duration
	network, moveCost string
}

func addKubeFlags(cmd *cobra.Command) *kubeFlags {
	f, flags := &kubeFlags{cmd: cmd}, cmd.Flags()
	flags.StringVar(&f.target.Kubeconfig, "kubeconfig", "", "the kubeconfig `file` (default: $KUBECONFIG, ~/.kube/config or the pod's service account)")
	flags.StringVar(&f.target.Context, "context", "", "the `name` of a context in the kubeconfig")
	flags.DurationVar(&f.timeout, "timeout", 30*time.Second, "give up on a request after this long")
	flags.StringVar(&f.network, "network", "", "a problem `file` whose network joins the zones (default: cost 1 and 1ms between zones)")
	flags.StringVar(&f.moveCost, "move-cost", "1", "the `cost` of moving a pod that declares none")
	return f
}

func (f *kubeFlags) costs() (costs kube.Costs, err error) {
	if costs.Move, err = model.ParseQuantity(f.moveCost); err != nil || costs.Move < 0 {
		return costs, usagef("--move-cost takes a number of 0 or more, not %q", f.moveCost)
	}
	if f.network == "" {
		return costs, nil
	}
	problem, err := loadNetwork(f.cmd, f.network)
	if err != nil {
		return costs, err
	}
	costs.Network = problem.Network
	return costs, nil
}

// connect returns a client, and the namespace of its context.
func (f *kubeFlags) connect() (*kube.Client, string, error) {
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
func (f *kubeFlags) snapshot(paths []string) (*kube.Snapshot, error) {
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
