package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/internal/dcop/formats"
	"github.com/berth-placement/berth/internal/encode/factor"
	"github.com/berth-placement/berth/internal/instance"
)

func newExportWCSP() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wcsp FILE...",
		Short: "Write the problem as a weighted constraint problem for toulbar2",
		Long: `Write the problem as a weighted constraint problem for toulbar2.

The best plan costs (optimum + offset) / 1000000. The offset ends the file's
first word, and is 0 unless the problem has utilities or negative costs.`,
		Example: "  berth export wcsp cluster.yaml queries/ -o problem.wcsp",
		Args:    problemFiles,
	}
	emit, flags := addTextOutput(cmd, "wcsp"), addMoveFlags(cmd)
	addEncodingFlag(cmd, &flags.values)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		in, err := flags.compile(args)
		if err != nil {
			return err
		}
		if err := (instance.Support{Exact: factor.Support.Exact}).Refuse("a WCSP file", in); err != nil {
			return err
		}
		frame, err := factor.Encode(cmd.Context(), in, factor.Options{Encoding: flags.values.Encoding, Scale: factor.Millionths})
		if err == nil {
			err = frame.Rounding.Check(frame.Rounding.Largest)
		}
		if err != nil {
			return err
		}
		file, err := formats.NewWCSP(frame.Problem)
		if errors.Is(err, dcop.ErrOverflow) {
			return usagef("%v", err)
		} else if err != nil {
			return fmt.Errorf("%w; try --encoding counters, or export lp", err)
		}
		if file.Offset != 0 {
			cmd.PrintErrf("WCSP has no negative costs: add %d to the optimum, then divide by 1000000.\n", file.Offset)
		}
		return emit(file.Write)
	}
	return cmd
}
