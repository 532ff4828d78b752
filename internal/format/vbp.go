package format

import (
	"strconv"

	"github.com/berth-placement/berth/internal/format/text"
	"github.com/berth-placement/berth/model"
)

// The limits of a problem, which a header is held to so that its fault has a line.
const (
	maxDimensions = 64
	maxItemCopies = 100_000
	maxBins       = 1_000_000
)

// VBP imports a vector bin packing problem: the number of dimensions, a bin's capacity in each,
// the number of kinds of item, and each kind's sizes and count. A bin is a node with a fixed cost
// of 1, so a plan costs the bins that it uses.
func VBP(file text.File) (*model.Problem, error) {
	tokens := file.Tokens()
	resources := numberNames(tokens.Int("the number of dimensions", 1, maxDimensions))
	bin := model.Node{Name: "bin", FixedCost: 1, Capacity: map[string]model.Quantity{}}
	for r := range resources {
		resources[r] = "size" + resources[r]
		bin.Capacity[resources[r]] = readAmount(tokens, "a capacity", false)
	}
	kinds := tokens.Int("the number of kinds of item", 1, maxCount)
	announce(tokens, kinds*(len(resources)+1))

	query, items := model.Query{Name: "main"}, 0
	for kind := 1; kind <= kinds && tokens.Err() == nil; kind++ {
		item := model.Operator{Name: strconv.Itoa(kind), Demand: map[string]model.Figure{}}
		for _, resource := range resources {
			item.Demand[resource] = model.Figure{Value: readAmount(tokens, "a size", false)}
		}
		copies := tokens.Int("an item's count", 0, maxItemCopies)
		if copies > 1 {
			item.Parallelism = copies
		}
		if copies > 0 {
			query.Operators = append(query.Operators, item)
		}
		if items += copies; items > maxBins {
			tokens.Failf("the items are past the limit of %d", maxBins)
		}
	}
	if err := tokens.End(); err != nil {
		return nil, err
	}
	if items == 0 {
		return nil, file.Errorf(0, "every item has a count of 0, so there is nothing to pack")
	}
	bin.Count = &items
	return &model.Problem{Version: model.Version, Nodes: []model.Node{bin}, Queries: []model.Query{query}}, nil
}
