package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-placement/berth/internal/generate"
	"github.com/berth-placement/berth/internal/memory"
	"github.com/berth-placement/berth/model"
)

// generator returns a command that writes the problem that build makes of --seed.
func generator(use, short string, build func(seed uint64) (*model.Problem, error)) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs}
	out := addOutput(cmd)
	seed := cmd.Flags().Uint64("seed", 0, "seed the random choices with `N`")
	cmd.RunE = func(*cobra.Command, []string) error {
		problem, err := build(*seed)
		if err != nil {
			return err
		}
		return out.problem(problem)
	}
	return cmd
}

func newGenerateTrees() *cobra.Command {
	var nodes int
	cmd := generator("trees --nodes N", "Make one balanced tree of 5N operators on N fully linked nodes",
		func(seed uint64) (*model.Problem, error) { return generate.Trees(nodes, seed) })
	cmd.Flags().IntVar(&nodes, "nodes", 0, "make `N` nodes")
	cobra.CheckErr(cmd.MarkFlagRequired("nodes"))
	return cmd
}

func newGenerateEdge() *cobra.Command {
	const bytesPerOperator = 1200
	options := generate.DefaultEdge
	var plantedPath outputPath
	cmd := generator("edge --operators N", "Make sensor queries on edge, region and cloud tiers",
		func(seed uint64) (*model.Problem, error) {
			options.Seed = seed
			memory.Expect(bytesPerOperator * min(options.Operators, mostExpected/bytesPerOperator))
			problem, planted, err := generate.Edge(options)
			if err != nil {
				return nil, err
			}
			return problem, savePlan(plantedPath, planted)
		})
	cmd.Example = `  berth generate edge --operators 100000 -o large.json
  berth generate edge --queries 200 --valued 1 -o market.yaml`
	flags := cmd.Flags()
	flags.IntVar(&options.Operators, "operators", 0, "make exactly `N` replicas")
	flags.IntVar(&options.Queries, "queries", 0, "make exactly `N` queries instead")
	flags.IntVar(&options.Tenants, "tenants", 0, "deal the queries to `N` tenants (default: one each)")
	flags.Float64Var(&options.Valued, "valued", options.Valued, "the `share` of queries that have a value and may be rejected")
	flags.Float64Var(&options.Load, "load", options.Load, "the `share` of capacity needed; up to 1, every query fits")
	flags.BoolVar(&options.Bandwidth, "bandwidth", false, "limit the uplinks of edge sites too")
	flags.Var(&plantedPath, "planted", "also write the placement that the limits were cut to fit to this `file`")
	cmd.MarkFlagsOneRequired("operators", "queries")
	cmd.MarkFlagsMutuallyExclusive("operators", "queries")
	return cmd
}

func newGenerateCluster() *cobra.Command {
	var options generate.ClusterOptions
	cmd := generator("cluster --replicas N", "Make shuffles on many equal nodes in three zones",
		func(seed uint64) (*model.Problem, error) {
			options.Seed = seed
			return generate.Cluster(options)
		})
	cmd.Example = `  berth generate cluster --replicas 1000 | berth place -
  berth generate cluster --shape keyby --replicas 100000 -o wide.json`
	flags := cmd.Flags()
	flags.IntVar(&options.Replicas, "replicas", 0, "make about `N` replicas")
	flags.StringVar(&options.Shape, "shape", "rented", "the `kind` of cluster: "+strings.Join(generate.ClusterShapes(), ", "))
	flags.Float64Var(&options.Load, "load", 0, "the `share` of the nodes' capacity that is needed (default: what suits the shape)")
	cobra.CheckErr(cmd.MarkFlagRequired("replicas"))
	return cmd
}

func newGenerateCommunities() *cobra.Command {
	var tenants int
	cmd := generator("communities --tenants N", "Make a market of tenants in classes that share operators and servers",
		func(seed uint64) (*model.Problem, error) { return generate.Communities(tenants, seed) })
	cmd.Flags().IntVar(&tenants, "tenants", 0, "make `N` tenants, with one query each")
	cobra.CheckErr(cmd.MarkFlagRequired("tenants"))
	return cmd
}

func newGenerateWorkload() *cobra.Command {
	var (
		cmd         *cobra.Command
		networkPath string
		queries     int
		load        float64
		plantedPath outputPath
	)
	cmd = generator("workload --network FILE", "Make pipelines with latency limits on an imported network",
		func(seed uint64) (*model.Problem, error) {
			given, err := loadNetwork(cmd, networkPath)
			if err != nil {
				return nil, err
			}
			problem, planted, err := generate.Workload(given.Network, queries, load, seed)
			if err != nil {
				return nil, err
			}
			return problem, savePlan(plantedPath, planted)
		})
	cmd.Example = "  berth import graphml map.graphml | berth generate workload --network - --queries 200 | berth place -"
	flags := cmd.Flags()
	flags.StringVar(&networkPath, "network", "", "take the network of this problem `file`, and put a node at each site")
	flags.IntVar(&queries, "queries", 100, "make `N` queries")
	flags.Float64Var(&load, "load", generate.DefaultEdge.Load, "the `share` of the busier nodes' capacity that is needed; up to 1, every query fits")
	flags.Var(&plantedPath, "planted", "also write the placement that the limits were cut to fit to this `file`")
	cobra.CheckErr(cmd.MarkFlagRequired("network"))
	return cmd
}
