// Bench measures the berth binary, beside its peers, and writes the tables of
// docs/benchmarks.md. Run it from the repository's top folder:
//
//	go run ./bench [-n] [-only REGEXP] [-data DIR] [SET...]
//
// Each set has a file here and a section there. With no SET, all of them run.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
)

// set is one benchmark. run measures, and reports to its section.
type set struct {
	name, title string
	run         func(*bench, *section) error
}

// sets lists the benchmarks in the order in which they run.
var sets = []set{
	{"trees", "Trees on 100 nodes", runTrees},
	{"graphs", "Graph partitioning and mapping", runGraphs},
	{"qaplib", "Quadratic assignment", runQAPLIB},
	{"gap", "Generalised assignment", runGAP},
	{"gqap", "Generalised quadratic assignment", runGQAP},
	{"clusters", "Clusters of equal nodes", runClusters},
	{"cluster-peers", "Clusters, beside HiGHS and CP-SAT", runClusterPeers},
	{"packing", "Vector packing", runPacking},
	{"microservices", "Keeping traffic on its machine", runMicroservices},
	{"pipelines", "Many small queries with latency limits", runPipelines},
	{"scale", "Scale", runScale},
	{"repair", "Repair after a lost node", runRepair},
	{"throughput", "The greatest headroom, beside even task counts", runThroughput},
	{"throughput-peer", "The greatest headroom, beside CP-SAT", runThroughputPeer},
	{"parallelism", "Parallelism chosen with the placement, beside DS2's rule", runParallelism},
	{"survive", "Surviving the loss of a zone", runSurvive},
	{"loops", "Goals and survival at 100,000 replicas", runLoops},
	{"threads", "Two threads against one", runThreads},
	{"bounds", "Proved gaps", runBounds},
	{"exact", "Proofs of optimality", runExact},
	{"small", "Small problems, beside HiGHS", runSmall},
	{"rounding", "Rounding one tree on 100 nodes", runRounding},
	{"figure1", "Rounding against annealing, 10 to 100 nodes", runFigure1},
	{"market", "The market", runMarket},
	{"economies", "One market by each solver", runMarketSolvers},
	{"cells", "Markets in cells", runCells},
	{"table1", "Message sizes, beside those published for M-DPOP", runTable1},
	{"overlay", "The market between processes", runOverlay},
	{"turns", "Cells in turn between processes", runOverlayCells},
	{"dcop", "DPOP on WCSP and XCSP files", runDCOP},
	{"o-dpop", "O-DPOP beside DPOP", runOpenDPOP},
	{"kernel", "The dense join of DPOP", runKernel},
	{"flink", "Flink: throughput", runFlink},
	{"flink-traffic", "Flink: predicted and measured traffic", runFlinkTraffic},
	{"flink-rescale", "Flink: a rate that doubles", runFlinkRescale},
	{"flink-faults", "Flink: faults", runFlinkFaults},
	{"kubernetes", "Kubernetes", runKubernetes},
	{"kube-saving", "Kubernetes: from an audit to a saving", runKubeSaving},
	{"kube-scenarios", "Kubernetes: the controller against the stock scheduler", runKubeScenarios},
	{"kube-scale", "Kubernetes: large clusters", runKubeScale},
	{"service", "The HTTP service", runService},
	{"report", "The HTML report", runReport},
}

func main() {
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: go run ./bench [flags] [SET...]")
		flag.PrintDefaults()
		fmt.Fprintln(os.Stderr, "Sets:")
		for _, s := range sets {
			fmt.Fprintf(os.Stderr, "  %-12s %s\n", s.name, s.title)
		}
	}
	dry := flag.Bool("n", false, "print the tables, but leave "+docPath+" alone")
	only := flag.String("only", "", "run only the instances whose name matches this `regexp`; implies -n")
	data := flag.String("data", "../shared/data", "the `folder` of benchmark files")
	flag.Parse()
	if err := runSets(flag.Args(), *data, *only, !*dry && *only == ""); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func runSets(names []string, data, only string, record bool) error {
	chosen, err := chooseSets(names)
	if err != nil {
		return err
	}
	filter, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "berth-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	b := &bench{ctx: ctx, dataDir: data, scratchDir: scratch, filter: filter, record: record}
	if _, err := b.run("go", "build", "-o", b.scratch("berth"), "./cmd/berth"); err != nil {
		return err
	}

	var failures error // one set's failure does not cost the others their turn
	for _, s := range chosen {
		if err := runSet(b, s); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", s.name, err))
		}
		if ctx.Err() != nil {
			break
		}
	}
	return failures
}

func chooseSets(names []string) ([]set, error) {
	if len(names) == 0 {
		return sets, nil
	}
	var chosen []set
	for _, name := range names {
		i := slices.IndexFunc(sets, func(s set) bool { return s.name == name })
		if i < 0 {
			return nil, fmt.Errorf("unknown set %q; -h lists them", name)
		}
		chosen = append(chosen, sets[i])
	}
	return chosen, nil
}

func runSet(b *bench, s set) error {
	out := &section{}
	out.textf("## %s", s.title)
	if err := s.run(b, out); err != nil {
		return err
	}
	out.textf("Measured by `go run ./bench %s` on %s.", s.name, hardware())
	fmt.Print(out.String())
	if !b.record {
		return nil
	}
	return rewriteSection(docPath, s.name, out.String())
}
