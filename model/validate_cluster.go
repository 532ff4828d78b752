package model

import (
	"maps"

	"github.com/berth-placement/berth/internal/names"
	"github.com/berth-placement/berth/internal/numbered"
	"github.com/berth-placement/berth/internal/suggest"
)

func (v *validator) checkNodes() {
	nodes := v.problem.Nodes
	if len(nodes) > maxNodes {
		v.fail(here.Key("nodes"), "%d nodes are past the limit of %d", len(nodes), maxNodes)
	}
	total, counted := 0, false
	v.nodes.Reset(len(nodes))
	each(v, "nodes", nodes, func(node *Node) {
		v.declare(&v.nodes, "node", node.Name)
		if node.Name == OtherNodes {
			v.fail(here.Key("name"), "a node cannot be named %q, which stands for all other nodes", OtherNodes)
		}
		v.sites.Add(node.SiteName())
		v.checkResources("capacity", node.Capacity)
		v.checkResources("price", node.Price)
		checkAmount(v, "fixed_cost", &node.FixedCost, nonNegative)
		count := 1
		if node.Count != nil {
			count, counted = *node.Count, true
		}
		if count < 0 {
			v.fail(here.Key("count"), "count must not be negative, but is %d", count)
		} else if count > maxNodes-total {
			v.fail(here.Key("count"), "node %q takes the problem past the limit of %d nodes", node.Name, maxNodes)
		}
		total += count
	})
	if total == 0 {
		v.fail(here.Key("nodes"), "the problem has no nodes")
	}
	if counted {
		each(v, "nodes", nodes, func(node *Node) {
			if owner := v.countedNode(node.Name); owner != nil {
				v.fail(here.Key("name"), "duplicate node name %q: the count of node %q gives that name too", node.Name, owner.Name)
			}
		})
	}
	v.checkSurvive()
}

// countedNode returns the node whose count gives a name, or nil.
func (v *validator) countedNode(name string) *Node {
	stem, number := numbered.Split(name)
	if place := v.nodes.Find(stem); number > 0 && place >= 0 {
		if node := &v.problem.Nodes[place]; node.Count != nil && number <= *node.Count {
			return node
		}
	}
	return nil
}

// referNodes is refer for the name of one node, or of all that a count gives. It returns
// the node with that count, or nil.
func (v *validator) referNodes(name, key string) *Node {
	if v.nodes.Find(name) < 0 && v.countedNode(name) != nil {
		return nil
	}
	if place := v.refer(&v.nodes, "node", name, key); place >= 0 && v.problem.Nodes[place].Count != nil {
		return &v.problem.Nodes[place]
	}
	return nil
}

// referNode is refer for the name of exactly one node.
func (v *validator) referNode(name, key string) {
	if v.referNodes(name, key) != nil {
		v.fail(here, "%q has a count, so it is not one node; name one, such as %q, or list it under nodes for any of them", name, numbered.Name(name, 1))
	}
}

// checkSurvive checks that every node has each label that a loss goes by.
func (v *validator) checkSurvive() {
	var labels names.Index
	each(v, "survive", v.problem.Survive, func(loss *Survival) {
		if first, added := labels.Add(loss.By); !added {
			v.fail(here, "survive lists this loss twice%s", v.firstAt(int(first)))
		}
		for i := 0; i < len(v.problem.Nodes) && loss.By != "" && v.err == nil; i++ {
			node := &v.problem.Nodes[i]
			if _, ok := node.Label(loss.By); !ok {
				v.fail(here.Key("by"), "node %q has no label %q%s", node.Name, loss.By, suggest.Hint(loss.By, maps.Keys(node.Labels)))
			}
		}
		switch value, only := v.problem.onlyLoss(loss.By); {
		case only && loss.By == "":
			v.fail(here, "there is only one node, so no plan can survive its loss")
		case only:
			v.fail(here.Key("by"), "every node has the %s %q, so no plan can survive its loss", loss.By, value)
		}
	})
}

// onlyLoss reports whether there are nodes, and all have one value of a label, which it returns.
// With no label, it reports whether there is one node.
func (p *Problem) onlyLoss(label string) (value string, only bool) {
	for i := range p.Nodes {
		node, count := &p.Nodes[i], 1
		if node.Count != nil {
			count = *node.Count
		}
		if count == 0 {
			continue
		}
		own, _ := node.Label(label)
		if label == "" && (only || count > 1) || only && own != value {
			return "", false
		}
		value, only = own, true
	}
	return value, only
}

func (v *validator) checkResources(key string, amounts map[string]Quantity) {
	eachEntry(v, amounts, func(resource string, amount Quantity) {
		if !inRange(amount, nonNegative) {
			v.fail(here.Key(key).Key(resource), "%s of %q %s", key, resource, amountFault(amount))
		}
		if resource == "" {
			v.fail(here.Key(key), "a resource has no name")
		}
		if place, _ := v.resources.Add(resource); place >= maxResources {
			v.fail(here.Key(key).Key(resource), "resource %q is past the limit of %d resources", resource, maxResources)
		}
	})
}

func (v *validator) checkNetwork() {
	network := v.problem.Network
	if network == nil {
		return
	}
	v.inside("network", func() {
		each(v, "sites", network.Sites, func(site *string) {
			if *site == "" {
				v.fail(here, "this site has no name")
			}
			v.sites.Add(*site)
		})
		v.checkHop("within_site", network.WithinSite)
		v.checkHop("default", network.Default)
		v.checkLinks(network.Links)
	})
}

func (v *validator) checkHop(key string, hop *Hop) {
	if hop != nil {
		v.inside(key, func() {
			checkAmount(v, "cost", &hop.Cost, nonNegative)
			checkAmount(v, "latency", hop.Latency, nonNegative)
		})
	}
}

func (v *validator) checkLinks(links []Link) {
	taken := make(map[[2]int32]int, 2*len(links))
	claim := func(from, to int32) {
		if first, ok := taken[[2]int32{from, to}]; ok {
			v.fail(here, "duplicate link from %q to %q%s", v.sites.List()[from], v.sites.List()[to], v.firstAt(first))
		}
		taken[[2]int32{from, to}] = v.index()
	}
	each(v, "links", links, func(link *Link) {
		if from, to := v.checkLink(link); v.err == nil {
			if claim(from, to); link.Between != nil {
				claim(to, from)
			}
		}
	})
}

// checkLink returns the sites that a link joins.
func (v *validator) checkLink(link *Link) (from, to int32) {
	switch {
	case len(link.Between) == 2 && link.From == "" && link.To == "":
		each(v, "between", link.Between, func(site *string) { from, to = to, v.refer(&v.sites, "site", *site, "") })
	case link.Between == nil && link.From != "" && link.To != "":
		from, to = v.refer(&v.sites, "site", link.From, "from"), v.refer(&v.sites, "site", link.To, "to")
	default:
		v.fail(here, "a link needs either between, with two sites, or both from and to")
	}
	if v.err == nil && from == to {
		v.fail(here, "a link joins site %q to itself; within_site covers that", v.sites.List()[from])
	}
	checkAmount(v, "cost", link.Cost, nonNegative)
	checkAmount(v, "latency", link.Latency, nonNegative)
	checkAmount(v, "bandwidth", link.Bandwidth, nonNegative)
	return from, to
}
