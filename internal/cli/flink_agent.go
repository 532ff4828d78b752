package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/platform/flink/agent"
	"github.com/berth-placement/berth/model"
)

// builtAgent is the result of "flink agent".
type builtAgent struct {
	Version int    `json:"version"`
	Flink   string `json:"flink"`
	Jar     string `json:"jar"`
}

func newFlinkAgent() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "agent --flink-lib DIR -o JAR",
		Short: "Build the Java agent that lets a JobManager place every subtask",
		Long: `Build the Java agent that lets a JobManager place every subtask.

It is compiled against your own Flink, 2.2 or 1.20, with the javac of Java 11 or later.
Add it to the JobManager's config.yaml, with a folder for plans, and restart the JobManager:

  env.java.opts.jobmanager: -javaagent:/opt/flink/berth-agent.jar=/opt/flink/plans

Without a plan, or if anything goes wrong, Flink schedules as it would.`,
		Example: "  berth flink agent --flink-lib /opt/flink/lib -o berth-agent.jar",
		Args:    cobra.NoArgs,
	}
	var path outputPath
	library := cmd.Flags().String("flink-lib", "", "Flink's lib `folder`, which holds its flink-dist jar")
	cmd.Flags().VarP(&path, "output", "o", "write the jar to this `file`")
	asJSON := cmd.Flags().Bool("json", false, "say what was built as JSON, on standard output")
	cobra.CheckErr(cmd.MarkFlagRequired("flink-lib"))
	cobra.CheckErr(cmd.MarkFlagRequired("output"))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if dist, _ := agent.DistJar(*library); sameFile(dist, string(path)) { // building reports any fault
			return usagef("--output would replace %s, which is an input", path)
		}
		var version string
		if err := format.WriteFile(string(path), func(w io.Writer) (err error) {
			version, err = agent.Build(cmd.Context(), *library, w)
			return err
		}); err != nil {
			return err
		}
		if *asJSON {
			return format.Write(cmd.OutOrStdout(), builtAgent{model.Version, version, string(path)}, format.JSON)
		}
		cmd.PrintErrf("Built the agent for Flink %s. Build it again when you upgrade Flink.\n", version)
		return nil
	}
	return cmd
}
