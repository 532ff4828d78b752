package model

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// Encoding names a way to express capacity for DPOP. Each is exact.
type Encoding string

// The encodings.
const (
	CliqueEncoding   Encoding = "clique"   // one constraint over all of a node's candidates, as in the paper
	HelpersEncoding  Encoding = "helpers"  // one over a Boolean for each candidate or share key
	CountersEncoding Encoding = "counters" // a chain of counters of the node's load
)

// EachTenant is the MarketOptions.Cells that gives every tenant a cell of its own.
const EachTenant = math.MaxInt32

// ParseCells reads a value for MarketOptions.Cells: a number, or "each".
func ParseCells(text string) (int, error) {
	if strings.EqualFold(text, "each") {
		return EachTenant, nil
	}
	cells, err := strconv.Atoi(text)
	if err != nil {
		return 0, errors.New("cells must be a whole number, or each")
	}
	return cells, nil
}

// MarketOptions steer a market, beside the Options that steer its solver.
type MarketOptions struct {
	// Cells deals the tenants into this many cells, which clear in turn, in an order
	// that Options.Seed draws. If it is 0 or 1, the market clears as a whole.
	Cells int
	// Redistribute pays each cell's surplus to the tenants of later cells.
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
	// Cell is the turn of the tenant's cell, from 1; 0 if the market was not split.
	Cell int `json:"cell,omitzero"`
	// Prices gives, by "node/resource", the learned price of a unit of what the tenant
	// takes, where that is not 0. Scarcity is what those prices come to.
	Prices   map[string]float64 `json:"prices,omitempty"`
	Scarcity float64            `json:"scarcity,omitzero"`
	// Regret is the most that the tenant could have gained by another choice in its
	// turn. It is 0 if its choice was proved the best.
	Regret float64 `json:"regret,omitzero"`
}

// Cells says what splitting a market has cost.
type Cells struct {
	Count int `json:"count"`
	// Regret is the sum of the tenants' regrets.
	Regret float64 `json:"regret"`
	// Prices gives, by "node/resource", the mean learned price of the units taken,
	// where that is not 0.
	Prices map[string]float64 `json:"prices,omitempty"`
	// WelfareBound is at least the welfare of any plan for the whole market. It and
	// the rest are nil if the plan has no Bound.
	WelfareBound *float64 `json:"welfare_bound,omitzero"`
	// GivenUp is WelfareBound less the plan's welfare, and Share that welfare over
	// WelfareBound.
	GivenUp *float64 `json:"given_up,omitzero"`
	Share   *float64 `json:"share,omitzero"`
}
