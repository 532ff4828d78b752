package instance

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/berth-placement/berth/internal/names"
	"github.com/berth-placement/berth/internal/suggest"
)

// nameScan finds the misspelt names that expr would read as nil, zero or "", and a
// hint for those that it refuses.
type nameScan struct {
	operators, resources []string
	labels               *names.Index // the keys that some node has

	usesLatency bool
	hint        string
	err         error
}

func (s *nameScan) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		s.usesLatency = s.usesLatency || n.Value == "latency"
		if known := slices.Concat(s.operators, reserved); s.hint == "" && !slices.Contains(known, n.Value) {
			s.hint = suggest.Hint(n.Value, slices.Values(known))
		}
	case *ast.MemberNode:
		if key, constant := n.Property.(*ast.StringNode); constant && s.err == nil {
			s.err = s.checkMember(n, key.Value)
		}
	}
}

func (s *nameScan) checkMember(member *ast.MemberNode, key string) error {
	hint := func(known []string) string { return suggest.Hint(key, slices.Values(known)) }
	switch field := nodeField(member.Node); {
	case isOperatorMap(member.Node) && !slices.Contains(s.operators, key):
		return fmt.Errorf("operator %q is not listed under over%s", key, hint(s.operators))
	case field == "capacity" && !slices.Contains(s.resources, key):
		return fmt.Errorf("no node limits or prices resource %q%s", key, hint(s.resources))
	case field == "labels" && !member.Optional && s.labels.Find(key) == None:
		advice := cmp.Or(hint(s.labels.List()), "; if that is as meant, write ?. after labels")
		return fmt.Errorf("no node has label %q%s", key, advice)
	}
	return nil
}

func isOperatorMap(node ast.Node) bool {
	identifier, ok := node.(*ast.IdentifierNode)
	return ok && identifier.Value == "op"
}

// nodeField names the field of a nodeView that a part of an expression reads, or is empty.
func nodeField(node ast.Node) string {
	if member, ok := node.(*ast.MemberNode); ok && !isOperatorMap(member.Node) { // an operator may be named labels
		if key, constant := member.Property.(*ast.StringNode); constant {
			return key.Value
		}
	}
	return ""
}
