package dcop

import (
	"cmp"
	"slices"
	"sync"
)

// Item is a load that is present when a variable takes a value.
type Item struct {
	Variable Variable
	Value    int
	// Weight is not negative.
	Weight float64
	// Group, unless 0, joins items of which only the heaviest present counts.
	Group int
}

// Knapsack forbids the tuples whose items weigh more than a capacity. It is
// never tabulated over its whole scope, and H-DPOP prunes partial tuples by it.
type Knapsack struct {
	scope    Scope
	capacity float64
	// items come group by group, the heaviest first. The order is fixed, so a
	// rounded sum is the same wherever it is taken, and grows with the tuple.
	items []placedItem
	// classes is a table in which values without items share a cell.
	classes func() *classTable
}

type placedItem struct {
	// position is the variable's in the scope, or Unset if the item is always there.
	position, value int
	weight          float64
	group           int
}

// NewKnapsack returns the limit over the variables of the items, in the order
// of their first mention. Any tolerance is part of capacity.
func NewKnapsack(capacity float64, items []Item) *Knapsack {
	var scope Scope
	placed := make([]placedItem, len(items))
	positions := map[int]int{}
	for i, item := range items {
		position, ok := positions[item.Variable.ID]
		if !ok {
			position, positions[item.Variable.ID] = len(scope), len(scope)
			scope = append(scope, item.Variable)
		}
		placed[i] = placedItem{position, item.Value, item.Weight, item.Group}
	}
	slices.SortStableFunc(placed, func(a, b placedItem) int {
		return cmp.Or(cmp.Compare(a.group, b.group), cmp.Compare(b.weight, a.weight))
	})
	return newKnapsack(scope, capacity, placed)
}

func newKnapsack(scope Scope, capacity float64, items []placedItem) *Knapsack {
	k := &Knapsack{scope: scope, capacity: capacity, items: items}
	k.classes = sync.OnceValue(k.classify)
	return k
}

// Scope returns the knapsack's variables.
func (k *Knapsack) Scope() Scope { return k.scope }

// At returns 0 or Forbidden. A variable that is Unset in tuple weighs nothing.
func (k *Knapsack) At(tuple []int) Cost {
	load, counted := 0.0, 0
	for _, item := range k.items {
		present := item.position == Unset || tuple[item.position] == item.value
		if present && (item.group == 0 || item.group != counted) {
			load, counted = load+item.weight, item.group
		}
	}
	if load > k.capacity {
		return Forbidden
	}
	return 0
}

// Fix implements Relation.
func (k *Knapsack) Fix(value func(id int) int) Relation {
	fixed := k.scope.values(value)
	var free Scope
	moved := make([]int, len(k.scope))
	for i, v := range k.scope {
		moved[i] = Unset
		if fixed[i] == Unset {
			moved[i] = len(free)
			free = append(free, v)
		}
	}
	if len(free) == len(k.scope) {
		return k
	}
	var items []placedItem
	for _, item := range k.items {
		if at := item.position; at != Unset {
			if fixed[at] != Unset && fixed[at] != item.value {
				continue
			}
			item.position = moved[at]
		}
		items = append(items, item)
	}
	return newKnapsack(free, k.capacity, items)
}

func (k *Knapsack) span() span { return span{hard: true} }

// classTable holds a tuple's cost at the sum of offsets[i][tuple[i]].
type classTable struct {
	costs   []Cost
	offsets [][]int
}

// maxClassCells bounds the table that a knapsack keeps.
const maxClassCells = 1 << 16

// classify returns the knapsack's classTable, or nil if that is too large.
func (k *Knapsack) classify() *classTable {
	members := make([][]int, len(k.scope)) // one value of each class
	for _, item := range k.items {
		if at := item.position; at != Unset && !slices.Contains(members[at], item.value) {
			members[at] = append(members[at], item.value)
		}
	}
	classes := make(Scope, len(k.scope))
	for i, v := range k.scope {
		if len(members[i]) < v.Size {
			members[i] = slices.Insert(members[i], 0, Unset)
		}
		classes[i] = Variable{v.ID, len(members[i])}
	}
	if classes.Cells() > maxClassCells {
		return nil
	}
	c := &classTable{offsets: make([][]int, len(k.scope))}
	for i, stride := len(classes)-1, 1; i >= 0; i-- {
		c.offsets[i] = make([]int, k.scope[i].Size)
		for class, value := range members[i] {
			if value != Unset {
				c.offsets[i][value] = class * stride
			}
		}
		stride *= classes[i].Size
	}
	values := make([]int, len(k.scope))
	c.costs = Tabulate(classes, func(tuple []int) Cost {
		for i, class := range tuple {
			values[i] = members[i][class]
		}
		return k.At(values)
	}).costs
	return c
}
