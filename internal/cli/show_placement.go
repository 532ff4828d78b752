package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-placement/berth/internal/amount"
	"github.com/berth-placement/berth/internal/numbered"
	"github.com/berth-placement/berth/model"
)

const (
	// mostListed is the greatest parallelism at which each replica gets a row.
	mostListed = 4
	// namesInCell is how many nodes a cell names.
	namesInCell = 4
)

// catalogue finds the entry of a problem that a node in a plan stands for.
type catalogue map[string]*model.Node

func catalogueOf(problem *model.Problem) catalogue {
	c := make(catalogue, len(problem.Nodes))
	for i := range problem.Nodes {
		c[problem.Nodes[i].Name] = &problem.Nodes[i]
	}
	return c
}

func (c catalogue) entry(node string) *model.Node {
	if entry := c[node]; entry != nil && entry.Count == nil {
		return entry
	}
	stem, _ := numbered.Split(node)
	return c[stem]
}

// placementRows lists where the operators run, in the problem's order. Unless whole, it
// names only the first nodes of a wide operator at each site.
func placementRows(problem *model.Problem, plan *model.Plan, whole bool) (rows [][]string) {
	nodes := catalogueOf(problem)
	for _, query := range problem.Queries {
		for _, op := range query.Operators {
			if chosen, ok := plan.Parallelism[query.Name+"/"+op.Name]; ok {
				op.Parallelism = chosen
			}
			var hosts []string
			for i := range op.Replicas() {
				name := query.ReplicaName(&op, i)
				switch node, runs := plan.Placement[name]; {
				case runs && op.Replicas() <= mostListed:
					rows = append(rows, []string{name, node, nodes.entry(node).SiteName()})
				case runs:
					hosts = append(hosts, node)
				}
			}
			if len(hosts) > 0 {
				rows = append(rows, countRows(query.Name+"/"+op.Name, hosts, nodes, whole)...)
			}
		}
	}
	return rows
}

// countRows shows the nodes of a wide operator's replicas as counts, with a row for each site.
func countRows(operator string, hosts []string, nodes catalogue, whole bool) (rows [][]string) {
	bySite := map[string][]string{}
	for _, node := range hosts {
		site := nodes.entry(node).SiteName()
		bySite[site] = append(bySite[site], node)
	}
	for _, site := range slices.SortedFunc(maps.Keys(bySite), compareNames) {
		cells := countCells(bySite[site], whole)
		rows = append(rows, []string{"", cells[0], times(site, len(bySite[site]))})
		for _, cell := range cells[1:] {
			rows = append(rows, []string{"", cell, ""})
		}
	}
	rows[0][0] = times(operator, len(hosts))
	return rows
}

// failoverRows says, for each loss, how many replicas move and to which nodes.
func failoverRows(plan *model.Plan, whole bool) (rows [][]string) {
	for _, loss := range slices.SortedFunc(maps.Keys(plan.Failover), compareNames) {
		cells := countCells(slices.Collect(maps.Values(plan.Failover[loss])), whole)
		rows = append(rows, []string{loss, fmt.Sprint(len(plan.Failover[loss])), cells[0]})
		for _, cell := range cells[1:] {
			rows = append(rows, []string{"", "", cell})
		}
	}
	return rows
}

func times(name string, count int) string { return fmt.Sprintf("%s ×%d", name, count) }

// compareNames puts node-2 before node-10.
func compareNames(a, b string) int {
	const digits = "0123456789"
	return cmp.Or(strings.Compare(strings.TrimRight(a, digits), strings.TrimRight(b, digits)), len(a)-len(b), strings.Compare(a, b))
}

// countCells counts how often each node occurs, in one or more cells that go one below
// another. Unless whole, it cuts the list to one cell.
func countCells(nodes []string, whole bool) (cells []string) {
	counts := map[string]int{}
	for _, node := range nodes {
		counts[node]++
	}
	var counted []string
	for _, node := range slices.SortedFunc(maps.Keys(counts), compareNames) {
		counted = append(counted, times(node, counts[node]))
	}
	if !whole || len(counted) == 0 {
		return []string{shortList(counted)}
	}
	for chunk := range slices.Chunk(counted, namesInCell) {
		cells = append(cells, strings.Join(chunk, ", "))
	}
	return cells
}

// shortList joins the first few names, and counts the rest.
func shortList(names []string) string {
	if len(names) <= namesInCell {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:namesInCell-1], ", "), len(names)-namesInCell+1)
}

// purchase is a kind of node, as a buyer sees it.
type purchase struct {
	site, capacity string
	fixedCost      model.Quantity
}

// purchaseRows sums up the nodes with a fixed cost that a plan pays for, in the problem's order.
func purchaseRows(problem *model.Problem, plan *model.Plan) (rows [][]string) {
	nodes, paid := catalogueOf(problem), map[*model.Node]int{}
	seen := map[string]bool{}
	for _, node := range slices.AppendSeq(slices.Clone(plan.Standby), maps.Values(plan.Placement)) {
		if !seen[node] {
			seen[node] = true
			paid[nodes.entry(node)]++
		}
	}
	var kinds []purchase
	counts, names := map[purchase]int{}, map[purchase][]string{}
	for i := range problem.Nodes {
		node := &problem.Nodes[i]
		if node.FixedCost == 0 || paid[node] == 0 {
			continue
		}
		kind := purchase{node.SiteName(), capacityText(node), node.FixedCost}
		if counts[kind] == 0 {
			kinds = append(kinds, kind)
		}
		counts[kind] += paid[node]
		names[kind] = append(names[kind], node.Name)
	}
	for _, kind := range kinds {
		rows = append(rows, []string{
			fmt.Sprint(counts[kind]), shortList(names[kind]), kind.site, kind.capacity,
			number(float64(kind.fixedCost)), number(float64(counts[kind]) * float64(kind.fixedCost)),
		})
	}
	return rows
}

func capacityText(node *model.Node) string {
	var parts []string
	for _, resource := range slices.Sorted(maps.Keys(node.Capacity)) {
		parts = append(parts, resource+" "+amount.Text(float64(node.Capacity[resource])))
	}
	return strings.Join(parts, ", ")
}
