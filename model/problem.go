// Package model defines problems, plans and the interfaces that extend berth,
// as users see them in files and in Go. docs/format.md describes each field.
//
// Later releases may add fields to the structs, and constants to sets such as Status and
// ViolationKind. The interfaces gain no methods.
package model

import (
	"slices"
	"strconv"
)

// Version is the newest format version of problems and plans.
const Version = 1

// Problem is a network of nodes and the queries to place on it.
type Problem struct {
	// Version is the format version; 0 stands for 1.
	Version int    `json:"version,omitzero"`
	Nodes   []Node `json:"nodes,omitempty"`
	// Network prices traffic. Without one, any two nodes cost 1.
	Network *Network `json:"network,omitzero"`
	Queries []Query  `json:"queries,omitempty"`
	// Rules hold across queries: hard apart, together and spread only, over
	// operators named "query/operator".
	Rules []Rule `json:"rules,omitempty"`
	// Survive lists the losses of nodes that a plan must be ready for.
	Survive []Survival `json:"survive,omitempty"`

	// Source, if set, lets errors name a file and line.
	Source Source `json:"-"`
}

// Survival asks that a plan can lose all the nodes with any one value of a label.
type Survival struct {
	// By is the label; each node is lost by itself if it is empty.
	By string `json:"by,omitzero"`
}

// OperatorsResource is the built-in resource of which each running replica uses one.
const OperatorsResource = "operators"

// Node is a machine that can host operators.
type Node struct {
	Name string `json:"name"`
	// Count, if set, makes this that many equal nodes, Name-1 to Name-N.
	Count *int `json:"count,omitzero"`
	// Site is the node's place in the network; its name if empty.
	Site   string            `json:"site,omitzero"`
	Labels map[string]string `json:"labels,omitempty"`
	// Capacity limits resources. A node has none of a resource that it omits
	// and another node limits, except for OperatorsResource.
	Capacity map[string]Quantity `json:"capacity,omitempty"`
	// Price is the cost per unit of a resource used.
	Price map[string]Quantity `json:"price,omitempty"`
	// FixedCost is paid if the node hosts anything.
	FixedCost Quantity `json:"fixed_cost,omitzero"`
}

// SiteName returns the node's site, which defaults to its name.
func (n *Node) SiteName() string {
	if n.Site == "" {
		return n.Name
	}
	return n.Site
}

// Label returns the value of a label. The key "site" gives the node's site,
// unless the node has a label of that name.
func (n *Node) Label(key string) (string, bool) {
	value, ok := n.Labels[key]
	if !ok && key == "site" {
		return n.SiteName(), true
	}
	return value, ok
}

// Network gives the cost and latency of traffic between two nodes.
type Network struct {
	// Sites names sites that links may use although no node is there.
	Sites []string `json:"sites,omitempty"`
	// WithinSite joins two nodes of one site; free and instant if nil.
	WithinSite *Hop `json:"within_site,omitzero"`
	// Default joins two sites that have no link. If nil, their traffic takes
	// the cheapest route over links.
	Default *Hop   `json:"default,omitzero"`
	Links   []Link `json:"links,omitempty"`
}

// SiteNames returns, in order and once each, Sites and the sites that links join.
func (n *Network) SiteNames() []string {
	sites := slices.Clone(n.Sites)
	for _, link := range n.Links {
		sites = append(append(sites, link.Between...), link.From, link.To)
	}
	slices.Sort(sites)
	return slices.DeleteFunc(slices.Compact(sites), func(site string) bool { return site == "" })
}

// Hop is the cost per unit of rate, and the latency, between two nodes.
type Hop struct {
	Cost    Quantity `json:"cost"`
	Latency *Millis  `json:"latency,omitzero"`
}

// Link joins two sites: both ways with Between, one way with From and To.
type Link struct {
	Between []string `json:"between,omitempty"`
	From    string   `json:"from,omitzero"`
	To      string   `json:"to,omitzero"`
	// Cost and Latency come from the network's Default if nil.
	Cost    *Quantity `json:"cost,omitzero"`
	Latency *Millis   `json:"latency,omitzero"`
	// Bandwidth limits the rates that cross the link, in each direction.
	Bandwidth *Quantity `json:"bandwidth,omitzero"`
}

// Query is a graph of operators joined by streams.
type Query struct {
	Name string `json:"name"`
	// Tenant owns the query; the query's name if empty.
	Tenant string `json:"tenant,omitzero"`
	// Value is lost if the query is rejected. If nil, the query must run.
	Value *Quantity `json:"value,omitzero"`
	// MaxLatency limits the query's longest path.
	MaxLatency *Millis    `json:"max_latency,omitzero"`
	Operators  []Operator `json:"operators"`
	Streams    []Stream   `json:"streams,omitempty"`
	Rules      []Rule     `json:"rules,omitempty"`
}

// TenantName returns the query's tenant, which defaults to its name.
func (q *Query) TenantName() string {
	if q.Tenant == "" {
		return q.Name
	}
	return q.Tenant
}

// ReplicaName returns the key in Plan.Placement of a replica of one of the query's
// operators. index is from 0 up to, but not including, op.Replicas().
func (q *Query) ReplicaName(op *Operator, index int) string {
	if op.Replicas() == 1 {
		return q.Name + "/" + op.Name
	}
	return q.Name + "/" + op.Name + "#" + strconv.Itoa(index)
}

// Operator is one step of a query. Its figures are per replica, except for its load.
type Operator struct {
	Name string `json:"name"`
	// Parallelism is the number of replicas; 0 stands for 1.
	Parallelism int `json:"parallelism,omitzero"`
	// MaxParallelism, if not 0, lets berth choose the number of replicas, from
	// Parallelism up to this.
	MaxParallelism int `json:"max_parallelism,omitzero"`
	// Weights gives each replica's part of the load and of the streams; equal if nil.
	Weights []Quantity `json:"weights,omitempty"`

	// Pin, Nodes and Require each narrow the nodes that the operator may use.
	// A nil Nodes allows every node; an empty one allows none.
	Pin     string            `json:"pin,omitzero"`
	Nodes   []string          `json:"nodes,omitzero"`
	Require map[string]Values `json:"require,omitempty"`

	Demand map[string]Figure `json:"demand,omitempty"`
	// Load is what the whole operator uses at the stated rates. Replicas divide it, on
	// top of their Demand. It grows with the rates.
	Load map[string]Quantity `json:"load,omitempty"`
	// LoadPerRate is more Load, for each unit of rate that enters the operator, or that
	// leaves it if no stream enters.
	LoadPerRate map[string]Quantity `json:"load_per_rate,omitempty"`
	// MaxLoad is the most load that one replica can take.
	MaxLoad map[string]Quantity `json:"max_load,omitempty"`

	Cost Figure `json:"cost,omitzero"`
	// Utility is a cost with the sign turned.
	Utility Figure `json:"utility,omitzero"`
	// Latency is the operator's own processing time.
	Latency Millis `json:"latency,omitzero"`
	// Share is a key: replicas with equal key and index on one node take the
	// largest of their demands, once.
	Share string `json:"share,omitzero"`
	// MoveCost is paid by each replica that leaves its node in Options.From.
	MoveCost Quantity `json:"move_cost,omitzero"`
	// Value is lost if the operator is dropped. If nil, the operator runs
	// whenever its query does.
	Value *Quantity `json:"value,omitzero"`
}

// Replicas returns how many replicas the operator has.
func (o *Operator) Replicas() int { return max(o.Parallelism, 1) }

// Stream carries data between two operators of a query, or among the replicas of one.
type Stream struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Rate is the total over all replicas.
	Rate Quantity `json:"rate"`
	// Selectivity, in place of Rate, is the share of all that enters the sender.
	Selectivity *Quantity `json:"selectivity,omitzero"`
	// Partitioning is Shuffle if empty.
	Partitioning Partitioning `json:"partitioning,omitzero"`
	// Inferred marks a rate that an importer could not measure. It changes no cost.
	Inferred bool `json:"inferred,omitzero"`
}

// Partitioning says how a stream's rate is split over pairs of replicas.
type Partitioning string

// The ways to split a stream.
const (
	Shuffle   Partitioning = "shuffle"   // evenly over all pairs
	Forward   Partitioning = "forward"   // evenly over pairs of equal index
	Broadcast Partitioning = "broadcast" // the whole rate to every receiver
	Rescale   Partitioning = "rescale"   // between blocks of one end and single replicas of the other
	Nearest   Partitioning = "nearest"   // to each receiver from the sender that is cheapest to reach
	Local     Partitioning = "local"     // within a node where it can, then within a site
)

// Partitionings returns every way to split a stream.
func Partitionings() []Partitioning {
	return []Partitioning{Shuffle, Forward, Broadcast, Rescale, Nearest, Local}
}

// Rule relates the nodes of several operators. Exactly one of Apart, Together,
// Spread and Over names them.
type Rule struct {
	Apart    []string `json:"apart,omitempty"`
	Together []string `json:"together,omitempty"`
	Spread   []string `json:"spread,omitempty"`
	// By is the label that Apart, Together and Spread compare; the node itself
	// if empty.
	By string `json:"by,omitzero"`
	// MaxSkew is how far the counts of a Spread may differ; 1 if nil.
	MaxSkew *int `json:"max_skew,omitzero"`
	// SkewPenalty makes a Spread soft by degrees. It is paid for each pair of label
	// values, for each unit by which their counts differ beyond MaxSkew.
	SkewPenalty *Quantity `json:"skew_penalty,omitzero"`

	// Over takes exactly one of Must, Utility, Cost and Table.
	Over    []string   `json:"over,omitempty"`
	Must    Expression `json:"must,omitzero"`
	Utility Expression `json:"utility,omitzero"`
	Cost    Expression `json:"cost,omitzero"`
	Table   []Row      `json:"table,omitzero"`
	// Otherwise is the utility when every operator runs and no row matches.
	Otherwise Quantity `json:"otherwise,omitzero"`

	// Penalty makes Apart, Together, Spread or Must soft. It is paid once.
	Penalty *Quantity `json:"penalty,omitzero"`
}

// Row gives the utility of one combination of nodes.
type Row struct {
	// At holds a node for each operator of the rule's Over.
	At      []Location `json:"at"`
	Utility Quantity   `json:"utility,omitzero"`
	// Cost is a utility with the sign turned.
	Cost Quantity `json:"cost,omitzero"`
}
