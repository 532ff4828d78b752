package flink

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// compiledEdge is an edge of the file that COMPILE PLAN writes. Its own shuffle
// type is always FORWARD: a repartitioning is a node, an exchange.
type compiledEdge struct {
	Source nodeID `json:"source"`
	Target nodeID `json:"target"`
}

// maxCompiledInputs limits the streams into one operator, which nested unions multiply.
const maxCompiledInputs = 10_000

var (
	// routingNode matches the types of node that route records and run nowhere.
	routingNode  = regexp.MustCompile(`^(stream|batch)-exec-(exchange|union)_`)
	distribution = regexp.MustCompile(`^Exchange\(distribution=\[(\w+)`)
	// shipStrategies maps an exchange's distribution to the strategy that Flink gives it.
	shipStrategies = map[string]string{"single": global, "broadcast": broadcast, "forward": forward}
)

// compiledOperators turns a compiled plan into the nodes of a job. Exchanges and
// unions become edges. A node without a parallelism gets 1.
func compiledOperators(nodes []planNode, edges []compiledEdge) ([]planNode, error) {
	if len(edges) == 0 && len(nodes) > 1 {
		return nil, errors.New("the compiled plan has no edges")
	}
	index := map[nodeID]int{}
	for i, node := range nodes {
		index[node.ID] = i
	}
	for _, e := range edges {
		for _, end := range []nodeID{e.Source, e.Target} {
			if _, ok := index[end]; !ok {
				return nil, fmt.Errorf("an edge joins %q, which is not a node of the plan", end)
			}
		}
		target := &nodes[index[e.Target]]
		target.Inputs = append(target.Inputs, planInput{ID: e.Source, Strategy: forward})
	}
	var operators []planNode
	routed := map[nodeID][]planInput{} // what each routing node passes on
	for _, node := range sortNodes(nodes) {
		var inputs []planInput
		for _, input := range node.Inputs {
			if through, ok := routed[input.ID]; ok {
				inputs = append(inputs, through...)
			} else {
				inputs = append(inputs, input)
			}
			if len(inputs) > maxCompiledInputs {
				return nil, fmt.Errorf("node %s has more than the limit of %d inputs", node.ID, maxCompiledInputs)
			}
		}
		if match := distribution.FindStringSubmatch(node.Description); match != nil {
			for i := range inputs {
				inputs[i].Strategy = cmp.Or(shipStrategies[strings.ToLower(match[1])], "HASH")
			}
		}
		if routingNode.MatchString(node.Type) {
			routed[node.ID] = inputs
			continue
		}
		node.Inputs = inputs
		node.Parallelism = cmp.Or(node.Parallelism, 1)
		if node.Description != "" {
			node.Description = fmt.Sprintf("[%s]:%s", node.ID, node.Description) // as a running job has it
		}
		operators = append(operators, node)
	}
	return operators, nil
}
