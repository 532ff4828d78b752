package format

import (
	"fmt"
	"maps"
	"math"

	"github.com/berth-placement/berth/model"
)

const (
	maxParts        = 1 << 20
	maxMachineLinks = 2_000_000
)

// Machine is the set of equal nodes onto which a graph is mapped.
type Machine struct {
	// Hierarchy gives the size of a group at each level, lowest first: 4:8:2 is
	// 4 cores a socket, 8 sockets a host, 2 hosts. One level is a plain partition.
	Hierarchy []int
	// Distances gives the cost between two nodes that first meet at each level.
	Distances []float64
	// Imbalance is the share by which a node may exceed an even load.
	Imbalance float64
}

func (m Machine) check() error {
	refuse := func(format string, args ...any) error {
		return &model.InputError{Cause: fmt.Sprintf(format, args...)}
	}
	if len(m.Hierarchy) == 0 || len(m.Hierarchy) != len(m.Distances) {
		return refuse("the hierarchy has %d levels and %d distances; give one distance a level", len(m.Hierarchy), len(m.Distances))
	}
	if !(m.Imbalance >= 0 && m.Imbalance <= maxParts) {
		return refuse("the imbalance must be a share such as 0.03, not %v", m.Imbalance)
	}
	parts := 1
	for level, size := range m.Hierarchy {
		if size < 1 || size > maxParts/parts {
			return refuse("the number of parts must be from 1 to %d", maxParts)
		}
		parts *= size
		if distance := m.Distances[level]; !(distance >= 0) || math.IsInf(distance, 0) {
			return refuse("a distance must be finite and not negative, not %v", distance)
		}
	}
	if sites := parts / m.Hierarchy[0]; sites*(m.linkedSites()-1)/2 > maxMachineLinks {
		return refuse("the hierarchy needs more than the limit of %d links", maxMachineLinks)
	}
	return nil
}

func product(sizes []int) int {
	total := 1
	for _, size := range sizes {
		total *= size
	}
	return total
}

func (m Machine) parts() int { return product(m.Hierarchy) }

// linkedSites is the number of lowest groups in a group just below the top.
func (m Machine) linkedSites() int { return product(m.Hierarchy[1:max(len(m.Hierarchy)-1, 1)]) }

// capacity is what one node may hold of a total weight.
func (m Machine) capacity(total float64) model.Quantity {
	const roundoff = 1e-14 // 1.15 * 100 is just under 115
	return model.Quantity(math.Floor((1 + m.Imbalance) * math.Ceil(total/float64(m.parts())) * (1 + roundoff)))
}

// build gives the problem's nodes their capacity and network. Each lowest group
// is a site and the top level is the default, so only the levels between them
// need links.
func (m Machine) build(problem *model.Problem, capacity map[string]model.Quantity) {
	for i := range problem.Nodes {
		problem.Nodes[i].Capacity = maps.Clone(capacity)
	}
	top := len(m.Hierarchy) - 1
	if top == 0 && m.Distances[0] == 1 {
		return
	}
	network := &model.Network{Default: &model.Hop{Cost: model.Quantity(m.Distances[top])}}
	problem.Network = network
	if top == 0 {
		return
	}
	network.WithinSite = &model.Hop{Cost: model.Quantity(m.Distances[0])}
	site := func(i int) string { return fmt.Sprint("group-", i+1) }
	for i := range problem.Nodes {
		problem.Nodes[i].Site = site(i / m.Hierarchy[0])
	}
	span := m.linkedSites()
	for a := range m.parts() / m.Hierarchy[0] {
		for b := a + 1; b%span != 0; b++ {
			level := 1
			for size := m.Hierarchy[1]; a/size != b/size; size *= m.Hierarchy[level] {
				level++
			}
			network.Links = append(network.Links,
				model.Link{Between: []string{site(a), site(b)}, Cost: new(model.Quantity(m.Distances[level]))})
		}
	}
}
