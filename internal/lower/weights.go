package lower

import (
	"fmt"
	"slices"

	"github.com/berth-placement/berth/internal/pointer"
	"github.com/berth-placement/berth/model"
)

// maxAddedStreams bounds the growth of a problem. A shuffle between two split operators
// becomes a stream for each pair of their pieces.
const maxAddedStreams = 250_000

// SplitWeights takes an expanded problem, and replaces each operator whose replicas have
// unequal weights by one operator for each weight. It also returns, for each replica of the
// result in order, its place among the original's replicas; nil if nothing was split.
//
// An operator keeps its weights if its pieces would not behave as it does: if it has a value
// or a share key, or a stream that pairs replicas by their index or their nodes. So does one
// whose streams would multiply past a limit.
func SplitWeights(p *model.Problem) (split *model.Problem, origin []int32) {
	budget := maxAddedStreams
	pieces := make([][][]piece, len(p.Queries))
	for q := range p.Queries {
		if query := &p.Queries[q]; anyOperator(Weighted)(query) {
			all := piecesOf(query)
			if added := countStreams(query, all) - len(query.Streams); added <= budget && slices.ContainsFunc(all, func(p []piece) bool { return len(p) > 1 }) {
				pieces[q], budget = all, budget-added
			}
		}
	}
	if !slices.ContainsFunc(pieces, func(p [][]piece) bool { return p != nil }) {
		return p, nil
	}
	split = new(*p)
	split.Queries = slices.Clone(p.Queries)
	source := &listSource{Source: p.Source, origins: map[pointer.Pointer][]int{}}
	qualified := map[string][]string{} // the pieces of each split operator, for rules across queries
	first := 0
	for q, query := range p.Queries {
		if pieces[q] != nil {
			list := pointer.Root.Item("queries", q).Key("operators")
			split.Queries[q], source.origins[list] = splitQuery(query, pieces[q], qualified)
		}
		for i := range query.Operators {
			own := []piece{wholePiece(&query.Operators[i])}
			if pieces[q] != nil {
				own = pieces[q][i]
			}
			for _, piece := range own {
				for _, index := range piece.indices {
					origin = append(origin, int32(first+index))
				}
			}
			first += query.Operators[i].Replicas()
		}
	}
	split.Rules = renameMembers(p.Rules, qualified)
	if p.Source != nil {
		split.Source = source
	}
	return split, origin
}

// Weighted reports whether an operator's replicas have unequal weights.
func Weighted(op *model.Operator) bool {
	return op.Weights != nil && slices.Min(op.Weights) != slices.Max(op.Weights)
}

// piece is some replicas of an operator, with their part of its load and streams.
type piece struct {
	name    string
	indices []int
	part    model.Quantity
}

func wholePiece(op *model.Operator) piece {
	whole := piece{name: op.Name, part: 1}
	for index := range op.Replicas() {
		whole.indices = append(whole.indices, index)
	}
	return whole
}

// piecesOf splits each operator of a query. Those that forward streams join are split alike.
func piecesOf(query *model.Query) [][]piece {
	index := operatorIndex(query)
	unsplittable := make([]bool, len(query.Operators))
	for _, stream := range query.Streams {
		if stream.From == stream.To || !slices.Contains([]model.Partitioning{"", model.Shuffle, model.Broadcast, model.Forward}, stream.Partitioning) {
			unsplittable[index[stream.From]], unsplittable[index[stream.To]] = true, true
		}
	}
	pieces := make([][]piece, len(query.Operators))
	for _, group := range ForwardGroups(query) {
		classes := [][]int{wholePiece(&query.Operators[group[0]]).indices}
		if !slices.ContainsFunc(group, func(i int) bool {
			return unsplittable[i] || query.Operators[i].Value != nil || query.Operators[i].Share != ""
		}) {
			for _, i := range group {
				classes = refine(classes, query.Operators[i].Weights)
			}
		}
		for _, i := range group {
			pieces[i] = cut(&query.Operators[i], classes)
		}
	}
	return pieces
}

// refine splits each class of indices so that all of a class have one weight.
func refine(classes [][]int, weights []model.Quantity) (refined [][]int) {
	if weights == nil {
		return classes
	}
	for _, class := range classes {
		places := map[model.Quantity]int{}
		for _, index := range class {
			place, known := places[weights[index]]
			if !known {
				place, places[weights[index]] = len(refined), len(refined)
				refined = append(refined, nil)
			}
			refined[place] = append(refined[place], index)
		}
	}
	return refined
}

// cut returns an operator's piece for each class. A piece is named after its first replica.
func cut(op *model.Operator, classes [][]int) (pieces []piece) {
	if len(classes) == 1 {
		return []piece{wholePiece(op)}
	}
	total := model.Quantity(0)
	for _, weight := range op.Weights {
		total += weight
	}
	for _, class := range classes {
		next := piece{name: fmt.Sprintf("%s#%d", op.Name, class[0]), indices: class, part: 1 / model.Quantity(op.Replicas())}
		if op.Weights != nil {
			next.part = op.Weights[class[0]] / total
		}
		if next.part *= model.Quantity(len(class)); len(class) > 1 {
			next.name += fmt.Sprintf(" (and %d like it)", len(class)-1)
		}
		pieces = append(pieces, next)
	}
	return pieces
}

func countStreams(query *model.Query, pieces [][]piece) (count int) {
	index := operatorIndex(query)
	for _, stream := range query.Streams {
		if senders := len(pieces[index[stream.From]]); stream.Partitioning == model.Forward {
			count += senders
		} else {
			count += senders * len(pieces[index[stream.To]])
		}
	}
	return count
}

// splitQuery returns a query of pieces, and the place of the operator that each came from.
// It adds the names of the pieces to qualified.
func splitQuery(query model.Query, pieces [][]piece, qualified map[string][]string) (split model.Query, origins []int) {
	split = query
	split.Operators, split.Streams = nil, nil
	names := map[string][]string{}
	for i, whole := range query.Operators {
		for _, piece := range pieces[i] {
			op := whole
			if len(pieces[i]) > 1 {
				op.Name, op.Parallelism, op.Weights = piece.name, len(piece.indices), nil
				op.Load = make(map[string]model.Quantity, len(whole.Load))
				for resource, load := range whole.Load {
					op.Load[resource] = load * piece.part
				}
				names[whole.Name] = append(names[whole.Name], op.Name)
				qualified[query.Name+"/"+whole.Name] = append(qualified[query.Name+"/"+whole.Name], query.Name+"/"+op.Name)
			}
			split.Operators, origins = append(split.Operators, op), append(origins, i)
		}
	}
	index := operatorIndex(&query)
	for _, whole := range query.Streams {
		for i, sender := range pieces[index[whole.From]] {
			receivers := pieces[index[whole.To]]
			if whole.Partitioning == model.Forward {
				receivers = receivers[i : i+1]
			}
			for _, receiver := range receivers {
				stream := whole
				stream.From, stream.To, stream.Rate = sender.name, receiver.name, whole.Rate*sender.part
				if whole.Partitioning != model.Forward && whole.Partitioning != model.Broadcast {
					stream.Rate *= receiver.part
				}
				split.Streams = append(split.Streams, stream)
			}
		}
	}
	split.Rules = renameMembers(query.Rules, names)
	return split, origins
}

// renameMembers returns rules in which each split operator stands as its pieces.
func renameMembers(rules []model.Rule, pieces map[string][]string) []model.Rule {
	rules = slices.Clone(rules)
	for i := range rules {
		for _, members := range []*[]string{&rules[i].Apart, &rules[i].Together, &rules[i].Spread} {
			*members = replaceNames(*members, pieces)
		}
	}
	return rules
}
