package explain

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-placement/berth/internal/amount"
	"github.com/berth-placement/berth/internal/instance"
	"github.com/berth-placement/berth/internal/pointer"
)

// Requirement is one thing that a problem insists on.
type Requirement struct {
	Kind RequirementKind `json:"kind"`
	Text string          `json:"text"`
	// Pointer is its place in the merged problem, as a JSON Pointer.
	Pointer string `json:"pointer,omitzero"`
	File    string `json:"file,omitzero"`
	Line    int    `json:"line,omitzero"`

	id requirementID
}

// requirementID tells apart the requirements of a problem.
type requirementID struct {
	kind RequirementKind
	// index is that of its query, operator, rule, node, link or loss.
	index int32
	// key is its label or resource, or the place of its stream in the query.
	key string
}

// RequirementKind names the field that makes a requirement.
type RequirementKind string

// The kinds of requirement, each with what giving it up means.
const (
	MustRun    RequirementKind = "run"       // the query may be rejected
	MaxLatency RequirementKind = "latency"   // the limit is gone
	Pin        RequirementKind = "pin"       // likewise
	NodeList   RequirementKind = "nodes"     // likewise
	Label      RequirementKind = "require"   // one label is not required
	Route      RequirementKind = "route"     // the stream is gone
	HardRule   RequirementKind = "rule"      // the rule is gone
	Capacity   RequirementKind = "capacity"  // one resource of one node is unlimited
	Bandwidth  RequirementKind = "bandwidth" // the link is unlimited
	MaxMoves   RequirementKind = "moves"     // any number of replicas may move
	MaxLoad    RequirementKind = "max_load"  // a replica can take any load of one resource
	Headroom   RequirementKind = "headroom"  // only the stated rates must be carried
	Survival   RequirementKind = "survive"   // that kind of loss need not be survived
)

// requirements lists them all, without their words.
func requirements(in *instance.Instance) (list []Requirement) {
	add := func(holds bool, kind RequirementKind, index int32, key string) {
		if holds {
			list = append(list, Requirement{Kind: kind, id: requirementID{kind, index, key}})
		}
	}
	for q := range int32(len(in.Queries)) {
		query := &in.Queries[q]
		add(!query.Optional, MustRun, q, "")
		add(query.HasLatencyLimit(), MaxLatency, q, "")
		for op := range query.Operators.All() {
			spec := in.OperatorSpec(op)
			add(spec.Pin != "", Pin, op, "")
			add(spec.Nodes != nil, NodeList, op, "")
			for _, label := range slices.Sorted(maps.Keys(spec.Require)) {
				add(true, Label, op, label)
			}
			for _, resource := range slices.Sorted(maps.Keys(spec.MaxLoad)) {
				add(true, MaxLoad, op, resource)
			}
		}
		for i := range in.Problem.Queries[q].Streams {
			add(in.Network.Split, Route, q, strconv.Itoa(i))
		}
	}
	for i := range in.Rules {
		add(in.Rules[i].Hard(), HardRule, int32(i), "")
	}
	for cell, capacity := range in.Capacity {
		add(!math.IsInf(capacity, 1), Capacity, int32(cell/len(in.Resources)), in.Resources[cell%len(in.Resources)])
	}
	if in.Network.Limited {
		for i, link := range in.Problem.Network.Links {
			add(link.Bandwidth != nil, Bandwidth, int32(i), "")
		}
	}
	for i := range in.Problem.Survive {
		add(true, Survival, int32(i), "")
	}
	add(in.MinHeadroom > 1, Headroom, 0, "")
	add(in.MaxMoves < in.Replicas(), MaxMoves, 0, "")
	return list
}

// word fills in the text and the position.
func (r *Requirement) word(in *instance.Instance) {
	var at pointer.Pointer
	switch i := r.id.index; r.Kind {
	case MustRun:
		at, r.Text = instance.QueryPointer(i), fmt.Sprintf("query %s must run%s", in.Queries[i].Name, needs(in, &in.Queries[i]))
	case MaxLatency:
		at, r.Text = instance.QueryPointer(i).Key("max_latency"), fmt.Sprintf("query %s has a max_latency of %s ms", in.Queries[i].Name, amount.Number(in.Queries[i].MaxLatency))
	case Pin:
		at, r.Text = in.OperatorPointer(i).Key("pin"), fmt.Sprintf("%s is pinned to %s", in.OperatorName(i), in.OperatorSpec(i).Pin)
	case NodeList:
		at, r.Text = in.OperatorPointer(i).Key("nodes"), fmt.Sprintf("%s may use only [%s]", in.OperatorName(i), strings.Join(in.OperatorSpec(i).Nodes, ", "))
	case Label:
		at, r.Text = in.OperatorPointer(i).Key("require").Key(r.id.key), fmt.Sprintf("%s requires %s", in.OperatorName(i), requirementText(r.id.key, in.OperatorSpec(i).Require[r.id.key]))
	case Route:
		place, _ := strconv.Atoi(r.id.key)
		query := &in.Problem.Queries[i]
		at = instance.QueryPointer(i).Item("streams", place)
		r.Text = fmt.Sprintf("%s/%s sends a stream to %[1]s/%[3]s", query.Name, query.Streams[place].From, query.Streams[place].To)
	case HardRule:
		at, r.Text = in.RulePointer(i), "rule "+in.RuleName(&in.Rules[i])
	case Capacity:
		node := &in.Problem.Nodes[i]
		at, r.Text = pointer.Root.Item("nodes", int(i)).Key("capacity").Key(r.id.key), fmt.Sprintf("node %s has %s %s", node.Name, amount.Text(float64(node.Capacity[r.id.key])), r.id.key)
	case Bandwidth:
		link := &in.Problem.Network.Links[i]
		at = pointer.Root.Key("network").Item("links", int(i)).Key("bandwidth")
		r.Text = fmt.Sprintf("link %s has a bandwidth of %s", cmp.Or(strings.Join(link.Between, "<->"), link.From+"->"+link.To), amount.Number(float64(*link.Bandwidth)))
	case MaxLoad:
		at = in.OperatorPointer(i).Key("max_load").Key(r.id.key)
		r.Text = fmt.Sprintf("a replica of %s can take a load of %s %s", in.OperatorName(i), amount.Text(float64(in.OperatorSpec(i).MaxLoad[r.id.key])), r.id.key)
	case Survival:
		at, r.Text = pointer.Root.Item("survive", int(i)), "the loss of any "+cmp.Or(in.Problem.Survive[i].By, "node")+" must be survived"
	case Headroom:
		r.Text = "the rates must be able to grow by a factor of " + amount.Number(in.MinHeadroom)
		return
	case MaxMoves:
		r.Text = fmt.Sprintf("at most %d replicas may move", in.MaxMoves)
		return
	}
	position := in.Problem.Locate(string(at))
	r.Pointer, r.File, r.Line = string(at), position.File, position.Line
}

// needs words the least that a query's operators demand together, unshared.
func needs(in *instance.Instance, query *instance.Query) string {
	var parts []string
	for r, resource := range in.Resources {
		total := 0.0
		for id := range query.Operators.All() {
			if op := &in.Operators[id]; !op.Optional && len(op.Domain.Nodes) > 0 {
				least, _ := op.Demand[r].Range(op.Domain)
				total += least * float64(op.Replicas.Len())
				if op.Weighted() { // Demand has only the lightest replica's load
					total += op.Growth.Load[r] * (1 - op.Growth.LeastPart*float64(op.Replicas.Len()))
				}
			}
		}
		if total > 0 {
			parts = append(parts, amount.Text(total)+" "+resource)
		}
	}
	if parts == nil {
		return ""
	}
	return ", and demands " + strings.Join(parts, ", ")
}
