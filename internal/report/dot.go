package report

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/berth-placement/berth/internal/instance"
)

// WriteDOT writes a Graphviz graph. With an assignment it draws replicas inside their
// nodes inside their sites; with nil, operators inside their queries.
func WriteDOT(w io.Writer, in *instance.Instance, at instance.Assignment) error {
	out := bufio.NewWriter(w)
	fmt.Fprintln(out, "digraph berth {\n  rankdir=LR;\n  node [shape=box, style=\"rounded,filled\", fillcolor=white];")
	if at == nil {
		writeQueries(out, in)
	} else {
		writeSites(out, in, at)
		writeFlows(out, in, at)
	}
	fmt.Fprintln(out, "}")
	return out.Flush()
}

func writeQueries(out io.Writer, in *instance.Instance) {
	for q, query := range in.Queries {
		fmt.Fprintf(out, "  subgraph cluster_query%d {\n    label=%s;\n", q, quote(query.Name))
		for op := range query.Operators.All() {
			fmt.Fprintf(out, "    op%d [label=%s];\n", op, quote(counted(in.Operators[op].Name, in.Operators[op].Replicas.Len())))
		}
		for i, spec := range in.Problem.Queries[q].Streams {
			s := in.Streams[int(query.Streams.First)+i]
			fmt.Fprintf(out, "    op%d -> op%d [label=\"%.4g\"];\n", s.From, s.To, float64(spec.Rate))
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

func writeFlows(out io.Writer, in *instance.Instance, at instance.Assignment) {
	for i := range in.Streams {
		s := &in.Streams[i]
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
			fmt.Fprintf(out, "  op%d_on%d -> op%d_on%d [label=\"%.4g\"];\n", s.From, ends[0], s.To, ends[1], rates[ends])
		}
	}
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
