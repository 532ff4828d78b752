package overlay

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-placement/berth/internal/market/mdpop"
	"github.com/berth-placement/berth/internal/overlay/party"
	"github.com/berth-placement/berth/model"
)

// takeBids announces the terms, and records each bidder's subscription.
func (r *round) takeBids(ctx context.Context, t *terms) error {
	r.record.terms = encode(t)
	previous := r.baseline.bids
	r.sameTerms = len(r.fresh) == 0 && bytes.Equal(r.record.terms, r.baseline.terms)
	if r.sameTerms {
		r.tell(party.Everyone, r.id, terms{})
	} else {
		r.tell(party.Everyone, r.id, t)
		previous = nil
	}
	renewed := map[party.ID]bool{}
	late, err := gather(ctx, r, withRole(party.Tenant, r.parties()), r.options.Timeout, func(id party.ID, m bid) error {
		strange := slices.ContainsFunc(m.Servers, func(server party.ID) bool { return r.offers[server] == nil })
		if m.Changed || len(m.Servers) > 0 {
			r.changed = append(r.changed, id)
		}
		switch {
		case m.Abstain:
		case strange, len(m.Servers) == 0 && previous[id] == nil:
			return blame("it bid without subscribing", id)
		case len(m.Servers) == 0:
			r.record.bids[id] = previous[id]
		default:
			r.record.bids[id], renewed[id] = &subscription{servers: slices.Compact(slices.Sorted(slices.Values(m.Servers)))}, true
		}
		return nil
	})
	if err != nil || len(late) == 0 && len(renewed) == 0 {
		return err
	}
	// Tenants are late through no fault of theirs if a server is down, so ask the servers first.
	declarations, err := r.takeCommunities(ctx)
	if err = cmp.Or(err, blameAny("it did not bid in time", late)); err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(renewed)) {
		r.record.bids[id].declaration, err = admit(ctx, id.Name(), declarations[id], t)
		if err = orTooWide(err); errors.Is(err, ErrTooWide) && r.canSplit() {
			return err
		} else if err != nil {
			return blame(fmt.Sprintf("its declaration is refused: %.300v", err), id)
		}
	}
	return nil
}

// takeCommunities closes subscription, and returns each bidder's declaration.
func (r *round) takeCommunities(ctx context.Context) (map[party.ID][]byte, error) {
	bidders, servers := map[party.ID][]party.ID{}, withRole(party.Server, r.parties())
	for _, id := range r.parties() {
		if s := r.record.bids[id]; s != nil {
			for _, server := range s.servers {
				bidders[server] = append(bidders[server], id)
			}
		}
	}
	for _, server := range servers {
		r.tell(server, r.id, closing{bidders[server]})
	}
	declarations := map[party.ID][]byte{}
	silent, err := gather(ctx, r, servers, r.options.Timeout, func(server party.ID, m community) error {
		for _, id := range bidders[server] {
			declaration := m.Subscribers[id].Declaration
			if declaration == nil || declarations[id] != nil && !bytes.Equal(declarations[id], declaration) {
				return blame("it did not give each of its servers the same declaration", id)
			}
			declarations[id] = declaration
		}
		return nil
	})
	return declarations, cmp.Or(err, blameAny("it did not announce its community", silent))
}

// admit decodes and checks a tenant's declaration.
func admit(ctx context.Context, tenant string, data []byte, t *terms) (d mdpop.Declaration, err error) {
	if json.Unmarshal(data, &d) != nil {
		return d, errMalformed
	}
	foreign := slices.ContainsFunc(d.Queries, func(q model.Query) bool { return !strings.HasPrefix(q.Name, QueryName(tenant, "")) })
	if foreign || d.Tenant != tenant {
		return d, errors.New("it is in another's name")
	}
	alone := mdpop.Announcement{Cluster: t.Cluster, Declarations: []mdpop.Declaration{d}}
	if t.Split {
		_, err = alone.Compile()
	} else {
		_, err = mdpop.NewLayout(ctx, alone)
	}
	return d, err
}
