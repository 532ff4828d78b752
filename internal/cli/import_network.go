package cli

import (
	"github.com/spf13/cobra"

	"github.com/berth-placement/berth/internal/format/text"
	"github.com/berth-placement/berth/internal/format/topology"
	"github.com/berth-placement/berth/model"
)

// networkImporter completes a command that writes the network that read returns.
func networkImporter(cmd *cobra.Command, read func(files []text.File) (*topology.Import, error)) *cobra.Command {
	out := addOutput(cmd)
	withNodes := cmd.Flags().Bool("nodes", false, "also put a node without limits at each site")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		files, err := openAll(cmd, args)
		if err != nil {
			return err
		}
		imported, err := read(files)
		if err != nil {
			return err
		}
		printWarnings(cmd, imported.Warnings)
		problem := &model.Problem{Network: imported.Network}
		if *withNodes {
			for _, site := range imported.Network.Sites {
				problem.Nodes = append(problem.Nodes, model.Node{Name: site})
			}
		}
		return out.problem(problem)
	}
	return cmd
}

// latencyFlag has --latency set a target.
func latencyFlag(cmd *cobra.Command, target **model.Millis, usage string) {
	cmd.Flags().Func("latency", usage, func(value string) error {
		latency, err := model.ParseMillis(value)
		*target = &latency
		return err
	})
}

func newImportMatrix() *cobra.Command {
	var (
		options topology.MatrixOptions
		prices  []string
		cost    model.Quantity
		decimal = choice{allowed: []string{"point", "comma"}}
		repeats = choice{allowed: []string{"min", "mean", "max"}}
	)
	cmd := &cobra.Command{
		Use:   "matrix FILE...",
		Short: "Import a network from tables of latencies or prices, square or long",
		Example: `  berth import matrix pings.csv --round-trip --cost 0.02 -o network.yaml
  berth import matrix pings.csv --value avg_rtt --where tier=premium --prices egress.csv`,
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&prices, "prices", nil, "read this `file` as a table of prices; may be repeated")
	flags.BoolVar(&options.RoundTrip, "round-trip", false, "latencies are round trips, to be halved (default: if the heading says rtt or ping)")
	flags.BoolVar(&options.OneWay, "one-way", false, "latencies are one way")
	flags.StringArrayVar(&options.From, "from", nil, "the `column` of senders in a long table; repeat it if tables differ")
	flags.StringArrayVar(&options.To, "to", nil, "the `column` of receivers; likewise")
	flags.StringArrayVar(&options.Value, "value", nil, "the `column` of latencies or prices; likewise")
	flags.StringArrayVar(&options.Where, "where", nil, "keep only the rows with `COLUMN=VALUE`; may be repeated")
	flags.StringArrayVar(&options.StripPrefixes, "strip-prefix", nil, "take this `text` off the start of names; may be repeated")
	flags.StringVar(&options.Unit, "unit", "", "the `unit` of bare latencies: ns, us, ms or s (default: the heading's, or ms)")
	flags.BoolVar(&options.Symmetric, "symmetric", false, "let an entry stand for its missing reverse")
	flags.Float64Var((*float64)(&cost), "cost", 0, "the `cost` of links that the tables do not price")
	latencyFlag(cmd, &options.Latency, "the one-way `latency` of links that the tables do not time")
	repeats.add(cmd, "repeats", "the `rule` for entries of one pair that differ: min, mean or max (default: they must agree)")
	decimal.add(cmd, "decimal", "the decimal `mark`: point or comma (default: as the table shows)")
	cmd.MarkFlagsMutuallyExclusive("round-trip", "one-way")
	return networkImporter(cmd, func(files []text.File) (*topology.Import, error) {
		if len(files)+len(prices) == 0 {
			return nil, usagef("name a table, or - for standard input")
		}
		priceFiles, err := openAll(cmd, prices)
		if err != nil {
			return nil, err
		}
		if flags.Changed("cost") {
			options.Cost = &cost
		}
		options.Repeats, options.Decimal = repeats.value, map[string]string{"point": ".", "comma": ","}[decimal.value]
		return topology.Matrix(files, priceFiles, options)
	})
}

func newImportGraphML() *cobra.Command {
	var options topology.GraphOptions
	cmd := &cobra.Command{Use: "graphml FILE", Short: "Import a network from a map, with latencies from its edges or its coordinates", Args: cobra.ExactArgs(1)}
	flags := cmd.Flags()
	flags.Float64Var((*float64)(&options.Cost), "cost", 1, "the `cost` of crossing one link")
	flags.Float64Var(&options.Stretch, "stretch", 1, "the `factor` by which cables are longer than great circles")
	flags.StringVar(&options.Delay, "delay", "", "the edges' `attribute` of latency, or none (default: the one whose name has delay, latency or rtt)")
	flags.BoolVar(&options.Bandwidth, "bandwidth", false, "limit links to their LinkSpeedRaw, in Mbit/s")
	latencyFlag(cmd, &options.Latency, "keep the nodes without coordinates, with this `latency` on their edges")
	return networkImporter(cmd, func(files []text.File) (*topology.Import, error) { return topology.GraphML(files[0], options) })
}
