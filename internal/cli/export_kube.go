package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/platform/kube"
)

func newExportKube() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "kube [FILE...] --plan PLAN",
		Short: "Write patches that make Kubernetes workloads prefer their planned zones",
		Long: "Write patches that make Kubernetes workloads prefer their planned zones.\n\n" + kubeFilesHelp +
			"\nThe plan is one from kube audit --best, or for the problem that import kube made of them.",
		Example: `  berth export kube --plan plan.yaml -o patches.yaml
  berth export kube saved.json --plan plan.yaml --commands`,
	}
	out, cluster := &output{cmd: cmd}, addClusterFlags(cmd)
	planPath := addPlanFlag(cmd, "plan", "the `plan` to follow")
	cmd.Flags().VarP(resultPath{&out.path}, "output", "o", "write the patches to this `file`, atomically; JSON if it ends in .json")
	cmd.Flags().BoolVar(&out.json, "json", false, "write a List in JSON")
	commands := cmd.Flags().Bool("commands", false, "write a kubectl patch command for each workload")
	cmd.MarkFlagsMutuallyExclusive("json", "commands")
	cobra.CheckErr(cmd.MarkFlagRequired("plan"))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		plan, err := loadPlan(cmd, *planPath)
		if err != nil {
			return err
		}
		snapshot, err := cluster.snapshot(args)
		if err != nil {
			return err
		}
		patches, warnings, err := kube.Export(snapshot, plan)
		if err != nil {
			return err
		}
		printWarnings(cmd, warnings)
		write := writePatchDocuments
		if *commands {
			write = writePatchCommands
		} else if out.syntax() == format.JSON {
			write = writePatchList
		}
		return out.write(func(w io.Writer) error { return write(w, patches) })
	}
	return cmd
}

func writePatchDocuments(w io.Writer, patches []kube.Patch) error {
	text := []byte("# These are patches, not whole objects. List this file under patches in a kustomization, or run\n" +
		"# kubectl apply --server-side --field-manager berth --force-conflicts -f FILE\n")
	for _, patch := range patches {
		document, err := yaml.Marshal(patch)
		if err != nil {
			return err
		}
		text = append(append(text, "---\n"...), document...)
	}
	_, err := w.Write(text)
	return err
}

func writePatchList(w io.Writer, patches []kube.Patch) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(struct {
		APIVersion string       `json:"apiVersion"`
		Kind       string       `json:"kind"`
		Items      []kube.Patch `json:"items"`
	}{"v1", "List", append([]kube.Patch{}, patches...)})
}

func writePatchCommands(w io.Writer, patches []kube.Patch) error {
	quote := func(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
	for _, patch := range patches {
		spec, err := json.Marshal(patch.Spec)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(w, "kubectl patch %s --namespace=%s --type=merge --patch=%s\n",
			quote(strings.ToLower(patch.Kind)+"/"+patch.Metadata.Name), quote(patch.Metadata.Namespace), quote(`{"spec":`+string(spec)+"}")); err != nil {
			return err
		}
	}
	return nil
}
