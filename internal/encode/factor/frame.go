package factor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/berth-placement/berth/internal/dcop"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

// Frame is the public side of the encoding.
type Frame struct {
	// Problem has every variable. Its relations are first the tenants', which
	// NewFrame gives their scopes but no costs, then the limits that all share,
	// then the hosting costs, each over one variable.
	Problem                 *dcop.Problem
	FirstLimit, FirstCharge int
	Tenants                 []Tenant
	// Host gives each helper variable of the cluster its node, and each variable
	// of a tenant None.
	Host []int32

	// Encoding is the one in use, and Order a good elimination order for it.
	Encoding model.Encoding
	Order    []int
	// Scale is that of the costs. Rounding covers the relations that Problem has costs for.
	Scale    Scale
	Rounding Rounding

	in      *instance.Instance
	choices [][]int32
}

// Tenant is the place of a Part in a Frame.
type Tenant struct {
	// Variables holds the ID of each of the Part's variables.
	Variables []int
	// FirstRelation is the index in the problem of the Part's first relation.
	FirstRelation int
}

// ShapeError says that a tenant's Shape does not fit its queries.
type ShapeError struct{ Tenant string }

func (e *ShapeError) Error() string {
	return fmt.Sprintf("the relations of tenant %q do not fit its queries", e.Tenant)
}

// terms is at least the number of amounts in the cost of one assignment. A relation adds a
// cost, a utility and a move cost, or a price for each resource.
func (f *Frame) terms() float64 {
	return float64(len(f.Problem.Relations) * max(3, len(f.in.Resources)))
}

// Slack is the most by which rounding has changed the cost of any assignment.
func (f *Frame) Slack() float64 { return f.Rounding.Error * f.terms() }

// Assignment reads the replicas' nodes from a value for each variable.
func (f *Frame) Assignment(values []int) instance.Assignment {
	a := make(instance.Assignment, f.in.Replicas())
	for replica := range a {
		a[replica] = f.choices[f.in.OperatorOf[replica]][values[replica]]
	}
	return a
}

// NewFrame lays out an instance, given each tenant's Shape. The result depends
// on no value, cost, utility, latency or rule of a tenant but through its Shape.
func NewFrame(ctx context.Context, in *instance.Instance, shapes []Shape, o Options) (*Frame, error) {
	encodings := []model.Encoding{model.HelpersEncoding, model.CliqueEncoding, model.CountersEncoding}
	if o.Encoding != "" {
		encodings = []model.Encoding{o.Encoding}
	}
	var best *frameWriter
	var refusal error
	least, maxTuples := math.Inf(1), math.Inf(1)
	for _, encoding := range encodings {
		w, err := writeFrame(ctx, in, shapes, encoding, maxTuples, o)
		if _, large := errors.AsType[*dcop.TooLargeError](err); large {
			refusal = err
			continue
		} else if errors.Is(err, errDominated) {
			continue
		} else if err != nil {
			return nil, err
		}
		if o.Order != nil {
			w.Order, err = dcop.Order(ctx, w.Problem, dcop.OrderOptions{Given: o.Order})
			return w.finish(), err
		}
		if best != nil && (w.largestScope() >= least || encoding == model.CountersEncoding && w.chains == 0) {
			continue
		}
		work, err := w.greedyOrder(ctx)
		if err != nil {
			return nil, err
		}
		if best == nil || work < least {
			best, least, maxTuples = w, work, min(work, Hopeless)
		}
		if !w.binds {
			break
		}
	}
	if best == nil {
		return nil, refusal
	}
	if least > Hopeless || o.Work > 0 && least > searchGain*o.Work {
		return best.Frame, nil
	}
	order, err := dcop.Order(ctx, best.Problem, dcop.OrderOptions{Candidates: [][]int{best.Order}, Runs: o.Runs})
	best.Order = order
	return best.finish(), err
}

// finish stores as tables what was only tested while encodings were compared.
func (w *frameWriter) finish() *Frame {
	for _, store := range w.later {
		store()
	}
	return w.Frame
}

// Hopeless is a number of cells, or of bytes, that no order or variant brings within reach.
const Hopeless = 1e60

// searchGain is the most that a search is expected to divide a greedy order's work by.
const searchGain = 1e4

// errDominated abandons an encoding that cannot beat an earlier one.
var errDominated = errors.New("a limit spans too many tuples")

// frameWriter builds the Frame of one encoding.
type frameWriter struct {
	*Frame
	*budget
	hosted bool
	// maxTuples is the tuples of one limit at which writing ends with errDominated.
	maxTuples float64
	charges   []dcop.Relation
	later     []func()
	// position places each variable along the replicas, for the order in which
	// chains of counters are best eliminated: replica r is at 2r+1.
	position []int
	chains   int
	binds    bool // some limit can bind
}

func writeFrame(ctx context.Context, in *instance.Instance, shapes []Shape, encoding model.Encoding, maxTuples float64, o Options) (*frameWriter, error) {
	f := &Frame{Problem: &dcop.Problem{}, Encoding: encoding, in: in}
	w := &frameWriter{Frame: f, budget: newBudget(ctx, o, &f.Rounding), hosted: o.Hosted, maxTuples: maxTuples}
	f.Scale, f.choices = w.scale, choices(in, w.budget)
	if w.err != nil {
		return nil, w.err
	}
	if err := w.addTenants(shapes); err != nil {
		return nil, err
	}
	w.FirstLimit = len(w.Problem.Relations)
	w.addNodes()
	w.addLinks()
	w.addMoves()
	w.addRules()
	w.FirstCharge = len(w.Problem.Relations)
	w.Problem.Add(w.charges...)
	return w, w.err
}

func (w *frameWriter) addVariable(size int, host int32, position int) dcop.Variable {
	w.Host = append(w.Host, host)
	w.position = append(w.position, position)
	return w.Problem.AddVariable(size)
}

func (w *frameWriter) addTenants(shapes []Shape) error {
	in := w.in
	w.Tenants = make([]Tenant, len(shapes))
	for replica, op := range in.OperatorOf {
		t := &w.Tenants[in.Queries[in.Operators[op].Query].Tenant]
		t.Variables = append(t.Variables, w.addVariable(len(w.choices[op]), instance.None, 2*replica+1).ID)
	}
	for i, shape := range shapes {
		t := &w.Tenants[i]
		if shape.Helpers < 0 || shape.Helpers > len(t.Variables) {
			return &ShapeError{in.Tenants[i]}
		}
		last := w.position[t.Variables[len(t.Variables)-1]]
		for range shape.Helpers {
			t.Variables = append(t.Variables, w.addVariable(2, instance.None, last).ID)
		}
		t.FirstRelation = len(w.Problem.Relations)
		seenIn := make([]int, len(t.Variables))
		for r, variables := range shape.Scopes {
			scope := make(dcop.Scope, len(variables))
			for j, v := range variables {
				if v < 0 || v >= len(t.Variables) || seenIn[v] == r+1 {
					return &ShapeError{in.Tenants[i]}
				}
				scope[j], seenIn[v] = w.Problem.Variable(t.Variables[v]), r+1
			}
			if len(scope) == 0 {
				return &ShapeError{in.Tenants[i]}
			}
			w.Problem.Add(dcop.NewPredicate(scope, 0, func([]int) bool { return true }))
		}
	}
	return nil
}

// add adds a term that all parties know.
func (w *frameWriter) add(t term, scope ...dcop.Variable) bool {
	if w.spend(t.bytes(len(scope), dcop.Scope(scope).Cells())) {
		w.Problem.Add(t.relation(w.budget, scope))
	}
	return w.err == nil
}

func (w *frameWriter) require(holds func(tuple []int) bool, scope ...dcop.Variable) bool {
	return w.add(term{holds: holds, penalty: dcop.Forbidden}, scope...)
}

// addRules adds the rules that name several tenants.
func (w *frameWriter) addRules() {
	for i := range w.in.Rules {
		rule := &w.in.Rules[i]
		if rule.Query != instance.None || RuleTenant(w.in, rule) != instance.None {
			continue
		}
		splitGroupRule(w.in, rule, w.choices, dcop.Forbidden, func(t term, replicas ...int32) bool {
			scope := make(dcop.Scope, len(replicas))
			for i, replica := range replicas {
				scope[i] = w.Problem.Variable(int(replica))
			}
			return w.add(t, scope...)
		})
	}
}

// largestScope is a lower bound on the work of any order.
func (w *frameWriter) largestScope() (cells float64) {
	for _, r := range w.Problem.Relations {
		cells = max(cells, r.Scope().Cells())
	}
	return cells
}

// greedyOrder sets Order by one greedy run, and returns its work.
func (w *frameWriter) greedyOrder(ctx context.Context) (work float64, err error) {
	w.Order = make([]int, len(w.position))
	for id := range w.Order {
		w.Order[id] = id
	}
	slices.SortStableFunc(w.Order, func(a, b int) int { return cmp.Compare(w.position[a], w.position[b]) })
	if cells := w.largestScope(); cells > Hopeless {
		return cells, nil
	}
	options := dcop.OrderOptions{OneHeuristic: true}
	if w.chains > 0 {
		options.Candidates = [][]int{w.Order}
	}
	if w.Order, err = dcop.Order(ctx, w.Problem, options); err != nil {
		return 0, err
	}
	tree, err := dcop.NewTree(w.Problem, w.Order)
	if _, large := errors.AsType[*dcop.TooLargeError](err); large {
		return math.MaxFloat64, nil
	} else if err != nil {
		return 0, err
	}
	return tree.Stats().Work, nil
}
