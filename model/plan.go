package model

// Plan says where each replica runs, and what that costs.
type Plan struct {
	Version int     `json:"version"`
	Status  Status  `json:"status,omitzero"`
	Solver  string  `json:"solver,omitzero"`
	Seconds float64 `json:"seconds"`

	// Cost, Welfare and Breakdown mean nothing if Status is Infeasible or Unknown.
	Cost float64 `json:"cost"`
	// Bound is a proved lower bound on the cost of any plan; nil if there is none.
	Bound *float64 `json:"bound,omitzero"`
	// Gap is (Cost - Bound) over the larger of their magnitudes.
	Gap *float64 `json:"gap,omitzero"`
	// Welfare is the sum of all values minus Cost.
	Welfare   float64   `json:"welfare"`
	Breakdown Breakdown `json:"breakdown"`

	// Peak is the greatest share of any capacity in use; nil if no node has a capacity.
	Peak *float64 `json:"peak,omitzero"`
	// Headroom is the greatest factor by which every rate and load can grow before
	// Bottleneck breaks. Both are nil if nothing that grows meets a limit.
	Headroom   *float64    `json:"headroom,omitzero"`
	Bottleneck *Bottleneck `json:"bottleneck,omitzero"`
	// GoalBound is the best headroom or peak that any plan can have, if that was the goal.
	GoalBound *float64 `json:"goal_bound,omitzero"`

	// Parallelism maps "query/operator" to its number of replicas, where berth chose it.
	Parallelism map[string]int `json:"parallelism,omitempty"`
	// Placement maps "query/operator", with "#index" after an operator that has several
	// replicas (see Query.ReplicaName), to a node. A replica that does not run is absent.
	Placement map[string]string `json:"placement"`
	// Rejected names the queries that do not run.
	Rejected []string `json:"rejected"`
	// Dropped names the operators left out of queries that run.
	Dropped    []string    `json:"dropped,omitempty"`
	Violations []Violation `json:"violations"`

	// Standby names the nodes that are paid for and host nothing, so that a loss is survived.
	Standby []string `json:"standby,omitempty"`
	// Failover maps each loss of Problem.Survive to the new nodes of the replicas that it
	// displaces. A loss is named by its value, or by "label=value" if Survive has several items.
	Failover map[string]map[string]string `json:"failover,omitempty"`

	// Moves lists the replicas that chose to leave their node in Options.From.
	Moves []Move `json:"moves,omitempty"`
	// ForcedMoves lists those whose old node is gone or no longer allowed.
	ForcedMoves []Move `json:"forced_moves,omitempty"`

	// Tenants has an account for every tenant of a market. In any other plan it is
	// nil, as are Hosting and Surplus.
	Tenants map[string]Account `json:"tenants,omitzero"`
	// Hosting is the cluster's cost: prices and fixed costs.
	Hosting *float64 `json:"hosting,omitzero"`
	// Surplus is payments less rebates and Hosting. It may be negative.
	Surplus *float64 `json:"surplus,omitzero"`
	// Cells is set if the market was split.
	Cells *Cells `json:"cells,omitzero"`
	// Stats is set in a market's plan, and if DPOP ran.
	Stats *Stats `json:"stats,omitzero"`

	// Causes says why there is no placement, if Status is Infeasible or Unknown. In a usable
	// plan it names the operators of rejected queries that no node can take.
	Causes []string `json:"causes,omitempty"`
	// Notes holds what a reader of the result should be told, such as why it has no bound.
	Notes []string `json:"notes,omitempty"`

	// Source, if set, lets errors name a file and line.
	Source Source `json:"-"`
}

// Status says what is known about a plan.
type Status string

// The statuses of a plan.
const (
	Optimal    Status = "optimal"    // within every limit, and proved the cheapest
	Feasible   Status = "feasible"   // within every limit
	Infeasible Status = "infeasible" // proved: no placement meets every limit
	Unknown    Status = "unknown"    // no placement was found, nor a proof
	Violated   Status = "violated"   // the checked placement breaks a limit
)

// Usable reports whether the plan holds a placement that meets every limit.
func (s Status) Usable() bool { return s == Optimal || s == Feasible }

// Breakdown splits a cost into its terms.
type Breakdown struct {
	Operators float64 `json:"operators,omitzero"`
	Traffic   float64 `json:"traffic,omitzero"`
	Prices    float64 `json:"prices,omitzero"`
	Fixed     float64 `json:"fixed,omitzero"`
	Moves     float64 `json:"moves,omitzero"`
	Penalties float64 `json:"penalties,omitzero"`
	// Utilities is negative when something is gained.
	Utilities float64 `json:"utilities,omitzero"`
	// Lost is the value rejected or dropped.
	Lost float64 `json:"lost,omitzero"`
}

// Total returns the sum of the terms.
func (b Breakdown) Total() float64 {
	return b.Operators + b.Traffic + b.Prices + b.Fixed + b.Moves + b.Penalties + b.Utilities + b.Lost
}

// Violation is a limit that a placement breaks.
type Violation struct {
	Kind    ViolationKind `json:"kind"`
	Subject string        `json:"subject"`
	Limit   float64       `json:"limit"`
	Actual  float64       `json:"actual"`
}

// ViolationKind names a kind of limit.
type ViolationKind string

// The kinds of limit, each with its subject.
const (
	ViolatesCapacity  ViolationKind = "capacity"  // "node/resource"
	ViolatesBandwidth ViolationKind = "bandwidth" // "site->site"
	ViolatesLatency   ViolationKind = "latency"   // a query
	ViolatesRoute     ViolationKind = "route"     // a stream between sites that no route joins
	ViolatesNodes     ViolationKind = "nodes"     // a replica on a node that it may not use
	ViolatesUnplaced  ViolationKind = "unplaced"  // a query or operator that must run
	ViolatesRule      ViolationKind = "rule"      // a hard rule
	ViolatesMoves     ViolationKind = "moves"     // Options.MaxMoves
	ViolatesMaxLoad   ViolationKind = "max_load"  // "replica/resource"
	ViolatesSurvive   ViolationKind = "survive"   // a loss, and what its failover breaks
)

// Bottleneck is the limit that breaks first as the rates grow: a capacity, a bandwidth or a
// max_load. Actual is what is used of it at the stated rates.
type Bottleneck struct {
	Kind    ViolationKind `json:"kind"`
	Subject string        `json:"subject"`
	Limit   float64       `json:"limit"`
	Actual  float64       `json:"actual"`
}

// Frontier lists the least cost at each headroom, both ascending.
type Frontier struct {
	Points []FrontierPoint `json:"points"`
}

// FrontierPoint is the cost of the cheapest plan found with some headroom.
type FrontierPoint struct {
	Headroom float64 `json:"headroom"`
	Cost     float64 `json:"cost"`
	// Bound is a proved lower bound on the cost of any plan with that headroom; nil if there is none.
	Bound *float64 `json:"bound,omitzero"`
}

// Move is a replica's change of node.
type Move struct {
	Operator string `json:"operator"`
	From     string `json:"from"`
	To       string `json:"to"`
}
