package model

import (
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/berth-placement/berth/internal/pointer"
	"github.com/berth-placement/berth/internal/suggest"
)

// Limits on a problem; docs/format.md states them.
const (
	maxNodes       = 1_000_000
	maxResources   = 64
	maxParallelism = 100_000
	maxReplicas    = 5_000_000
	maxAmount      = 1e30 // keeps every sum and product of amounts finite
)

// Validate returns the first fault in the problem's names, amounts and shape as
// an *InputError. Place and Check call it, and then check what depends on
// routes, expressions and the nodes that each operator may use.
func (p *Problem) Validate() error {
	v := validator{problem: p}
	if p.Version < 0 || p.Version > Version {
		v.fail(pointer.Root.Key("version"), "version %d is not known; this berth reads up to version %d", p.Version, Version)
	}
	for _, step := range []func(){v.checkNodes, v.checkNetwork, v.checkQueries, v.checkSharedRules} {
		if v.err == nil {
			step()
		}
	}
	if v.err != nil {
		return v.err
	}
	return nil
}

// validator keeps the first fault and the names declared so far.
type validator struct {
	problem *Problem
	err     *InputError

	nodes     names
	sites     names
	resources names
	queries   names
	replicas  int
}

// names maps each declared name to its index in the list that declares it.
type names map[string]int

func (v *validator) fail(at pointer.Pointer, format string, args ...any) {
	if v.err == nil {
		v.err = &InputError{Position: v.problem.Locate(string(at)), Cause: fmt.Sprintf(format, args...)}
	}
}

// firstAt describes where something was first declared, if that is known.
func (v *validator) firstAt(at pointer.Pointer) string {
	if v.err != nil {
		return ""
	}
	if position := v.problem.Locate(string(at)).String(); position != "" {
		return " (first at " + position + ")"
	}
	return ""
}

// declare records item i of the list under parent/key.
func (v *validator) declare(known names, kind, name string, parent pointer.Pointer, key string, i int) {
	if strings.TrimSpace(name) == "" {
		v.fail(parent.Item(key, i), "this %s has no name", kind)
	} else if first, taken := known[name]; taken {
		v.fail(parent.Item(key, i).Key("name"), "duplicate %s name %q%s", kind, name, v.firstAt(parent.Item(key, first)))
	}
	known[name] = i
}

// refer reports whether name is known, and fails if it is not.
func (v *validator) refer(known names, kind, name string, at func() pointer.Pointer) bool {
	_, ok := known[name]
	if !ok && v.err == nil {
		v.fail(at(), "unknown %s %q%s", kind, name, suggest.Hint(name, maps.Keys(known)))
	}
	return ok
}

// field defers building a pointer until there is a fault to report.
func field(parent pointer.Pointer, key string) func() pointer.Pointer {
	return func() pointer.Pointer { return parent.Key(key) }
}

func item(parent pointer.Pointer, key string, i int) func() pointer.Pointer {
	return func() pointer.Pointer { return parent.Item(key, i) }
}

type sign bool

const (
	nonNegative sign = false
	anySign     sign = true
)

// amountFault says what is wrong with an amount, or "" if nothing is.
func amountFault(x float64, allowed sign) string {
	switch {
	case math.IsNaN(x) || math.IsInf(x, 0):
		return fmt.Sprintf("must be a finite number, not %v", x)
	case math.Abs(x) > maxAmount:
		return fmt.Sprintf("is %g, past the limit of %g", x, maxAmount)
	case x < 0 && allowed == nonNegative:
		return fmt.Sprintf("must not be negative, but is %g", x)
	}
	return ""
}

// checkAmount checks the field key of parent; nil stands for an absent field.
func checkAmount[T ~float64](v *validator, parent pointer.Pointer, key string, x *T, allowed sign) {
	if x == nil {
		return
	}
	if fault := amountFault(float64(*x), allowed); fault != "" {
		v.fail(parent.Key(key), "%s %s", key, fault)
	}
}

// sorted walks a map by key, so that the first fault is always the same one.
func sorted[V any](m map[string]V) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		if len(m) == 0 {
			return
		}
		for _, key := range slices.Sorted(maps.Keys(m)) {
			if !yield(key, m[key]) {
				return
			}
		}
	}
}
