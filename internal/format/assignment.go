package format

import (
	"strconv"

	"github.com/berth-placement/berth/internal/format/text"
	"github.com/berth-placement/berth/model"
)

// maxCount limits a count in a benchmark file's header. The product of two
// cannot overflow.
const maxCount = 100_000_000

// importedResource is what GAP and GQAP tasks consume.
const importedResource = "load"

// QAPLIB imports a quadratic assignment problem: a size, the traffic between
// operators, and the distances between nodes, each of which holds one operator.
func QAPLIB(file text.File) (*model.Problem, error) {
	tokens := file.Tokens()
	n := tokens.Int("the size", 1, maxCount)
	if tokens.RemainingOnLine() == 1 {
		tokens.Float("the header's second number") // some files give the optimum here
	}
	announce(tokens, 2*n*n)
	traffic := readMatrix(tokens, "a flow", n, n, false)
	distance := readMatrix(tokens, "a distance", n, n, false)
	if err := tokens.End(); err != nil {
		return nil, err
	}

	names := numberNames(n)
	problem, query := numberedProblem(names, names)
	for i := range n {
		problem.Nodes[i].Capacity = map[string]model.Quantity{model.OperatorsResource: 1}
		// An operator's flow to itself meets its node's distance to itself.
		query.Operators[i].Cost = figureOver(names, func(node int) model.Quantity {
			return traffic[i][i] * distance[node][node]
		})
	}
	problem.Network = matrixNetwork(names, distance)
	query.Streams = matrixStreams(names, traffic, 1)
	return problem, nil
}

// GQAP imports a generalised quadratic assignment problem in the format of
// Cordeau, Gaudioso, Laporte and Moccia.
func GQAP(file text.File) (*model.Problem, error) {
	tokens := file.Tokens()
	tasks := tokens.Int("the number of tasks", 1, maxCount)
	nodes := tokens.Int("the number of nodes", 1, maxCount)
	multiplier := readAmount(tokens, "the traffic multiplier", false)
	announce(tokens, tasks*tasks+nodes*nodes+tasks*nodes+tasks+nodes)
	traffic := readMatrix(tokens, "a flow", tasks, tasks, false)
	distance := readMatrix(tokens, "a distance", nodes, nodes, false)
	cost := readMatrix(tokens, "a cost", tasks, nodes, true)
	demand := readMatrix(tokens, "a demand", 1, tasks, false)
	capacity := readMatrix(tokens, "a capacity", 1, nodes, false)
	if err := tokens.End(); err != nil {
		return nil, err
	}

	nodeNames, taskNames := numberNames(nodes), numberNames(tasks)
	problem, query := numberedProblem(nodeNames, taskNames)
	for node := range nodes {
		if distance[node][node] != 0 {
			return nil, file.Errorf(0, "node %d has a distance to itself, but traffic within a node is free", node+1)
		}
		problem.Nodes[node].Capacity = map[string]model.Quantity{importedResource: capacity[0][node]}
	}
	for task := range tasks {
		operator := &query.Operators[task]
		operator.Cost = figureOver(nodeNames, func(node int) model.Quantity { return cost[task][node] })
		operator.Demand = map[string]model.Figure{importedResource: {Value: demand[0][task]}}
	}
	problem.Network = matrixNetwork(nodeNames, distance)
	query.Streams = matrixStreams(taskNames, traffic, multiplier)
	return problem, nil
}

// GAP imports a generalised assignment problem in OR-Library's format, as one
// of least cost. instance, from 1, chooses among several that a file holds
// behind their count; it may be 0 if there is only one.
func GAP(file text.File, instance int) (*model.Problem, error) {
	tokens, count := file.Tokens(), 1
	if isGAPCollection(*tokens) {
		count = tokens.Int("the number of instances", 1, maxCount)
	}
	if tokens.Err() == nil && (instance < 0 || instance > count || instance == 0 && count > 1) {
		return nil, file.Errorf(0, "the file holds %d instance(s); choose one from 1 to %d with --instance", count, count)
	}
	var problem *model.Problem
	for i := 1; i <= count && tokens.Err() == nil; i++ {
		nodes := tokens.Int("the number of nodes", 1, maxCount)
		tasks := tokens.Int("the number of tasks", 1, maxCount)
		cost := readMatrix(tokens, "a cost", nodes, tasks, true)
		demand := readMatrix(tokens, "a demand", nodes, tasks, false)
		capacity := readMatrix(tokens, "a capacity", 1, nodes, false)
		if i == max(instance, 1) && tokens.Err() == nil {
			problem = gapProblem(cost, demand, capacity[0])
		}
	}
	if err := tokens.End(); err != nil {
		return nil, err
	}
	return problem, nil
}

// isGAPCollection reports whether a file starts with a count of instances. The
// number of tokens decides; if it fits neither form, so that the file will be
// refused, the first line says which form the message should assume.
func isGAPCollection(tokens text.Tokens) bool {
	fits := func(ahead text.Tokens, count int) bool {
		for ; count > 0 && ahead.Err() == nil; count-- {
			nodes, tasks := ahead.Int("", 1, maxCount), ahead.Int("", 1, maxCount)
			for i := 0; i < (2*tasks+1)*nodes && ahead.Err() == nil; i++ {
				ahead.Word("")
			}
		}
		return ahead.End() == nil
	}
	if fits(tokens, 1) {
		return false
	}
	count := tokens.Int("", 1, maxCount)
	return tokens.Err() == nil && (tokens.RemainingOnLine() == 0 || fits(tokens, count))
}

func gapProblem(cost, demand [][]model.Quantity, capacity []model.Quantity) *model.Problem {
	names := numberNames(len(capacity))
	problem, query := numberedProblem(names, numberNames(len(cost[0])))
	for node, limit := range capacity {
		problem.Nodes[node].Capacity = map[string]model.Quantity{importedResource: limit}
	}
	for task := range query.Operators {
		operator := &query.Operators[task]
		operator.Cost = figureOver(names, func(node int) model.Quantity { return cost[node][task] })
		operator.Demand = map[string]model.Figure{
			importedResource: figureOver(names, func(node int) model.Quantity { return demand[node][task] }),
		}
	}
	return problem
}

// announce fails unless the file holds as many more numbers as its header says.
func announce(tokens *text.Tokens, want int) {
	if got := tokens.Remaining(); got < want {
		tokens.Failf("the header announces %d numbers, but the file ends after %d; is it truncated?", want, got)
	}
}

func readAmount(tokens *text.Tokens, what string, signed bool) model.Quantity {
	value := tokens.Float(what)
	if value < 0 && !signed {
		tokens.Failf("%s must not be negative, but is %v", what, value)
	}
	return model.Quantity(value)
}

// readMatrix stops at the first fault, so a false header allocates nothing.
func readMatrix(tokens *text.Tokens, what string, rows, columns int, signed bool) [][]model.Quantity {
	var matrix [][]model.Quantity
	for len(matrix) < rows && tokens.Err() == nil {
		var row []model.Quantity
		for len(row) < columns && tokens.Err() == nil {
			row = append(row, readAmount(tokens, what, signed))
		}
		matrix = append(matrix, row)
	}
	return matrix
}

// numberNames returns "1" to "n".
func numberNames(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = strconv.Itoa(i + 1)
	}
	return names
}

// numberedProblem returns a problem of bare nodes and operators, and its one
// query.
func numberedProblem(nodes, operators []string) (*model.Problem, *model.Query) {
	problem := &model.Problem{
		Version: model.Version,
		Nodes:   make([]model.Node, len(nodes)),
		Queries: []model.Query{{Name: "main", Operators: make([]model.Operator, len(operators))}},
	}
	for i, name := range nodes {
		problem.Nodes[i].Name = name
	}
	for i, name := range operators {
		problem.Queries[0].Operators[i].Name = name
	}
	return problem, &problem.Queries[0]
}

// figureOver tabulates on over the nodes, or gives one number if all are equal.
func figureOver(nodes []string, on func(node int) model.Quantity) model.Figure {
	uniform := true
	for node := range nodes {
		uniform = uniform && on(node) == on(0)
	}
	if uniform {
		return model.Figure{Value: on(0)}
	}
	byNode := make(map[string]model.Quantity, len(nodes))
	for node, name := range nodes {
		byNode[name] = on(node)
	}
	return model.Figure{ByNode: byNode}
}

// matrixNetwork links every pair of nodes, so that no traffic takes a cheaper
// route than the matrix gives.
func matrixNetwork(names []string, distance [][]model.Quantity) *model.Network {
	network := &model.Network{}
	for a := range names {
		for b := a + 1; b < len(names); b++ {
			there, back := &distance[a][b], &distance[b][a]
			if *there == *back {
				network.Links = append(network.Links, model.Link{Between: []string{names[a], names[b]}, Cost: there})
				continue
			}
			network.Links = append(network.Links,
				model.Link{From: names[a], To: names[b], Cost: there},
				model.Link{From: names[b], To: names[a], Cost: back})
		}
	}
	return network
}

// matrixStreams gives a stream to each ordered pair with traffic.
func matrixStreams(names []string, traffic [][]model.Quantity, multiplier model.Quantity) []model.Stream {
	var streams []model.Stream
	for from, row := range traffic {
		for to, rate := range row {
			if from != to && rate != 0 {
				streams = append(streams, model.Stream{From: names[from], To: names[to], Rate: rate * multiplier})
			}
		}
	}
	return streams
}
