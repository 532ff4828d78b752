package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math"
	"strings"
	"unicode"

	"github.com/berth-placement/berth/internal/amount"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

// mostEdges is the most pairs of nodes for which a shuffle is drawn pair by pair.
const mostEdges = 256

// WriteDOT writes a Graphviz graph. With a plan it draws replicas inside their nodes inside
// their sites; without, operators inside their queries.
func WriteDOT(w io.Writer, p Page) (err error) {
	var in *instance.Instance
	var at instance.Assignment
	if p.Plan == nil {
		in, err = instance.Prepare(p.Problem, p.Options)
	} else {
		in, at, err = instance.ForPlan(p.Problem, p.Plan, p.Options)
	}
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	fmt.Fprintln(out, "digraph berth {\n  rankdir=LR;\n  node [shape=box, style=\"rounded,filled\", fillcolor=white];")
	if p.Plan == nil {
		writeQueries(out, in)
	} else {
		writeSites(out, in, at)
		writeStreams(out, in, at)
	}
	fmt.Fprintln(out, "}")
	return out.Flush()
}

func writeQueries(out io.Writer, in *instance.Instance) {
	for q, query := range in.Queries {
		fmt.Fprintf(out, "  subgraph cluster_query%d {\n    label=%s;\n", q, quote(query.Name))
		named := map[string]int32{}
		for op := range query.Operators.All() {
			spec := in.OperatorSpec(op)
			label := counted(spec.Name, spec.Replicas())
			if spec.MaxParallelism > spec.Replicas() {
				label = fmt.Sprintf("%s ×%d to %d", spec.Name, spec.Replicas(), spec.MaxParallelism)
			}
			named[spec.Name] = op
			fmt.Fprintf(out, "    op%d [label=%s];\n", op, quote(label))
		}
		for _, s := range in.Problem.Queries[q].Streams {
			fmt.Fprintf(out, "    op%d -> op%d [label=%s];\n", named[s.From], named[s.To], quote(rateText(float64(s.Rate))))
		}
		fmt.Fprintln(out, "  }")
	}
}

// writeSites gives each node one box for all its replicas of an operator.
func writeSites(out io.Writer, in *instance.Instance, at instance.Assignment) {
	const colours = 12 // in the scheme set312
	hosted, nodesOf := make([][]int32, len(in.Nodes)), make([][]int32, len(in.Network.Sites))
	for replica, node := range at {
		if node == instance.None {
			continue
		}
		if hosted[node] == nil {
			nodesOf[in.Network.SiteOf[node]] = append(nodesOf[in.Network.SiteOf[node]], node)
		}
		hosted[node] = append(hosted[node], in.OperatorOf[replica])
	}
	for site, nodes := range nodesOf {
		if nodes == nil {
			continue
		}
		fmt.Fprintf(out, "  subgraph cluster_site%d {\n    label=%s; style=filled; fillcolor=\"/set312/%d\";\n", site, quote(in.Network.Sites[site]), site%colours+1)
		for _, node := range nodes {
			fmt.Fprintf(out, "    subgraph cluster_node%d {\n      label=%s; style=rounded;\n", node, quote(in.Nodes[node].Name))
			for ops := hosted[node]; len(ops) > 0; {
				n := 1
				for n < len(ops) && ops[n] == ops[0] {
					n++
				}
				fmt.Fprintf(out, "      op%d_on%d [label=%s];\n", ops[0], node, quote(counted(in.OperatorName(ops[0]), n)))
				ops = ops[n:]
			}
			fmt.Fprintln(out, "    }")
		}
		fmt.Fprintln(out, "  }")
	}
}

// writeStreams draws a stream by its flows between nodes, unless those are too many or follow
// a rule of their own.
func writeStreams(out io.Writer, in *instance.Instance, at instance.Assignment) {
	nodesOf := func(op int32) int { return len(countByNode(at, in.Operators[op].Replicas)) }
	for i := range in.Streams {
		if s := &in.Streams[i]; s.Forward || nodesOf(s.From)*nodesOf(s.To) <= mostEdges {
			writeFlows(out, in, at, s)
		} else {
			writeJunction(out, in, at, s.From, s.To, s.Index)
		}
	}
	for _, s := range in.StreamTerms {
		writeJunction(out, in, at, s.From, s.To, s.Index)
	}
}

func writeFlows(out io.Writer, in *instance.Instance, at instance.Assignment, s *instance.Stream) {
	var order [][2]int32
	rates := map[[2]int32]float64{}
	for flow := range in.Flows(s, at) {
		ends := [2]int32{flow.From, flow.To}
		if _, seen := rates[ends]; !seen {
			order = append(order, ends)
		}
		rates[ends] += flow.Rate
	}
	for _, ends := range order {
		fmt.Fprintf(out, "  op%d_on%d -> op%d_on%d [label=%s];\n", s.From, ends[0], s.To, ends[1], quote(rateText(rates[ends])))
	}
}

// writeJunction draws a query's stream through one oval, with an edge for each node of either
// end that carries the part of that node's replicas.
func writeJunction(out io.Writer, in *instance.Instance, at instance.Assignment, from, to, index int32) {
	if !at.Runs(in.Operators[from].Replicas) || !at.Runs(in.Operators[to].Replicas) {
		return
	}
	spec := in.Problem.Queries[in.Operators[from].Query].Streams[index]
	junction, rate := fmt.Sprintf("stream%d_%d", from, index), float64(spec.Rate)
	fmt.Fprintf(out, "  %s [shape=oval, label=%s];\n", junction, quote(string(cmp.Or(spec.Partitioning, model.Shuffle))+" "+rateText(rate)))
	edges := func(op int32, format string, part func(replica int32) float64) {
		parts := map[int32]float64{}
		for replica := range in.Operators[op].Replicas.All() {
			parts[at[replica]] += part(replica)
		}
		for _, place := range countByNode(at, in.Operators[op].Replicas) {
			fmt.Fprintf(out, format, op, place[0], junction, quote(rateText(rate*parts[place[0]])))
		}
	}
	sending, received := "  op%d_on%d -> %s [label=%s];\n", in.Part
	switch spec.Partitioning {
	case model.Nearest: // what a sender sends depends on the receivers near it
		sending = "  op%d_on%d -> %s;%.0s\n"
	case model.Broadcast:
		received = func(int32) float64 { return 1 }
	}
	edges(from, sending, in.Part)
	edges(to, "  %[3]s -> op%[1]d_on%[2]d [label=%[4]s];\n", received)
}

// rateText keeps four digits, or all of the whole part.
func rateText(rate float64) string {
	if rate >= 1000 {
		return amount.Number(math.Round(rate))
	}
	return fmt.Sprintf("%.4g", rate)
}

func counted(name string, replicas int) string {
	if replicas == 1 {
		return name
	}
	return fmt.Sprintf("%s ×%d", name, replicas)
}

// Graphviz reads backslash escapes and HTML entities in a label.
var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")

// quote returns a label that shows the text as it is, with a space for each control character.
func quote(text string) string {
	return `"` + labelEscaper.Replace(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)) + `"`
}
