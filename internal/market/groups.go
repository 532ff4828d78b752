package market

import (
	"bytes"
	"crypto/sha256"
	"slices"

	"github.com/berth-placement/berth/internal/disjoint"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/model"
)

// dealQueries returns the queries of each cell.
func dealQueries(in *instance.Instance, cells int) [][]model.Query {
	cellOf, count := Deal(in.Tenants, ruleBonds(in), cells)
	return queriesBy(in, cellOf, count)
}

// queriesBy sorts the queries into their tenants' groups.
func queriesBy(in *instance.Instance, groupOf []int, groups int) [][]model.Query {
	queries := make([][]model.Query, groups)
	for q := range in.Queries {
		g := groupOf[in.Queries[q].Tenant]
		queries[g] = append(queries[g], in.Problem.Queries[q])
	}
	return queries
}

// Deal returns each tenant's cell, and how many cells have one. Tenants are dealt
// in turn, in the order of their names' SHA-256; those in a bond go together.
func Deal(tenants []string, bonds [][]int32, cells int) (cellOf []int, count int) {
	order, hashes := make([]int32, len(tenants)), make([][sha256.Size]byte, len(tenants))
	for t, name := range tenants {
		order[t], hashes[t] = int32(t), sha256.Sum256([]byte(name))
	}
	slices.SortFunc(order, func(a, b int32) int { return bytes.Compare(hashes[a][:], hashes[b][:]) })
	cellOf, groups := connect(order, bonds)
	count = min(cells, groups)
	for t := range cellOf {
		cellOf[t] %= count
	}
	return cellOf, count
}

// ruleBonds lists the tenants of each rule across queries.
func ruleBonds(in *instance.Instance) (bonds [][]int32) {
	for i := range in.Rules {
		if rule := &in.Rules[i]; rule.Query == instance.None {
			var tenants []int32
			for _, op := range rule.Operators {
				tenants = append(tenants, in.Queries[in.Operators[op].Query].Tenant)
			}
			bonds = append(bonds, tenants)
		}
	}
	return bonds
}

// connect numbers the groups of tenants that bonds join, in the order given.
func connect(order []int32, bonds [][]int32) (groupOf []int, groups int) {
	sets := disjoint.New(len(order))
	for _, tenants := range bonds {
		for _, t := range tenants {
			sets.Join(tenants[0], t)
		}
	}
	groupOf = slices.Repeat([]int{-1}, len(order))
	for _, t := range order {
		root := sets.Find(t)
		if groupOf[root] < 0 {
			groupOf[root] = groups
			groups++
		}
		groupOf[t] = groupOf[root]
	}
	return groupOf, groups
}

// independent groups the queries of tenants that a node, a rule or a limited
// link could join.
func independent(in *instance.Instance) [][]model.Query {
	bonds, streaming := make([][]int32, len(in.Nodes)), []int32(nil)
	for q := range in.Queries {
		query := &in.Queries[q]
		if in.Network.Limited && query.Streams.Len() > 0 {
			streaming = append(streaming, query.Tenant)
		}
		for op := range query.Operators.All() {
			for _, node := range in.Operators[op].Domain.Nodes {
				if last := len(bonds[node]) - 1; last < 0 || bonds[node][last] != query.Tenant {
					bonds[node] = append(bonds[node], query.Tenant)
				}
			}
		}
	}
	order := make([]int32, len(in.Tenants))
	for t := range order {
		order[t] = int32(t)
	}
	groupOf, count := connect(order, slices.Concat(bonds, ruleBonds(in), [][]int32{streaming}))
	return queriesBy(in, groupOf, count)
}
