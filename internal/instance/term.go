package instance

// Term is a cost, with any traffic behind it, that the tables of an Instance do not hold. It
// depends on the nodes of some operators of one query. The evaluator and package state
// handle every term alike, so a new one needs no change in any method. A term's cost is
// never negative, and it is 0 while none of its operators runs.
//
// Solvers see a lowered problem, with loads and prices rewritten for headroom, and with fewer
// of a count's empty nodes. A term that reads those, or names nodes, needs a case in package lower.
type Term interface {
	// Feature is the one feature, among Terms, that the term stands for.
	Feature() Features
	Operators() []int32
	// Evaluate reports all that the term adds to an assignment.
	Evaluate(a Assignment, to Effects)
	// NewTracker returns a tracker for an assignment in which nothing runs.
	NewTracker() Tracker
}

// Tracker follows a term's effects while replicas start and stop.
type Tracker interface {
	// Account reports the change as a replica starts (sign 1) or stops (sign -1) on a node.
	// In a, that replica does not run.
	Account(a Assignment, replica, node, sign int32, to Effects)
	Clone() Tracker
}

// Effects receives what a term adds, or with negative amounts takes away.
type Effects interface {
	// Penalize adds a cost.
	Penalize(cost float64)
	// Carry adds traffic, whose nodes may stand for others of their cliques. It is that of a
	// number of connections, which need a route even if the rate is 0.
	Carry(flow Flow, connections int64)
}

// QueryTerms returns the terms of a query.
func (in *Instance) QueryTerms(q int32) []Term {
	if in.termsOf == nil {
		return nil
	}
	return in.termsOf[q]
}

// addTerm gives the instance, and the query of the term's operators, a term.
func (in *Instance) addTerm(term Term) {
	if in.termsOf == nil {
		in.termsOf = make([][]Term, len(in.Queries))
	}
	q := in.Operators[term.Operators()[0]].Query
	in.Terms = append(in.Terms, term)
	in.termsOf[q] = append(in.termsOf[q], term)
}

// termSources compile the terms of each kind, once the rest of the instance is built.
var termSources = []func(*Instance){
	(*Instance).addStreamTerms,
	(*Instance).addSkewTerms,
}
