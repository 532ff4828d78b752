package explain

import (
	"maps"
	"slices"
)

// Payment says what a tenant's payment in a market is made of: what the others, and
// the cluster, would gain if it were not there.
type Payment struct {
	Tenant  string  `json:"tenant"`
	Value   float64 `json:"value"`
	Payment float64 `json:"payment"`
	Rebate  float64 `json:"rebate"`
	// Others is sorted by cost, largest first. With Hosting it adds up to Payment.
	Others  []Share `json:"others"`
	Hosting float64 `json:"hosting"`
}

// payments returns those of a market's plan, largest first, or else why they are stale.
func (s *subject) payments() (payments []Payment, stale string) {
	if s.Given.Tenants == nil {
		return nil, ""
	}
	if stale = s.Stale(); stale != "" {
		return nil, stale
	}
	for _, tenant := range slices.Sorted(maps.Keys(s.Given.Tenants)) {
		account := s.Given.Tenants[tenant]
		p := Payment{tenant, account.Value, account.Payment, account.Rebate, []Share{}, account.ForHosting}
		for _, other := range slices.Sorted(maps.Keys(account.ForOthers)) {
			p.Others = append(p.Others, Share{other, account.ForOthers[other]})
		}
		descending(p.Others, func(s *Share) float64 { return s.Cost })
		payments = append(payments, p)
	}
	descending(payments, func(p *Payment) float64 { return p.Payment })
	return payments, ""
}
