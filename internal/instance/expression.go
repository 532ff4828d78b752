package instance

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/vm"

	"github.com/berth-placement/berth/internal/names"
)

// Limits on expressions; docs/format.md states all but the last.
const (
	maxExpressionLength = 4096
	maxExpressionValue  = 1e30
	maxExpressionSteps  = 10_000  // turns of all its loops, in one evaluation
	maxExpressionMemory = 10_000  // items and bytes built, in one evaluation
	maxRemembered       = 1 << 18 // results kept for one expression
)

// nodeView is what an operator's name stands for in an expression.
type nodeView struct {
	Name     string             `expr:"name"`
	Site     string             `expr:"site"`
	Labels   map[string]string  `expr:"labels"`
	Capacity map[string]float64 `expr:"capacity"`
	index    int32
}

// expressions compiles each distinct expression once. Its value depends only on
// the nodes, so that rules of many queries share one program and its results.
type expressions struct {
	in     *Instance
	views  []*nodeView
	labels names.Index
	known  map[string]*expression
}

type expression struct {
	program     *vm.Program
	operators   []string
	views       []*nodeView
	usesLatency bool

	mutex   sync.RWMutex
	results map[string]float64
}

// reserved are the names that an operator cannot hide; op["cost"] reaches it.
var reserved = []string{"op", "cost", "latency", "bandwidth", "hops"}

func (es *expressions) compile(source string, operators []string, condition bool) (*expression, error) {
	if len(source) > maxExpressionLength {
		return nil, fmt.Errorf("an expression of %d bytes is past the limit of %d", len(source), maxExpressionLength)
	}
	key := fmt.Sprintf("%q %q %t", source, operators, condition)
	if e, ok := es.known[key]; ok {
		return e, nil
	}
	if es.views == nil {
		es.addViews()
	}
	e := &expression{operators: operators, views: es.views, results: map[string]float64{}}
	scan := nameScan{operators: operators, resources: es.in.Resources, labels: &es.labels}
	network := es.in.Network
	options := []expr.Option{
		expr.Env(e.environment(make([]int32, len(operators)))), expr.Patch(&scan), expr.Patch(loopMeter{}), expr.AsFloat64(),
		// A rule must give the same value whenever it is asked.
		expr.DisableBuiltin("now"),
		pairFunction("cost", network.Cost), pairFunction("latency", network.Latency),
		pairFunction("bandwidth", network.Bandwidth), pairFunction("hops", network.Hops),
	}
	if condition {
		options = append(options, expr.AsBool())
	}
	program, err := expr.Compile(source, options...)
	switch {
	case scan.err != nil:
		return nil, scan.err
	case err != nil:
		return nil, fmt.Errorf("%w%s", oneLine(err), scan.hint)
	}
	e.program, e.usesLatency, es.known[key] = program, scan.usesLatency, e
	return e, nil
}

func (es *expressions) addViews() {
	in := es.in
	for i := range in.Problem.Nodes {
		node := &in.Problem.Nodes[i]
		view := &nodeView{Name: node.Name, Site: node.SiteName(), index: int32(i), Capacity: map[string]float64{}}
		view.Labels = map[string]string{"site": view.Site}
		maps.Copy(view.Labels, node.Labels)
		for label := range view.Labels {
			es.labels.Add(label)
		}
		for r, resource := range in.Resources {
			view.Capacity[resource] = in.Capacity[i*len(in.Resources)+r]
		}
		es.views = append(es.views, view)
	}
}

func pairFunction[T int | float64](name string, f func(a, b int32) T) expr.Option {
	return expr.Function(name, func(args ...any) (any, error) {
		a, _ := args[0].(*nodeView)
		b, _ := args[1].(*nodeView)
		if a == nil || b == nil {
			return nil, fmt.Errorf("%s takes two of the rule's operators", name)
		}
		return f(a.index, b.index), nil
	}, new(func(a, b *nodeView) T))
}

func (e *expression) environment(nodes []int32) map[string]any {
	byName := make(map[string]*nodeView, len(nodes))
	env := map[string]any{"op": byName, stepName: stepCounter()}
	for i, name := range e.operators {
		byName[name] = e.views[nodes[i]]
		if !slices.Contains(reserved, name) {
			env[name] = byName[name]
		}
	}
	return env
}

// value returns the expression's value on some nodes; 1 or 0 for a condition.
func (e *expression) value(nodes []int32) (float64, error) {
	var buffer [32]byte
	key := appendKey(buffer[:0], nodes)
	e.mutex.RLock()
	value, known := e.results[string(key)]
	e.mutex.RUnlock()
	if known {
		return value, nil
	}
	machine := vm.VM{MemoryBudget: maxExpressionMemory}
	result, err := machine.Run(e.program, e.environment(nodes))
	if err != nil {
		return 0, oneLine(err)
	}
	switch result := result.(type) {
	case float64:
		value = result
	case bool:
		if result {
			value = 1
		}
	default:
		return 0, fmt.Errorf("its value is %v", result)
	}
	if !(math.Abs(value) <= maxExpressionValue) {
		return 0, fmt.Errorf("its value is %v, not a number within %g of 0", value, maxExpressionValue)
	}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if len(e.results) >= maxRemembered {
		clear(e.results)
	}
	e.results[string(key)] = value
	return value, nil
}

// stepName cannot be an operator's, which has no "#".
const stepName = "#step"

// loopMeter makes each turn of a loop call stepName, since expr bounds an
// evaluation's memory but not its time.
type loopMeter struct{}

func (loopMeter) Visit(node *ast.Node) {
	if body, ok := (*node).(*ast.PredicateNode); ok {
		step := &ast.CallNode{Callee: &ast.IdentifierNode{Value: stepName}}
		step.SetLocation(body.Location())
		body.Node = &ast.SequenceNode{Nodes: []ast.Node{step, body.Node}}
	}
}

func stepCounter() func() (bool, error) {
	steps := 0
	return func() (bool, error) {
		if steps++; steps > maxExpressionSteps {
			return false, fmt.Errorf("its loops are past the limit of %d steps", maxExpressionSteps)
		}
		return true, nil
	}
}

// oneLine drops the excerpt of the source that expr adds to its errors.
func oneLine(err error) error {
	if located, ok := errors.AsType[*file.Error](err); ok {
		return fmt.Errorf("%s, at character %d", located.Message, located.From+1)
	}
	return err
}
