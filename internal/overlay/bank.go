package overlay

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/berth-placement/berth/internal/format"
	"github.com/berth-placement/berth/internal/market/mdpop"
	"github.com/berth-placement/berth/internal/overlay/broker"
	"github.com/berth-placement/berth/internal/overlay/party"
	"github.com/berth-placement/berth/internal/overlay/transport"
	"github.com/berth-placement/berth/model"
)

// BankOptions steer a bank.
type BankOptions struct {
	// Environment names an existing NATS. If it has no URLs, the bank embeds Broker.
	Environment
	Broker broker.Options
	// Dir is the bank's folder.
	Dir string
	// Period is the least time from one period's opening to the next one's.
	Period time.Duration
	// Timeout is how long a party may take to answer, beyond the work predicted.
	Timeout time.Duration
	// Periods stops the bank once the ledger has that many; never if 0.
	Periods int64
	// Market's Market, Variant, Encoding, Memory, Work and Effort apply. From is the placement in
	// force before the first period. Seed is the first period's, and each later one has the next.
	Market model.Options
	// RandomSeeds draws each period's seed at random instead.
	RandomSeeds bool
	// KeepCells forbids a cell for each tenant after a period that was too wide.
	KeepCells bool
	// Report, if set, hears of each period once it is committed.
	Report func(*Report) error
}

// Validate returns the first fault in the options as a *model.InputError.
func (o *BankOptions) Validate() error {
	switch v := o.Market.Variant; {
	case o.Period < 0 || o.Timeout <= 0 || o.Periods < 0:
		return &model.InputError{Cause: "--timeout must be positive, and --period and --periods not negative"}
	case v == model.BoundedDPOP || v == model.OpenDPOP || v == model.ApproximateDPOP:
		return &model.InputError{Cause: "agents in separate processes run only the variants dpop and h-dpop; for a wider market add --cells each"}
	}
	return o.Market.Validate()
}

// bank opens periods and keeps the ledger. One goroutine does all its work.
type bank struct {
	endpoint
	options BankOptions
	bankDir *BankDir
	broker  *broker.Broker // nil unless embedded
	roster  *time.Ticker

	enrolled map[party.ID]bool
	// expected holds those for whom a roll call waits.
	expected map[party.ID]bool
	last     int64 // the last period in the ledger
	plan     *committedPlan
	baseline *record
	rounds   roundID // the last one opened
	counted  transport.Traffic
}

// record is what the bank keeps of a round.
type record struct {
	id    roundID
	terms []byte
	bids  map[party.ID]*subscription
	cells map[int]cellRecord
}

// subscription is a tenant's declaration, and the servers that have it.
type subscription struct {
	servers     []party.ID
	declaration mdpop.Declaration
}

type cellRecord struct {
	announcement []byte // as JSON, before any search
	layout       *mdpop.Layout
}

// rosterEvery is how soon a running bank notices an enrolment or a revocation.
const rosterEvery = time.Second

// RunBank runs periods until ctx ends.
func RunBank(ctx context.Context, o BankOptions) (err error) {
	if err := o.Validate(); err != nil {
		return err
	}
	b := &bank{options: o, baseline: &record{}, rounds: roundID(rand.Uint32()), roster: time.NewTicker(rosterEvery)}
	defer b.roster.Stop()
	if b.bankDir, err = OpenBankDir(o.Dir, Create); err != nil {
		return err
	}
	defer b.bankDir.Close()
	// A second bank on one ledger would charge for periods that nobody heard of.
	lock := flock.New(filepath.Join(o.Dir, "bank.lock"))
	if held, err := lock.TryLock(); err != nil {
		return err
	} else if !held {
		return &model.InputError{Cause: "another bank is running in " + o.Dir}
	}
	defer lock.Close()
	if err := b.resume(); err != nil {
		return err
	}
	if o.NATS.URLs == "" {
		if err := b.embed(); err != nil {
			return err
		}
		defer b.broker.Close()
		o.NATS.InProcess = b.broker.Server()
	}
	credentials, err := b.bankDir.credentials()
	if err != nil {
		return err
	}
	return o.connected(ctx, credentials, b.run)
}

// resume takes up from the ledger's last period.
func (b *bank) resume() error {
	if err := b.bankDir.Audit(); err != nil {
		return err
	}
	last, state, err := b.bankDir.Last()
	if err != nil {
		return err
	}
	b.last, b.plan = last, firstPlan(b.options.Market.From)
	if state != nil {
		b.plan = &committedPlan{}
		return json.Unmarshal(state, b.plan)
	}
	return nil
}

func (b *bank) embed() error {
	users, err := b.bankDir.Users()
	if err != nil {
		return err
	}
	if b.broker, err = broker.Start(b.options.Broker, users, b.options.Log); err != nil {
		return err
	}
	b.options.Log.Info("listening", "url", b.broker.URL())
	if err = format.WriteFile(filepath.Join(b.options.Dir, URLFile), func(w io.Writer) error {
		_, err := io.WriteString(w, b.broker.URL()+"\n")
		return err
	}); err != nil {
		b.broker.Close()
	}
	return err
}

// readRoster learns who is enrolled now.
func (b *bank) readRoster() error {
	users, err := b.bankDir.Users()
	if err != nil {
		return err
	}
	b.enrolled = map[party.ID]bool{}
	for _, m := range users[1:] {
		b.enrolled[m.Party] = true
	}
	if b.broker != nil {
		return b.broker.Admit(users)
	}
	return nil
}

func (b *bank) run(ctx context.Context, e endpoint) error {
	b.endpoint = e
	if err := b.readRoster(); err != nil {
		return err
	}
	b.expected = maps.Clone(b.enrolled)
	for b.options.Periods == 0 || b.last < b.options.Periods {
		// A bank that restarts charges no sooner than one that does not.
		wait := min(time.Until(b.plan.Opened.Add(b.options.Period)), b.options.Period)
		idle := &round{period: &period{bank: b}}
		if err := idle.until(ctx, wait, func() bool { return false }, nil); err != nil {
			return err
		}
		if err := newPeriod(b).run(ctx); err != nil {
			return err
		}
	}
	return nil
}
