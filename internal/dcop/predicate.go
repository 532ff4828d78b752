package dcop

// Predicate is a limit that is tested, not stored.
type Predicate struct {
	scope   Scope
	penalty Cost
	holds   func(tuple []int) bool
}

// NewPredicate returns the relation that costs nothing where holds is true and
// penalty, which may be Forbidden, elsewhere. holds is called from several
// goroutines, and must not keep or change its argument.
func NewPredicate(scope Scope, penalty Cost, holds func(tuple []int) bool) *Predicate {
	return &Predicate{scope, penalty, holds}
}

// Scope returns the predicate's variables.
func (p *Predicate) Scope() Scope { return p.scope }

// At returns the cost of a tuple.
func (p *Predicate) At(tuple []int) Cost {
	if p.holds(tuple) {
		return 0
	}
	return p.penalty
}

// Fix implements Relation.
func (p *Predicate) Fix(value func(id int) int) Relation {
	free := p.scope.free(value)
	if len(free) == len(p.scope) {
		return p
	}
	fixed := p.scope.values(value)
	return NewPredicate(free, p.penalty, func(tuple []int) bool {
		return p.holds(merge(make([]int, len(fixed)), fixed, tuple))
	})
}

func (p *Predicate) span() span {
	if p.penalty == Forbidden {
		return span{hard: true}
	}
	return span{least: min(p.penalty, 0), most: max(p.penalty, 0)}
}
