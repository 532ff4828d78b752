package cli

import (
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/format/text"
	"github.com/berth-placement/berth/model"
)

// importer returns a command that turns one file into a problem.
func importer(kind, short string, read func(text.File) (*model.Problem, error)) *cobra.Command {
	cmd := &cobra.Command{Use: kind + " FILE", Short: short, Args: cobra.ExactArgs(1)}
	out := addOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		expectInput(args)
		file, err := text.Open(cmd.InOrStdin(), args[0])
		if err != nil {
			return err
		}
		problem, err := read(file)
		if err != nil {
			return err
		}
		return out.problem(problem)
	}
	return cmd
}

func newImportQAPLIB() *cobra.Command {
	return importer("qaplib", "Import a quadratic assignment problem from QAPLIB", format.QAPLIB)
}

func newImportGQAP() *cobra.Command {
	return importer("gqap", "Import a generalised quadratic assignment problem", format.GQAP)
}

func newImportVBP() *cobra.Command {
	return importer("vbp", "Import a vector bin packing problem", format.VBP)
}

func newImportGAP() *cobra.Command {
	var instance int
	cmd := importer("gap", "Import a generalised assignment problem from OR-Library",
		func(file text.File) (*model.Problem, error) { return format.GAP(file, instance) })
	cmd.Flags().IntVar(&instance, "instance", 0, "take instance `N`, from 1, of a file that holds several")
	return cmd
}

func newImportMETIS() *cobra.Command {
	var (
		machine              format.Machine
		parts                int
		hierarchy, distances string
	)
	cmd := importer("metis", "Import a graph to partition, or to map onto a hierarchy",
		func(file text.File) (problem *model.Problem, err error) {
			machine.Hierarchy, machine.Distances = []int{parts}, []float64{1}
			if hierarchy == "" {
				return format.METIS(file, machine)
			}
			if machine.Hierarchy, err = levels("--hierarchy", hierarchy, strconv.Atoi); err != nil {
				return nil, err
			}
			parseFloat := func(s string) (float64, error) { return strconv.ParseFloat(s, 64) }
			if machine.Distances, err = levels("--distances", distances, parseFloat); err != nil {
				return nil, err
			}
			return format.METIS(file, machine)
		})
	cmd.Example = `  berth import metis mesh.graph --parts 64
  berth import metis mesh.graph --hierarchy 4:8:2 --distances 1:10:100`
	flags := cmd.Flags()
	flags.IntVar(&parts, "parts", 0, "split the graph into `K` parts")
	flags.StringVar(&hierarchy, "hierarchy", "", "the `sizes` of groups, lowest level first, such as 4:8:2")
	flags.StringVar(&distances, "distances", "", "the `costs` between nodes that meet at each level, such as 1:10:100")
	flags.Float64Var(&machine.Imbalance, "imbalance", 0.03, "the `share` by which a part may exceed an even load")
	cmd.MarkFlagsOneRequired("parts", "hierarchy")
	cmd.MarkFlagsMutuallyExclusive("parts", "hierarchy")
	cmd.MarkFlagsRequiredTogether("hierarchy", "distances")
	return cmd
}

// levels parses numbers joined by colons.
func levels[T int | float64](flag, value string, parse func(string) (T, error)) ([]T, error) {
	var numbers []T
	for part := range strings.SplitSeq(value, ":") {
		n, err := parse(part)
		if err != nil {
			return nil, usagef("%s takes numbers joined by colons, such as 4:8:2, not %q", flag, value)
		}
		numbers = append(numbers, n)
	}
	return numbers, nil
}
