package format

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/berth-placement/berth/internal/format/text"
	"github.com/berth-placement/berth/model"
)

const (
	maxWeight      = 1 << 40
	maxConstraints = 32
)

// METIS imports a graph in METIS's format, to be mapped onto machine. Vertices
// become operators and each edge one stream.
func METIS(file text.File, machine Machine) (*model.Problem, error) {
	if err := machine.check(); err != nil {
		return nil, err
	}
	g, err := readGraph(file)
	if err != nil {
		return nil, err
	}
	names := numberNames(len(g.lines))
	problem, query := numberedProblem(numberNames(machine.parts()), names)

	capacity := map[string]model.Quantity{}
	if g.constraints == 0 {
		capacity[model.OperatorsResource] = machine.capacity(float64(len(names)))
	}
	for c := range g.constraints {
		resource, total := "weight", 0.0
		if c > 0 {
			resource = fmt.Sprint("weight", c+1)
		}
		for v := range query.Operators {
			weight := g.weights[v*g.constraints+c]
			total += weight
			if c == 0 {
				query.Operators[v].Demand = map[string]model.Figure{}
			}
			query.Operators[v].Demand[resource] = model.Figure{Value: model.Quantity(weight)}
		}
		capacity[resource] = machine.capacity(total)
	}
	machine.build(problem, capacity)

	query.Streams = make([]model.Stream, len(g.edges))
	for i, e := range g.edges {
		query.Streams[i] = model.Stream{From: names[e.low], To: names[e.high], Rate: model.Quantity(e.weight)}
	}
	return problem, nil
}

// graph is the content of a METIS file.
type graph struct {
	constraints int       // weights per vertex
	weights     []float64 // by vertex, then constraint
	edges       []edge    // as their lower ends list them
	mirrors     []edge    // as their higher ends do
	lines       []int     // by vertex

	vertices              int // as the header says
	hasSizes, edgeWeights bool
}

type edge struct {
	low, high int32 // vertices, from 0
	weight    int
}

func compareEdges(a, b edge) int {
	return cmp.Or(int(a.low-b.low), int(a.high-b.high))
}

// readGraph goes by lines: after the header, an empty one is a vertex without
// neighbours, and one that starts with % is a comment.
func readGraph(file text.File) (*graph, error) {
	tokens := file.Tokens()
	skipComments(tokens)
	g := &graph{vertices: tokens.Int("the number of vertices", 1, maxCount)}
	header := tokens.Line()
	edges := intOnLine(tokens, "the number of edges", math.MaxInt32)
	g.readFlags(tokens)
	expected := min(edges, len(file.Data)/len("1 2 ")) // the header may be wrong
	g.edges, g.mirrors = make([]edge, 0, expected), make([]edge, 0, expected)

	for line := header + 1; len(g.lines) < g.vertices && tokens.Err() == nil; line++ {
		if !tokens.NextLine() {
			tokens.Failf("the file ends after %d of %d vertices; is it truncated?", len(g.lines), g.vertices)
		} else if tokens.PeekOnLine() != '%' {
			g.readVertex(tokens)
			g.lines = append(g.lines, line)
		}
	}
	skipComments(tokens)
	if tokens.Next() != nil {
		tokens.Failf("the header announces %d vertices, but more lines follow; an empty line counts as a vertex", g.vertices)
	}
	if err := tokens.Err(); err != nil {
		return nil, err
	}
	if err := g.checkSymmetry(file); err != nil {
		return nil, err
	}
	if len(g.edges) != edges {
		return nil, file.Errorf(header, "the header announces %d edges, but the file holds %d", edges, len(g.edges))
	}
	return g, nil
}

// skipComments moves past empty lines and comments.
func skipComments(tokens *text.Tokens) {
	for c := tokens.PeekOnLine(); (c == 0 || c == '%') && tokens.NextLine(); {
		c = tokens.PeekOnLine()
	}
}

func intOnLine(tokens *text.Tokens, what string, high int) int {
	if tokens.PeekOnLine() == 0 {
		tokens.Failf("the line ends before %s", what)
	}
	return tokens.Int(what, 0, high)
}

// readFlags reads the rest of the header: three binary digits that say whether
// the file has vertex sizes, vertex weights and edge weights, and the number of
// weights per vertex.
func (g *graph) readFlags(tokens *text.Tokens) {
	if tokens.PeekOnLine() == 0 {
		return
	}
	flags := fmt.Sprintf("%03d", tokens.Int("the format code", 0, 111))
	if strings.Trim(flags, "01") != "" {
		tokens.Failf("the format code %s must be made of 0 and 1", flags)
	}
	g.hasSizes, g.edgeWeights = flags[0] == '1', flags[2] == '1'
	if tokens.PeekOnLine() != 0 {
		g.constraints = tokens.Int("the number of vertex weights", 0, maxConstraints)
	}
	if flags[1] == '1' {
		g.constraints = max(g.constraints, 1)
	} else if g.constraints > 0 {
		tokens.Failf("the header gives a number of vertex weights, but the format code %s says there are none", flags)
	}
	if tokens.PeekOnLine() != 0 {
		tokens.Failf("the header has more than four numbers")
	}
}

func (g *graph) readVertex(tokens *text.Tokens) {
	vertex := int32(len(g.lines))
	if g.hasSizes {
		intOnLine(tokens, "the vertex's size", maxWeight) // no part of the edge cut
	}
	for range g.constraints {
		g.weights = append(g.weights, float64(intOnLine(tokens, "the vertex's weight", maxWeight)))
	}
	for tokens.PeekOnLine() != 0 {
		neighbour, weight := int32(tokens.Int("a neighbour", 1, g.vertices)-1), 1
		if g.edgeWeights {
			weight = intOnLine(tokens, "an edge's weight", maxWeight)
		}
		switch {
		case neighbour > vertex:
			g.edges = append(g.edges, edge{vertex, neighbour, weight})
		case neighbour < vertex:
			g.mirrors = append(g.mirrors, edge{neighbour, vertex, weight})
		default:
			tokens.Failf("vertex %d lists itself; an empty line counts as a vertex", vertex+1)
		}
	}
}

// checkSymmetry sorts the edges, and checks that both ends list each one once,
// with the same weight.
func (g *graph) checkSymmetry(file text.File) error {
	slices.SortFunc(g.edges, compareEdges)
	slices.SortFunc(g.mirrors, compareEdges)
	oneSided := func(from, to int32) error {
		return file.Errorf(g.lines[from], "vertex %d lists %d more often than %d lists %d", from+1, to+1, to+1, from+1)
	}
	for i := range max(len(g.edges), len(g.mirrors)) {
		if i == len(g.mirrors) || i < len(g.edges) && compareEdges(g.edges[i], g.mirrors[i]) < 0 {
			return oneSided(g.edges[i].low, g.edges[i].high)
		}
		m := g.mirrors[i]
		switch {
		case i == len(g.edges) || compareEdges(g.edges[i], m) > 0:
			return oneSided(m.high, m.low)
		case g.edges[i].weight != m.weight:
			return file.Errorf(g.lines[m.high], "the edge %d-%d has weight %d here and %d at its other end",
				m.low+1, m.high+1, m.weight, g.edges[i].weight)
		case i > 0 && compareEdges(g.mirrors[i-1], m) == 0:
			return file.Errorf(g.lines[m.low], "vertex %d lists %d twice", m.low+1, m.high+1)
		}
	}
	return nil
}
