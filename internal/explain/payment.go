package explain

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
