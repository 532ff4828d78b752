package overlay

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/lower"
	"github.com/berth-placement/berth/internal/market/mdpop"
	"github.com/berth-placement/berth/internal/overlay/party"
	"github.com/berth-placement/berth/model"
)

// knownServer is a server that has taken part in a plan.
type knownServer struct {
	Offer *model.Problem `json:"offer"`
	// Missed counts the periods since it last answered.
	Missed int `json:"missed,omitzero"`
}

// serverGrace is for how many periods the last plan repeats in the hope that a
// server returns. After that its nodes are closed: they keep their names and
// links, so that tenants' files stay valid, but host nothing.
const serverGrace = 3

func (s knownServer) closed() bool { return s.Missed >= serverGrace }

// serversAfter returns the servers known once the period is committed. Offers
// that led to no plan are not kept.
func (p *period) serversAfter(repeated bool) map[party.ID]knownServer {
	servers := map[party.ID]knownServer{}
	for id, server := range p.plan.Servers {
		server.Missed++
		if p.offers[id] != nil {
			server.Missed = 0
		}
		if p.enrolled[id] {
			servers[id] = server
		}
	}
	for id, offer := range p.offers {
		if !repeated {
			servers[id] = knownServer{Offer: offer}
		}
	}
	return servers
}

// errNoServer says that no server is present, and none is worth waiting for.
var errNoServer = errors.New("no server is present")

// draftTerms merges the servers' offers, and lists the tenants.
func (r *round) draftTerms() (*terms, error) {
	t := &terms{Cluster: &model.Problem{}, Split: r.options.Market.Market.Cells > 1, Memory: r.options.Market.Memory}
	var offers []*model.Problem
	for _, id := range withRole(party.Server, r.parties()) {
		server := mdpop.Server{Name: id.Name(), Nodes: nodeNames(r.offers[id].Nodes...)}
		t.Cluster.Nodes = append(t.Cluster.Nodes, r.offers[id].Nodes...)
		t.Servers = append(t.Servers, server)
		offers = append(offers, r.offers[id])
	}
	for _, id := range slices.Sorted(maps.Keys(r.plan.Servers)) {
		switch server := r.plan.Servers[id]; {
		case r.present[id] || !r.enrolled[id]:
		case !server.closed():
			return nil, fmt.Errorf("%s is absent", id)
		case len(t.Servers) > 0:
			t.addClosed(server.Offer.Nodes)
			offers = append(offers, server.Offer)
		}
	}
	if len(t.Servers) == 0 {
		return nil, errNoServer
	}
	err := mergeOffers(t.Cluster, offers)
	if err == nil {
		_, err = instance.Compile(&model.Problem{Nodes: t.Cluster.Nodes, Network: t.Cluster.Network})
	}
	if err != nil {
		return nil, fmt.Errorf("the servers' files do not merge: %w", err)
	}
	for _, id := range withRole(party.Tenant, r.parties()) {
		t.Tenants = append(t.Tenants, id.Name())
	}
	return t, nil
}

// eachNode gives each node that has a count an entry of its own.
func eachNode(nodes []model.Node) []model.Node {
	expanded, _ := lower.Expand(&model.Problem{Nodes: nodes}, 1) // only queries can make it fail
	return expanded.Nodes
}

func nodeNames(nodes ...model.Node) (names []string) {
	for _, node := range eachNode(nodes) {
		names = append(names, node.Name)
	}
	return names
}

// addClosed gives the first server an absent one's nodes, with no room on them.
func (t *terms) addClosed(nodes []model.Node) {
	taken := map[string]bool{}
	for _, node := range t.Cluster.Nodes {
		taken[node.Name] = true
	}
	for _, node := range nodes {
		if !taken[node.Name] {
			capacity := map[string]model.Quantity{}
			maps.Copy(capacity, node.Capacity)
			node.Capacity, capacity[model.OperatorsResource] = capacity, 0
			t.Cluster.Nodes = append(t.Cluster.Nodes, node)
			t.Servers[0].Nodes = append(t.Servers[0].Nodes, nodeNames(node)...)
		}
	}
}

// mergeOffers gives a cluster the offers' networks and rules. Servers may repeat
// one another, but not disagree.
func mergeOffers(cluster *model.Problem, offers []*model.Problem) error {
	for _, offer := range offers {
		cluster.Rules = append(cluster.Rules, offer.Rules...)
		part := offer.Network
		if part == nil {
			continue
		}
		n := cmp.Or(cluster.Network, &model.Network{})
		if differ(n.Default, part.Default) || differ(n.WithinSite, part.WithinSite) {
			return errors.New("they disagree on the network's default or within_site")
		}
		n.Default, n.WithinSite = cmp.Or(n.Default, part.Default), cmp.Or(n.WithinSite, part.WithinSite)
		n.Sites, n.Links, cluster.Network = distinct(append(n.Sites, part.Sites...)), distinct(append(n.Links, part.Links...)), n
	}
	cluster.Rules = distinct(cluster.Rules)
	return nil
}

func differ(a, b *model.Hop) bool { return a != nil && b != nil && !reflect.DeepEqual(a, b) }

// distinct drops repeats from a list that was decoded from JSON.
func distinct[T string | model.Link | model.Rule](list []T) []T {
	seen := map[string]bool{}
	return slices.DeleteFunc(list, func(element T) bool {
		key, _ := json.Marshal(element)
		repeat := seen[string(key)]
		seen[string(key)] = true
		return repeat
	})
}
