package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/berth-placement/berth/internal/encode/milp"
	"github.com/berth-placement/berth/internal/lp"
)

func newExportLP() *cobra.Command { return milpExporter("lp", "CPLEX LP", (*lp.Problem).WriteLP) }

func newExportMPS() *cobra.Command { return milpExporter("mps", "free MPS", (*lp.Problem).WriteMPS) }

// milpExporter returns a command that writes the problem's exact encoding.
func milpExporter(kind, title string, write func(*lp.Problem, io.Writer) error) *cobra.Command {
	cmd := &cobra.Command{
		Use:   kind + " FILE...",
		Short: "Write the problem as a mixed-integer program in the " + title + " format",
		Long: "Write the problem as a mixed-integer program in the " + title + ` format.

Its optimum is the cost of the best plan. Comments at the top say which replica
and node each variable stands for.`,
		Example: "  berth export " + kind + " cluster.yaml queries/ -o problem." + kind,
		Args:    problemFiles,
	}
	emit, flags := addTextOutput(cmd, kind), addMoveFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		in, err := flags.compile(args)
		if err != nil {
			return err
		}
		program, err := milp.Encode(cmd.Context(), in, milp.Options{Notes: true})
		if err != nil {
			return err
		}
		return emit(func(w io.Writer) error { return write(&program.Problem, w) })
	}
	return cmd
}
