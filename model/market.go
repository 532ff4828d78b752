package model

// Encoding names a way to express capacity for DPOP. Each is exact.
type Encoding string

// The encodings.
const (
	CliqueEncoding   Encoding = "clique"   // one constraint over all of a node's candidates, as in the paper
	HelpersEncoding  Encoding = "helpers"  // one over a Boolean for each candidate or share key
	CountersEncoding Encoding = "counters" // a chain of counters of the node's load
)

// MarketOptions steer a market, beside the Options that steer its solver.
type MarketOptions struct {
	// Cells splits tenants and capacity into this many separate markets; 1 if 0.
	Cells int
	// Redistribute pays each cell's surplus to the tenants of the next cell.
	Redistribute bool
	// NoReuse solves each economy without a tenant from scratch.
	NoReuse bool
}

// Account is a tenant's outcome. It gains Value - Payment + Rebate.
type Account struct {
	// Value is the tenant's share of welfare: its values less its own costs.
	Value   float64 `json:"value"`
	Payment float64 `json:"payment"`
	Rebate  float64 `json:"rebate"`
	// ForOthers gives what each other tenant would gain without this one, where
	// that is not 0, and ForHosting what the cluster would save. They add up to
	// Payment.
	ForOthers  map[string]float64 `json:"for_others,omitempty"`
	ForHosting float64            `json:"for_hosting,omitzero"`
	// Cell counts from 1; 0 if the market was not split.
	Cell int `json:"cell,omitzero"`
}

// Cells says what splitting a market has cost.
type Cells struct {
	Count int `json:"count"`
	// WelfareBound is at least the welfare of any plan for the whole market. It and
	// the rest are nil if the plan has no Bound.
	WelfareBound *float64 `json:"welfare_bound,omitzero"`
	// GivenUp is WelfareBound less the plan's welfare, and Share that welfare over
	// WelfareBound.
	GivenUp *float64 `json:"given_up,omitzero"`
	Share   *float64 `json:"share,omitzero"`
}
