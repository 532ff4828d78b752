package model

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/berth-placement/berth/internal/names"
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
	if (&validator{problem: p}).check() == nil {
		return nil
	}
	return (&validator{problem: p, thorough: true}).check()
}

// validator keeps the first fault and the names declared so far.
type validator struct {
	problem *Problem
	// thorough is set once the problem is known to have a fault, to describe it. It
	// then walks maps by key, so that the first fault is always the same one.
	thorough bool
	err      *InputError
	path     []step // to the part being checked

	nodes, sites, resources names.Index
	operators               names.Index // of the query being checked
	members                 names.Index // of the rule being checked
	senders, receivers      []int32     // of the query's streams, by place among operators
	replicas                int
}

// step leads to the field key and then, unless index is noIndex, to one of its items.
type step struct {
	key   string
	index int
}

const noIndex = -1

// here is the part being checked. A fault's place is given from there.
const here = pointer.Root

func (v *validator) check() *InputError {
	if version := v.problem.Version; version < 0 || version > Version {
		v.fail(here.Key("version"), "version %d is not known; this berth reads up to version %d", version, Version)
	}
	for _, check := range []func(){
		v.checkNodes, v.checkResourceSpellings, v.checkNetwork, v.checkLinkCosts, v.checkQueries, v.checkRequiredLabels, v.checkSharedRules,
	} {
		if v.err == nil {
			check()
		}
	}
	return v.err
}

// inside checks the field key of the current part.
func (v *validator) inside(key string, check func()) {
	v.path = append(v.path, step{key, noIndex})
	check()
	v.path = v.path[:len(v.path)-1]
}

// each checks the items of the list under key, up to the first fault.
func each[T any](v *validator, key string, items []T, check func(item *T)) {
	depth := len(v.path)
	v.path = append(v.path, step{key: key})
	for i := 0; i < len(items) && v.err == nil; i++ {
		v.path[depth].index = i
		check(&items[i])
	}
	v.path = v.path[:depth]
}

// index returns the place of the current item in its list.
func (v *validator) index() int { return v.path[len(v.path)-1].index }

// eachEntry checks the entries of a map.
func eachEntry[T any](v *validator, entries map[string]T, check func(key string, value T)) {
	switch {
	case len(entries) == 0:
	case v.thorough:
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			check(key, entries[key])
		}
	default:
		for key, value := range entries {
			check(key, value)
		}
	}
}

func (v *validator) locate(path []step, rest pointer.Pointer) Position {
	if !v.thorough {
		return Position{}
	}
	at := pointer.Root
	for _, s := range path {
		if s.index == noIndex {
			at = at.Key(s.key)
		} else {
			at = at.Item(s.key, s.index)
		}
	}
	return v.problem.Locate(string(at + rest))
}

func (v *validator) fail(at pointer.Pointer, format string, args ...any) {
	if v.err == nil {
		v.err = &InputError{Position: v.locate(v.path, at), Cause: fmt.Sprintf(format, args...)}
	}
}

// firstAt describes where an earlier item of the current list is, if that is known.
func (v *validator) firstAt(index int) string {
	if v.err != nil {
		return ""
	}
	last := len(v.path) - 1
	if position := v.locate(v.path[:last], here.Item(v.path[last].key, index)).String(); position != "" {
		return " (first at " + position + ")"
	}
	return ""
}

// declare records the name of the current item.
func (v *validator) declare(known *names.Index, kind, name string) {
	if strings.TrimSpace(name) == "" {
		v.fail(here, "this %s has no name", kind)
	} else if first, added := known.Add(name); !added {
		v.fail(here.Key("name"), "duplicate %s name %q%s", kind, name, v.firstAt(int(first)))
	}
}

// refer returns the place among known of the name that the field key gives, and
// fails if it has none. An empty key stands for the current item.
func (v *validator) refer(known *names.Index, kind, name, key string) int32 {
	place := known.Find(name)
	if place < 0 && v.err == nil {
		at := here
		if key != "" {
			at = here.Key(key)
		}
		v.fail(at, "unknown %s %q%s", kind, name, v.hint(name, known))
	}
	return place
}

func (v *validator) hint(name string, known *names.Index) string {
	if !v.thorough || v.err != nil {
		return ""
	}
	return suggest.Hint(name, slices.Values(known.List()))
}

// The least that an amount may be.
const (
	nonNegative = 0
	anySign     = -maxAmount
)

func inRange[T ~float64](x T, least float64) bool { return least <= float64(x) && x <= maxAmount }

// amountFault says what is wrong with an amount that is not inRange.
func amountFault[T ~float64](amount T) string {
	x := float64(amount)
	switch {
	case math.IsNaN(x) || math.IsInf(x, 0):
		return fmt.Sprintf("must be a finite number, not %v", x)
	case math.Abs(x) > maxAmount:
		return fmt.Sprintf("is %g, past the limit of %g", x, maxAmount)
	}
	return fmt.Sprintf("must not be negative, but is %g", x)
}

// checkAmount checks the field key; nil stands for an absent field.
func checkAmount[T ~float64](v *validator, key string, x *T, least float64) {
	if x != nil && !inRange(*x, least) {
		v.fail(here.Key(key), "%s %s", key, amountFault(*x))
	}
}
