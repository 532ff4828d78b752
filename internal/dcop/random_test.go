package dcop

import (
	"math/rand/v2"
	"slices"
)

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 7)) }

func randomCost(random *rand.Rand, hardness float64) Cost {
	if random.Float64() < hardness {
		return Forbidden
	}
	return Cost(random.IntN(41) - 15)
}

// randomScope picks up to most of the variables, in any order.
func randomScope(random *rand.Rand, from Scope, most int) Scope {
	scope := slices.Clone(from)
	random.Shuffle(len(scope), func(i, j int) { scope[i], scope[j] = scope[j], scope[i] })
	return scope[:random.IntN(min(most, len(scope))+1)]
}

// randomRelation returns a relation of any kind over the scope.
func randomRelation(random *rand.Rand, scope Scope) Relation {
	hardness := []float64{0, 0.05, 0.3}[random.IntN(3)]
	if len(scope) == 0 {
		hardness /= 10
	}
	switch random.IntN(6) {
	case 0:
		var items []Item
		for _, v := range scope {
			for range 1 + random.IntN(2) {
				items = append(items, Item{v, random.IntN(v.Size), float64(random.IntN(4)), random.IntN(3)})
			}
		}
		return NewKnapsack(float64(2+random.IntN(4)), items)
	case 1:
		skip := random.IntN(5)
		return NewPredicate(scope, randomCost(random, 2*hardness), func(tuple []int) bool { return cellOf(scope, tuple)%5 != skip })
	case 2:
		listing := Listing{scope: scope, otherwise: randomCost(random, 2*hardness)}
		tuple := make([]int, len(scope))
		for range random.IntN(2*int(scope.Cells()) + 1) {
			scope.seek(tuple, random.IntN(int(scope.Cells())))
			listing.Set(tuple, randomCost(random, hardness))
		}
		return listing.sparseTable()
	}
	return Tabulate(scope, func([]int) Cost { return randomCost(random, hardness) })
}

func randomProblem(random *rand.Rand, variables int) *Problem {
	p := &Problem{}
	for range variables {
		p.AddVariable(1 + random.IntN(3) + random.IntN(2))
	}
	for range random.IntN(2*variables + 2) {
		p.Add(randomRelation(random, randomScope(random, allOf(p), 4)))
	}
	if random.IntN(5) == 0 {
		p.Top = new(Cost(random.IntN(40) - 20))
	}
	return p
}

func allOf(p *Problem) (all Scope) {
	for id := range p.Domains {
		all = append(all, p.Variable(id))
	}
	return all
}

func bruteForce(p *Problem) Cost {
	all, assignment := allOf(p), make([]int, len(p.Domains))
	best := p.Evaluate(assignment)
	for all.Next(assignment) {
		best = min(best, p.Evaluate(assignment))
	}
	return best
}
