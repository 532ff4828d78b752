package model

import (
	"slices"
	"strings"
)

// The checks in this file refuse slips: problems that are well formed, but whose best
// plan would answer another question than the one that was meant. Slips that show only
// in how a file is written are found by its reader.

// stem is the same for names that differ only in letter case or a plural s.
func stem(name string) string { return strings.TrimSuffix(strings.ToLower(name), "s") }

// checkResourceSpellings refuses two spellings of one resource, which would be limited and priced apart.
func (v *validator) checkResourceSpellings() {
	spellings := map[string]string{stem(OperatorsResource): OperatorsResource}
	for _, resource := range v.resources.List() {
		if first, ok := spellings[stem(resource)]; ok && first != resource {
			v.failResourceSpelling(first, resource)
		}
		spellings[stem(resource)] = resource
	}
}

func (v *validator) failResourceSpelling(first, second string) {
	each(v, "nodes", v.problem.Nodes, func(node *Node) {
		key := "capacity"
		if _, limited := node.Capacity[second]; !limited {
			if _, priced := node.Price[second]; !priced {
				return
			}
			key = "price"
		}
		v.fail(here.Key(key).Key(second), "resources %q and %q differ only in letter case or a plural s; write %[1]q for both, or rename one", first, second)
	})
}

// checkLinkCosts refuses a link that would be free only because its cost was left out.
func (v *validator) checkLinkCosts() {
	network := v.problem.Network
	if network == nil || network.Default != nil {
		return
	}
	if !slices.ContainsFunc(network.Links, func(link Link) bool { return link.Cost != nil && *link.Cost > 0 }) {
		return
	}
	v.inside("network", func() {
		each(v, "links", network.Links, func(link *Link) {
			if link.Cost == nil {
				v.fail(here, "this link has no cost, but others have one; give it a cost (0 if it is free), or give the network a default")
			}
		})
	})
}

// checkRequiredLabels refuses a required label that some node has only in another spelling.
// A label that no node has in any spelling may have gone with its nodes, and is valid.
func (v *validator) checkRequiredLabels() {
	var labels *labelSpellings // made when the first is required
	each(v, "queries", v.problem.Queries, func(query *Query) {
		each(v, "operators", query.Operators, func(op *Operator) {
			eachEntry(v, op.Require, func(label string, _ Values) {
				if labels == nil {
					labels = newLabelSpellings(v.problem.Nodes)
				}
				if node, other := labels.misspelt(label); node != nil {
					v.fail(here.Key("require").Key(label), "operator %q requires the label %q, but node %q has %q; spell them alike", op.Name, label, node.Name, other)
				}
			})
		})
	})
}

// labelSpellings finds the nodes that spell a label in another way.
type labelSpellings struct {
	nodesWith map[string][]*Node  // by label
	byStem    map[string][]string // the labels that have each stem
	cleared   map[string]bool     // the labels already found to be right
}

func newLabelSpellings(nodes []Node) *labelSpellings {
	s := &labelSpellings{nodesWith: map[string][]*Node{}, byStem: map[string][]string{}, cleared: map[string]bool{}}
	for i := range nodes {
		s.nodesWith["site"] = append(s.nodesWith["site"], &nodes[i])
		for label := range nodes[i].Labels {
			s.nodesWith[label] = append(s.nodesWith[label], &nodes[i])
		}
	}
	for label := range s.nodesWith {
		s.byStem[stem(label)] = append(s.byStem[stem(label)], label)
	}
	// Every node has a site, so another spelling of that is a slip only if no node has it.
	for _, label := range s.byStem["site"] {
		s.cleared[label] = true
	}
	return s
}

// misspelt returns a node that lacks a label but has another spelling of it, or nil.
func (s *labelSpellings) misspelt(label string) (*Node, string) {
	if s.cleared[label] {
		return nil, ""
	}
	for _, other := range slices.Sorted(slices.Values(s.byStem[stem(label)])) {
		for _, node := range s.nodesWith[other] {
			if _, has := node.Label(label); !has {
				return node, other
			}
		}
	}
	s.cleared[label] = true
	return nil, ""
}
