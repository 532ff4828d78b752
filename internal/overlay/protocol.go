// Package overlay runs the market between processes: a Bank, a server for each
// group of nodes, and an agent for each tenant. It drives the state machines of
// package mdpop, and adds periods, money and the handling of faults.
//
// The bank tries a period in rounds until one finishes. A round is:
//
//	open    bank to all          here       each to the bank; a server adds its offer
//	terms   bank to all          subscribe  agent to servers, which answer subscribed
//	                             bid        agent to the bank
//	closing bank to servers      community  server to the bank
//	turn    bank to a cell       answer     each of its tenants to the bank
//	start   bank to all          ready      each to the bank, before any market message
//	market  between neighbours   done       each to the bank
//	settled bank to each, once the ledger has the period
//
// turn comes once for each cell, if the market is split. start and what follows it run M-DPOP for
// a cell, unless that is one tenant alone; start comes twice if its tree has to be searched. If no
// round can finish, the bank sends revalue to each running tenant, and repeats the last plan.
//
// The baseline is the last round that finished. Each of its parties remembers it, so
// that a later round sends only what differs. A party that does not is fresh.
package overlay

import (
	"encoding/binary"
	"encoding/json"
	"errors"

	"github.com/berth-placement/berth/internal/encode/factor"
	"github.com/berth-placement/berth/internal/market/demand"
	"github.com/berth-placement/berth/internal/market/mdpop"
	"github.com/berth-placement/berth/internal/market/supply"
	"github.com/berth-placement/berth/internal/overlay/party"
	"github.com/berth-placement/berth/internal/overlay/transport"
	"github.com/berth-placement/berth/model"
)

// kind is the first byte of a message. Four bytes of the round follow, and then
// the body: a bundle for kindMarket, and otherwise JSON, or nothing for {}.
type kind byte

const (
	kindHello kind = iota
	kindGoodbye
	kindOpen
	kindHere
	kindTerms
	kindSubscribe
	kindSubscribed
	kindBid
	kindClosing
	kindCommunity
	kindStart
	kindReady
	kindMarket
	kindDone
	kindSettled
	kindProbe
	kindStatus
	kindComplaint
	kindRevalue
	kindValuation
	kindTurn
	kindAnswer
	kinds
)

// roundID is never 0, which stands for no round.
type roundID uint32

// message is the body of any kind but kindMarket.
type message interface{ kind() kind }

// hello says that a party has started, or may have lost messages.
type hello struct{}

// goodbye says that a party is stopping.
type goodbye struct{}

type open struct {
	Period   int64   `json:"period"`
	Baseline roundID `json:"baseline,omitzero"`
}

type here struct {
	Fresh bool `json:"fresh,omitzero"`
	// Behind says that the party lacks the settlement of the period before.
	Behind bool `json:"behind,omitzero"`
	// Idle says that a tenant has no queries.
	Idle bool `json:"idle,omitzero"`
	// Offer is a server's nodes, network and rules across tenants.
	Offer *model.Problem `json:"offer,omitzero"`
}

// terms is empty if it equals the baseline's and nobody is fresh.
type terms struct {
	Cluster *model.Problem `json:"cluster,omitzero"`
	Servers []mdpop.Server `json:"servers,omitzero"`
	// Tenants are the names of those that may bid.
	Tenants []string `json:"tenants,omitzero"`
	// Split says that the market clears in cells, so a tenant declares no Shape before its turn.
	Split  bool  `json:"split,omitzero"`
	Memory int64 `json:"memory,omitzero"`
}

type subscribe struct {
	// Nodes are those of the server that the tenant may use.
	Nodes []string `json:"nodes"`
	// Declaration is an mdpop.Declaration.
	Declaration json.RawMessage `json:"declaration"`
}

type subscribed struct{}

// bid holds no amount. It is empty if the tenant bids as in the baseline.
type bid struct {
	// Servers are those with which it has renewed its subscription.
	Servers []party.ID `json:"servers,omitzero"`
	// Changed says that something private differs.
	Changed bool `json:"changed,omitzero"`
	Abstain bool `json:"abstain,omitzero"`
}

// closing ends subscription, and lists the bidders that named the server.
type closing struct {
	Tenants []party.ID `json:"tenants"`
}

// community is a server's subscribers, each with its nodes.
type community struct {
	Subscribers map[party.ID]subscribe `json:"subscribers"`
}

// turn tells a tenant what earlier cells have left for its own.
type turn struct {
	Supply *supply.Supply `json:"supply"`
	// Alone says that the tenant is the whole cell, and chooses for itself.
	Alone bool `json:"alone,omitzero"`
}

// answer has a Choice if the tenant is alone, and otherwise the Shape of its bid for that supply.
type answer struct {
	Choice demand.Choice `json:"choice,omitzero"`
	Shape  factor.Shape  `json:"shape,omitzero"`
	Menus  []demand.Menu `json:"menus,omitzero"`
	// Traffic is what the tenant has sent since it last told.
	Traffic transport.Traffic `json:"traffic"`
}

// start begins a stage: one cell's tree search, or its batches.
type start struct {
	Cell int `json:"cell,omitzero"`
	// Announcement is left out if the parties have it, and Order replaces the order in theirs.
	Announcement *mdpop.Announcement `json:"announcement,omitzero"`
	Order        []int               `json:"order,omitzero"`
	// Search is the seed of a tree search; nil for the batches.
	Search *uint64 `json:"search,omitzero"`
	// Fresh lists the parties with which no table carries over.
	Fresh []party.ID `json:"fresh,omitzero"`
	// Replay says that all is as in the baseline but the private side of the tenants in
	// Changed. A UTIL message with none of them below it is then not sent: its
	// receiver uses the baseline's.
	Replay  bool       `json:"replay,omitzero"`
	Changed []party.ID `json:"changed,omitzero"`
	// Quota is the most bytes that the tree lets a tenant send.
	Quota int64 `json:"quota,omitzero"`
	// Monitor has each market message to or from a tenant pass through the bank.
	Monitor bool `json:"monitor,omitzero"`
}

type ready struct {
	// Idle says that the party has no part in any batch, and will not say done.
	Idle bool `json:"idle,omitzero"`
}

// done follows a party's last report of a stage. It holds the messages and bytes
// that the party has sent since it last told, and then its mdpop.Stats.
type done [6]int64

func newDone(t transport.Traffic, s mdpop.Stats) done {
	return done{t.Messages, t.Bytes, int64(s.Messages), int64(s.LargestMessage), int64(s.TotalSize), int64(s.Recomputed)}
}

func (d done) addTo(t *transport.Traffic, s *mdpop.Stats) {
	*t = t.Plus(transport.Traffic{Messages: d[0], Bytes: d[1]})
	s.Add(mdpop.Stats{Messages: int(d[2]), LargestMessage: int(d[3]), TotalSize: int(d[4]), Recomputed: int(d[5])})
}

// settled gives a party its allocation of a committed period.
type settled struct {
	Period   int64 `json:"period"`
	Repeated bool  `json:"repeated,omitzero"`
	// Cause says why the period repeats the last plan.
	Cause string `json:"cause,omitzero"`
	// Baseline says that the party took part to the end, and this round is now the baseline.
	Baseline bool `json:"baseline,omitzero"`
	// Allocation is left out if it is as in the period before.
	Allocation *allocation `json:"share,omitzero"`
}

// allocation is what concerns one party in a plan.
type allocation struct {
	Replicas []replica `json:"replicas,omitzero"`
	// Payment and Rebate are a tenant's, in millionths.
	Payment int64 `json:"payment,omitzero"`
	Rebate  int64 `json:"rebate,omitzero"`
}

// replica is a running replica. Only a server is told Demand and Group.
type replica struct {
	Name   string             `json:"name"`
	Node   string             `json:"node"`
	Demand map[string]float64 `json:"demand,omitzero"`
	// Group names the replicas that share their demand, if it is one of them.
	Group string `json:"group,omitzero"`
}

// revalue asks a tenant what its last placement is worth to it, before that repeats.
type revalue struct {
	Cluster  *model.Problem `json:"cluster"`
	Replicas []replica      `json:"replicas"`
}

type valuation struct {
	// Suits says that the placement meets the limits of the tenant's present queries.
	Suits bool    `json:"suits,omitzero"`
	Value float64 `json:"value,omitzero"`
}

// probe asks for a status.
type probe struct{}

type status struct {
	// Busy says that the party is at work on what the bank sent it, and Awaited may
	// be out of date.
	Busy    bool             `json:"busy,omitzero"`
	Awaited *mdpop.MessageID `json:"awaited,omitzero"`
}

// complaint says that a party cannot go on with the round.
type complaint struct {
	// Against is the party at fault, if it is another.
	Against party.ID `json:"against,omitzero"`
	// TooLarge says that a table outgrew the memory allowed.
	TooLarge bool   `json:"too_large,omitzero"`
	Cause    string `json:"cause"`
}

func (hello) kind() kind      { return kindHello }
func (goodbye) kind() kind    { return kindGoodbye }
func (open) kind() kind       { return kindOpen }
func (here) kind() kind       { return kindHere }
func (terms) kind() kind      { return kindTerms }
func (subscribe) kind() kind  { return kindSubscribe }
func (subscribed) kind() kind { return kindSubscribed }
func (bid) kind() kind        { return kindBid }
func (closing) kind() kind    { return kindClosing }
func (community) kind() kind  { return kindCommunity }
func (start) kind() kind      { return kindStart }
func (ready) kind() kind      { return kindReady }
func (done) kind() kind       { return kindDone }
func (settled) kind() kind    { return kindSettled }
func (probe) kind() kind      { return kindProbe }
func (status) kind() kind     { return kindStatus }
func (complaint) kind() kind  { return kindComplaint }
func (turn) kind() kind       { return kindTurn }
func (answer) kind() kind     { return kindAnswer }
func (revalue) kind() kind    { return kindRevalue }
func (valuation) kind() kind  { return kindValuation }

// envelope is a message received.
type envelope struct {
	from  party.ID
	kind  kind
	round roundID
	body  []byte
}

const envelopeHeader = 5

var errMalformed = errors.New("a malformed message")

func seal(k kind, round roundID, body []byte) []byte {
	data := append(make([]byte, 0, envelopeHeader+len(body)), byte(k))
	return append(binary.BigEndian.AppendUint32(data, uint32(round)), body...)
}

func unseal(event transport.Event) (envelope, error) {
	if event.Err != nil {
		return envelope{}, event.Err
	}
	if len(event.Data) < envelopeHeader || kind(event.Data[0]) >= kinds {
		return envelope{}, errMalformed
	}
	return envelope{event.From, kind(event.Data[0]), roundID(binary.BigEndian.Uint32(event.Data[1:])), event.Data[envelopeHeader:]}, nil
}

// encode returns a message's body. Every amount in one has been validated, so it
// is finite, and JSON can hold it.
func encode(m message) []byte {
	if body, _ := json.Marshal(m); string(body) != "{}" {
		return body
	}
	return nil
}

func decode[M message](e envelope) (m M, err error) {
	if len(e.body) > 0 && json.Unmarshal(e.body, &m) != nil {
		err = errMalformed
	}
	return m, err
}

// handle decodes a body for a function.
func handle[M message](e envelope, do func(M) error) error {
	m, err := decode[M](e)
	if err != nil {
		return blame(err.Error(), e.from)
	}
	return do(m)
}

// item is one encoded mdpop.Message of a bundle. In a bundle each is two unsigned
// varints, via+1 and the length, and then the bytes.
type item struct {
	// via is TheBank unless the bank is a monitor. Then it is the receiver on the
	// way to the bank, and the sender on the way from it.
	via  mdpop.Party
	data []byte
}

func (i item) appendTo(bundle []byte) []byte {
	return append(binary.AppendUvarint(binary.AppendUvarint(bundle, uint64(i.via+1)), uint64(len(i.data))), i.data...)
}

// items splits a bundle from a stage of so many parties.
func items(bundle []byte, parties int) (all []item, err error) {
	for len(bundle) > 0 {
		via, n := binary.Uvarint(bundle)
		size, m := binary.Uvarint(bundle[max(n, 0):])
		if n <= 0 || m <= 0 || via > uint64(parties) || size == 0 || size > uint64(len(bundle)-n-m) {
			return nil, errMalformed
		}
		bundle = bundle[n+m:]
		all = append(all, item{mdpop.Party(via) - 1, bundle[:size]})
		bundle = bundle[size:]
	}
	return all, nil
}
