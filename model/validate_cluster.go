package model

import "github.com/berth-placement/berth/internal/pointer"

func (v *validator) checkNodes() {
	nodes := v.problem.Nodes
	if len(nodes) == 0 {
		v.fail(pointer.Root.Key("nodes"), "the problem has no nodes")
	}
	if len(nodes) > maxNodes {
		v.fail(pointer.Root.Key("nodes"), "%d nodes are past the limit of %d", len(nodes), maxNodes)
	}
	v.nodes, v.sites, v.resources = make(names, len(nodes)), names{}, names{}
	for i := 0; i < len(nodes) && v.err == nil; i++ {
		node, at := &nodes[i], pointer.Root.Item("nodes", i)
		v.declare(v.nodes, "node", node.Name, pointer.Root, "nodes", i)
		if node.Name == OtherNodes {
			v.fail(at.Key("name"), "a node cannot be named %q, which stands for all other nodes", OtherNodes)
		}
		v.sites[node.SiteName()] = i
		v.checkResources(at, "capacity", node.Capacity)
		v.checkResources(at, "price", node.Price)
		checkAmount(v, at, "fixed_cost", &node.FixedCost, nonNegative)
	}
}

func (v *validator) checkResources(node pointer.Pointer, key string, amounts map[string]Quantity) {
	for resource, amount := range sorted(amounts) {
		if fault := amountFault(float64(amount), nonNegative); fault != "" {
			v.fail(node.Key(key).Key(resource), "%s of %q %s", key, resource, fault)
		}
		if resource == "" {
			v.fail(node.Key(key), "a resource has no name")
		}
		v.resources[resource] = 0
		if len(v.resources) > maxResources {
			v.fail(node.Key(key).Key(resource), "resource %q is past the limit of %d resources", resource, maxResources)
		}
	}
}

func (v *validator) checkNetwork() {
	network, at := v.problem.Network, pointer.Root.Key("network")
	if network == nil {
		return
	}
	for i, site := range network.Sites {
		if site == "" {
			v.fail(at.Item("sites", i), "this site has no name")
		}
		v.sites[site] = i
	}
	v.checkHop(at.Key("within_site"), network.WithinSite)
	v.checkHop(at.Key("default"), network.Default)
	directions := make(map[[2]string]int, len(network.Links))
	for i := 0; i < len(network.Links) && v.err == nil; i++ {
		link, linkAt := &network.Links[i], at.Item("links", i)
		for _, ends := range v.checkLink(linkAt, link) {
			if first, taken := directions[ends]; taken {
				v.fail(linkAt, "duplicate link from %q to %q%s", ends[0], ends[1], v.firstAt(at.Item("links", first)))
			}
			directions[ends] = i
		}
	}
}

func (v *validator) checkHop(at pointer.Pointer, hop *Hop) {
	if hop != nil {
		checkAmount(v, at, "cost", &hop.Cost, nonNegative)
		checkAmount(v, at, "latency", hop.Latency, nonNegative)
	}
}

// checkLink returns the directions in which a link runs.
func (v *validator) checkLink(at pointer.Pointer, link *Link) [][2]string {
	var directions [][2]string
	switch {
	case len(link.Between) == 2 && link.From == "" && link.To == "":
		a, b := link.Between[0], link.Between[1]
		v.refer(v.sites, "site", a, item(at, "between", 0))
		v.refer(v.sites, "site", b, item(at, "between", 1))
		directions = [][2]string{{a, b}, {b, a}}
	case link.Between == nil && link.From != "" && link.To != "":
		v.refer(v.sites, "site", link.From, field(at, "from"))
		v.refer(v.sites, "site", link.To, field(at, "to"))
		directions = [][2]string{{link.From, link.To}}
	default:
		v.fail(at, "a link needs either between, with two sites, or both from and to")
		return nil
	}
	if site := directions[0][0]; site == directions[0][1] {
		v.fail(at, "a link joins site %q to itself; within_site covers that", site)
	}
	checkAmount(v, at, "cost", link.Cost, nonNegative)
	checkAmount(v, at, "latency", link.Latency, nonNegative)
	checkAmount(v, at, "bandwidth", link.Bandwidth, nonNegative)
	return directions
}
