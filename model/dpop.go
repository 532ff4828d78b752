package model

// Variant names a form of DPOP.
type Variant string

// The variants. All but ApproximateDPOP are exact.
const (
	AutoDPOP        Variant = "auto"    // an exact one that fits
	PlainDPOP       Variant = "dpop"    // dense messages
	HardDPOP        Variant = "h-dpop"  // only tuples that satisfy hard limits
	BoundedDPOP     Variant = "mb-dpop" // trades time for memory
	OpenDPOP        Variant = "o-dpop"  // valuations best first, on request
	ApproximateDPOP Variant = "a-dpop"  // drops dimensions, and proves a gap
)

// Stats describe a run of DPOP. Sizes count the costs that messages hold.
//
// A market that another solver clears sends no message, and has no Variant or Width.
// Its Variables are the replicas, its Constraints the capacities, latency limits and
// rules, and Reused is the share of the economies without one tenant that needed no solve.
type Stats struct {
	// Variant is the one that ran.
	Variant     Variant `json:"variant,omitzero"`
	Variables   int     `json:"variables"`
	Constraints int     `json:"constraints"`
	// Width is the most variables in a separator.
	Width int `json:"width"`
	// Messages counts UTIL messages.
	Messages       int     `json:"messages"`
	LargestMessage float64 `json:"largest_message"`
	TotalSize      float64 `json:"total_size"`
	// Reused is the share of a market's messages, in the economies without one
	// tenant, that were not computed again.
	Reused float64 `json:"reused"`
}
