// Package instance compiles a problem to dense indices and flat arrays, and
// holds the one evaluator that decides what a placement costs.
//
// Indices follow the problem's order. An operator has one or more replicas, and
// replicas are what solvers place. Memory is linear in the problem's text plus
// its replicas, apart from the tables over pairs of linked sites. An Instance is
// read-only once built, and safe for concurrent use.
package instance

import (
	"iter"
	"math"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/berth-placement/berth/internal/names"
	"github.com/berth-placement/berth/model"
)

// None stands for no index: in an Assignment, a replica that does not run.
const None int32 = -1

// Tolerance is the relative error to which limits hold.
const Tolerance = 1e-9

// Within reports whether an amount meets a limit.
func Within(amount, limit float64) bool { return amount <= limit+Tolerance*limit }

// Assignment gives each replica's node, or None.
type Assignment []int32

// Span is the indices from First up to, but not including, End.
type Span struct{ First, End int32 }

// Len returns the number of indices.
func (s Span) Len() int { return int(s.End - s.First) }

// next returns the n indices that follow.
func (s Span) next(n int) Span { return Span{s.End, s.End + int32(n)} }

// All yields the indices in order.
func (s Span) All() iter.Seq[int32] {
	return func(yield func(int32) bool) {
		for i := s.First; i < s.End; i++ {
			if !yield(i) {
				return
			}
		}
	}
}

// Instance is a compiled problem.
type Instance struct {
	// Problem is the source, as lower.Expand spells it out. Nodes and queries have the same
	// indices there.
	Problem *model.Problem

	Nodes []Node
	// Resources are sorted by name. model.OperatorsResource is among them only if some
	// node limits or prices it, and every operator then demands 1 of it.
	Resources []string
	// Capacity and Price are indexed by node*len(Resources) + resource. A
	// capacity is +Inf where there is no limit.
	Capacity, Price []float64
	Network         *Network

	Tenants   []string // in order of first appearance
	Queries   []Query
	Operators []Operator
	// Streams holds those that split their rate evenly over fixed pairs, and StreamTerms the rest.
	Streams     []Stream
	StreamTerms []StreamTerm
	// Terms holds every term, each of StreamTerms among them.
	Terms []Term
	// Rules holds each query's rules in turn, then those across queries.
	Rules []Rule

	// OperatorOf gives each replica's operator.
	OperatorOf []int32
	// ShareOf gives each replica's share group, or None if no other replica has
	// its key and index. Shares lists the replicas of each group.
	ShareOf []int32
	Shares  [][]int32

	// Home gives each replica the node that it pays MoveCost to leave, or None
	// if it is new, or its old node is gone or no longer allowed.
	Home Assignment
	// MaxMoves limits how many running replicas may be away from Home;
	// math.MaxInt if there is no limit.
	MaxMoves int

	// MinHeadroom is the factor by which rates and loads grow before limits are checked.
	MinHeadroom float64
	// ChosenParallelism is what plans report under Parallelism.
	ChosenParallelism map[string]int

	// TotalValue is the sum of the values of all queries and operators.
	TotalValue float64

	from map[string]string // the old placement, by name
	// fromFits says that every key of from is a replica's name.
	fromFits  bool
	nodeIndex names.Index
	// replicasOf repeats Operator.Replicas where a walk over streams finds it in the cache.
	replicasOf []Span
	// incident and incidentTerms list the Streams and the StreamTerms at each operator.
	incident, incidentTerms adjacency
	termsOf                 [][]Term // by query; nil if there are no terms
	elastic                 bool
	fault                   *atomic.Pointer[model.InputError]
}

// Node is a machine.
type Node struct {
	Name      string
	FixedCost float64
}

// Query owns runs of consecutive operators, replicas, streams and rules.
type Query struct {
	Name   string
	Tenant int32
	// Optional says that the query may be rejected. That loses Value, and the
	// values of its operators.
	Optional bool
	Value    float64
	// MaxLatency is in ms; +Inf if there is no limit.
	MaxLatency float64

	Operators, Replicas, Streams, StreamTerms, Rules Span
	// Order lists the operators so that streams lead forward; nil if the
	// streams form a cycle, which only a query without a latency limit may do.
	Order []int32
}

// Operator holds what its replicas have in common. Figures are per replica.
type Operator struct {
	Name     string
	Query    int32
	Replicas Span
	// Domain is shared by operators with the same restrictions. It may be empty.
	Domain        *Domain
	Cost, Utility Figure
	// Demand is indexed by resource. It includes the load of the replica that has the least.
	Demand []Figure
	// Growth is nil if the operator has neither a load nor weights.
	Growth   *Growth
	Latency  float64 // ms
	MoveCost float64
	// Optional says that a running query may drop all the replicas, for Value.
	Optional bool
	Value    float64
}

// Stream joins two operators. It is not expanded to pairs of replicas, of which
// a shuffle may have billions.
type Stream struct {
	From, To int32
	// Rate is that of one pair of replicas.
	Rate float64
	// Forward pairs replicas of equal index; otherwise all pairs exchange Rate.
	Forward bool
	// Index is the stream's place among those that the problem gives its query.
	Index int32
}

// Other returns the end of the stream that is not op.
func (s *Stream) Other(op int32) int32 { return s.From + s.To - op }

// Replicas returns the number of replicas: the length of an Assignment.
func (in *Instance) Replicas() int { return len(in.OperatorOf) }

// Replicated reports whether some operator has several replicas. If none has, a replica
// has its operator's number.
func (in *Instance) Replicated() bool { return in.Replicas() > len(in.Operators) }

// Operator returns a replica's operator.
func (in *Instance) Operator(replica int32) *Operator { return &in.Operators[in.OperatorOf[replica]] }

// StreamsOf returns the streams into and out of an operator.
func (in *Instance) StreamsOf(op int32) []int32 { return in.incident.of(op) }

// Peers returns the replicas at the other end of a stream from a replica.
func (in *Instance) Peers(s *Stream, replica int32) Span {
	op := in.OperatorOf[replica]
	peers := in.Operators[s.Other(op)].Replicas
	if s.Forward {
		peer := peers.First + replica - in.Operators[op].Replicas.First
		return Span{peer, peer + 1}
	}
	return peers
}

// Pairs yields each sending and receiving replica of a stream.
func (in *Instance) Pairs(s *Stream) iter.Seq2[int32, int32] {
	return func(yield func(from, to int32) bool) {
		for from := range in.Operators[s.From].Replicas.All() {
			for to := range in.Peers(s, from).All() {
				if !yield(from, to) {
					return
				}
			}
		}
	}
}

// OwnCost returns what a replica alone costs its tenant on a node: its cost,
// less its utility, plus its move cost if the node is not its Home.
func (in *Instance) OwnCost(replica, node int32) float64 {
	op := in.Operator(replica)
	cost := op.Cost.On(node) - op.Utility.On(node)
	if in.IsMove(replica, node) {
		cost += op.MoveCost
	}
	return cost
}

// IsMove reports whether running a replica on a node counts as a move.
func (in *Instance) IsMove(replica, node int32) bool {
	home := in.Home[replica]
	return home != None && node != None && node != home
}

// PriceOn returns the price of one replica's demand on a node, unshared.
func (in *Instance) PriceOn(op *Operator, node int32) (total float64) {
	prices := in.Price[int(node)*len(op.Demand):]
	for r := range op.Demand {
		total += prices[r] * op.Demand[r].On(node)
	}
	return total
}

// FitsAlone reports whether an empty node has room for one replica.
func (in *Instance) FitsAlone(op *Operator, node int32) bool {
	capacity := in.Capacity[int(node)*len(op.Demand):]
	for r := range op.Demand {
		if !Within(op.Demand[r].On(node), capacity[r]) {
			return false
		}
	}
	return true
}

// HasLatencyLimit reports whether the query has a max_latency.
func (q *Query) HasLatencyLimit() bool { return !math.IsInf(q.MaxLatency, 1) }

// Empty returns an assignment in which nothing runs.
func (in *Instance) Empty() Assignment { return slices.Repeat(Assignment{None}, in.Replicas()) }

// OperatorName returns "query/operator".
func (in *Instance) OperatorName(op int32) string {
	return in.Queries[in.Operators[op].Query].Name + "/" + in.Operators[op].Name
}

// ReplicaName returns a replica's name in a plan.
func (in *Instance) ReplicaName(replica int32) string {
	var buffer [64]byte
	return string(in.appendReplicaName(buffer[:0], replica))
}

func (in *Instance) appendReplicaName(name []byte, replica int32) []byte {
	op := in.Operator(replica)
	name = append(append(append(name, in.Queries[op.Query].Name...), '/'), op.Name...)
	if op.Replicas.Len() == 1 {
		return name
	}
	return strconv.AppendInt(append(name, '#'), int64(replica-op.Replicas.First), 10)
}

// NodeIndex returns the node with a name.
func (in *Instance) NodeIndex(name string) (int32, bool) {
	node := in.nodeIndex.Find(name)
	return node, node != None
}

// Fault returns the first error that a rule's expression has raised, or nil.
// Solvers see the nodes that raise one as forbidden; whoever reports a result
// must report this instead.
func (in *Instance) Fault() error {
	if err := in.fault.Load(); err != nil {
		return err
	}
	return nil
}
