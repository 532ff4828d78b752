package cli

import (
	"github.com/spf13/cobra"

	"github.com/berth-placement/berth/internal/platform/kube"
)

// kubeFilesHelp says what the commands that read a cluster take as FILE.
const kubeFilesHelp = `The files are saved output of kubectl get, or manifests, in JSON or YAML. With no
file, berth reads the cluster that the kubeconfig names.`

func newImportKube() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "kube [FILE...]",
		Short: "Import a Kubernetes cluster, its workloads and their traffic",
		Long:  "Import a Kubernetes cluster, its workloads and their traffic.\n\n" + kubeFilesHelp,
		Example: `  berth import kube --prometheus http://localhost:9090 -o cluster.yaml --current now.yaml
  berth import kube nodes.json manifests/ --traffic traffic.csv`,
	}
	out, flags := addOutput(cmd), addKubeFlags(cmd)
	current := addCurrentFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		snapshot, settings, err := flags.load(args)
		if err != nil {
			return err
		}
		imported, err := kube.Import(snapshot, settings)
		if err != nil {
			return err
		}
		return out.imported(imported.Problem, imported.Warnings, imported.Current, *current)
	}
	return cmd
}
