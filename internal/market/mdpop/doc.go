// Package mdpop computes a VCG market among self-interested tenants by M-DPOP (Faltings,
// Parkes, Petcu and Shneidman, "Optimizing Streaming Applications with Self-Interested
// Users using M-DPOP").
//
// # The problem
//
// The main economy is the choice of the plan with the greatest welfare. Tenant i's
// marginal economy is the same choice without i. Tenant i pays the sum, over every other
// party, of what that party gains in i's marginal economy over the main one. So with n
// tenants there are n+1 optimisations, all over the variables of package factor.
//
// # The protocol
//
// The parties are the tenants, who own the variables of their replicas and keep their costs
// private; trusted servers, which own the variables of the nodes; and a trusted bank. Each is
// a state machine without I/O: a Message goes in, and messages come out. Run connects them
// in one process, and package overlay between processes.
//
//  1. Each tenant makes a Bid and publishes its Declaration, which holds no amount. The bank
//     gathers them in an Announcement, from which every party derives the same Layout: the
//     variables, their owners and a pseudo-tree.
//  2. Optionally, a TokenSearch moves the tree to random roots.
//  3. The Bank opens batches of economies, one after another. Batch 0 is the main economy.
//     Each later one has as many marginal economies as fit in memory together.
//  4. A batch is one run of DPOP (see package dcop) for all its economies at once: UTIL
//     messages go up the tree, and VALUE messages come down. An Agent runs one party's
//     variables, with a variableAgent for each.
//  5. Each Agent reports to the bank what it gains in each economy of the batch, and the bank
//     sums the reports into payments.
//
// # Why no tenant can lower its own payment
//
// A tenant computes, receives and relays nothing of its own marginal economy. There a
// server is its proxy: it runs the tenant's variables, held at "not running". An edge of the
// tree therefore has up to three channels. The common one joins the two owners. If an owner
// is a tenant, its marginal economy has a channel of its own, which ends at its proxy.
//
// # Reuse
//
// UTIL messages are normalised to a least cost of 0, and a marginal economy's message is left
// out if it equals the main one. That equality either follows from equal inputs, or is found
// by a party that has computed both. So whatever a tenant sent in the main economy, what is
// reused is what would have been computed without it.
//
// # Parties that lie or stall
//
// A receiver checks each message, and names the sender of a bad one in a FaultError. To
// settle a dispute the bank relays the tenants' messages through a Monitor, which makes the
// same checks. progress.go finds who holds up a batch, and overflow.go keeps one party's
// numbers from overflowing another's sums.
package mdpop
