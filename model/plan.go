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

	// Placement maps "query/operator", with "#index" after an operator that has several
	// replicas (see Query.ReplicaName), to a node. A replica that does not run is absent.
	Placement map[string]string `json:"placement"`
	// Rejected names the queries that do not run.
	Rejected []string `json:"rejected"`
	// Dropped names the operators left out of queries that run.
	Dropped    []string    `json:"dropped,omitempty"`
	Violations []Violation `json:"violations"`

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

	// Causes says why there is no placement, if Status is Infeasible or Unknown.
	Causes []string `json:"causes,omitempty"`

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
)

// Move is a replica's change of node.
type Move struct {
	Operator string `json:"operator"`
	From     string `json:"from"`
	To       string `json:"to"`
}
