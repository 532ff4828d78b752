// Package local runs a whole distributed market on one machine, with a process
// for the bank, each server and each tenant.
package local

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/overlay"
	"github.com/berth-placement/berth/internal/overlay/party"
	"github.com/berth-placement/berth/model"
)

// Files are a problem, divided among its parties in a folder.
type Files struct {
	Dir string
	// Servers and Tenants are enrolled, and have their files and credentials.
	Servers, Tenants []party.ID

	stems map[party.ID]string
	// names gives each query its name in the market.
	names map[string]string
}

// Divide writes a valid problem's nodes for at most so many servers, and its
// queries for each tenant, to a folder that holds no market yet.
func Divide(dir string, problem *model.Problem, servers int) (*Files, error) {
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return nil, &model.InputError{Position: model.Position{File: dir}, Cause: "the folder is not empty"}
	}
	f := &Files{Dir: dir, stems: map[party.ID]string{}, names: map[string]string{}}
	parts, err := f.divide(problem, min(servers, len(problem.Nodes)))
	if err != nil {
		return nil, err
	}
	bankDir, err := overlay.OpenBankDir(f.Bank(), overlay.Create)
	if err != nil {
		return nil, err
	}
	defer bankDir.Close()
	for i, id := range slices.Concat(f.Servers, f.Tenants) {
		// The number keeps names apart that differ only in case, or late.
		f.stems[id] = filepath.Join(dir, fmt.Sprintf("%d-%.40s", i+1, party.Escape(id.Name())))
		if err := f.Write(id, parts[id]); err != nil {
			return nil, err
		}
		if err := bankDir.Issue(id, func(c party.Credentials) error { return c.Save(f.Credentials(id)) }); err != nil {
			return nil, err
		}
	}
	return f, nil
}

func (f *Files) divide(problem *model.Problem, servers int) (map[party.ID]*model.Problem, error) {
	parts, owners := map[party.ID]*model.Problem{}, map[string]party.ID{}
	for i := range servers {
		id, n := party.Named(party.Server, fmt.Sprintf("server-%d", i+1)), len(problem.Nodes)
		f.Servers = append(f.Servers, id)
		parts[id] = &model.Problem{Nodes: problem.Nodes[i*n/servers : (i+1)*n/servers]}
	}
	if servers < 1 {
		return nil, &model.InputError{Cause: "a market needs a node, and a server"}
	}
	for _, q := range problem.Queries {
		id, err := party.New(party.Tenant, q.TenantName())
		if err != nil {
			return nil, err
		}
		if parts[id] == nil {
			f.Tenants = append(f.Tenants, id)
			parts[id] = &model.Problem{}
		}
		parts[id].Queries = append(parts[id].Queries, q)
		owners[q.Name] = id
		f.names[q.Name] = overlay.QueryName(q.TenantName(), q.Name)
	}
	first := parts[f.Servers[0]]
	first.Network = problem.Network
	for _, rule := range problem.Clone().Rules {
		members := slices.Concat(rule.Apart, rule.Together, rule.Spread)
		ownerOf := func(member string) party.ID { query, _, _ := strings.Cut(member, "/"); return owners[query] }
		holder := parts[ownerOf(members[0])]
		if slices.ContainsFunc(members, func(m string) bool { return ownerOf(m) != ownerOf(members[0]) }) {
			holder = first
			for _, list := range [][]string{rule.Apart, rule.Together, rule.Spread} {
				for i := range list {
					list[i] = f.qualify(list[i])
				}
			}
		}
		holder.Rules = append(holder.Rules, rule)
	}
	return parts, nil
}

// qualify returns an operator's or a replica's name in the market.
func (f *Files) qualify(name string) string {
	query, rest, _ := strings.Cut(name, "/")
	return f.names[query] + "/" + rest
}

// Unqualified returns a placement from the market under the problem's own names.
func Unqualified(placement map[string]string) map[string]string {
	plain := make(map[string]string, len(placement))
	for name, node := range placement {
		_, own, _ := strings.Cut(name, ":")
		plain[own] = node
	}
	return plain
}

// Write replaces a party's file.
func (f *Files) Write(id party.ID, part *model.Problem) error {
	return format.WriteFile(f.File(id), func(w io.Writer) error { return format.WriteProblem(w, part, format.JSON) })
}

// Bank returns the bank's folder.
func (f *Files) Bank() string { return filepath.Join(f.Dir, "bank") }

// File returns the path of a party's nodes or queries.
func (f *Files) File(id party.ID) string { return f.stems[id] + ".json" }

// Credentials returns the path of a party's credentials.
func (f *Files) Credentials(id party.ID) string { return f.stems[id] + ".creds" }

// Plan returns the path of the placement that a server has adopted.
func (f *Files) Plan(id party.ID) string { return f.stems[id] + ".plan.json" }
