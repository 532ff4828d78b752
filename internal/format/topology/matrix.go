package topology

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-placement/berth/internal/format/text"
	"github.com/berth-placement/berth/model"
)

// MatrixOptions say how to read tables.
type MatrixOptions struct {
	// From, To and Value name the columns of long tables. Each table takes the
	// names that it has, or else columns with usual headings.
	From, To, Value []string
	// Where holds COLUMN=VALUE, which keeps only such rows in tables with that column.
	Where []string
	// RoundTrip or OneWay says what latencies are, unless a heading does.
	RoundTrip, OneWay bool
	// Symmetric lets an entry stand for its missing reverse, as a round trip always does.
	Symmetric bool
	// Unit is that of a bare latency; ms if empty and no heading gives one.
	Unit string
	// Decimal is "." or ","; what the table shows if empty.
	Decimal string
	// Repeats is "min", "mean" or "max". If empty, entries for one pair must agree.
	Repeats string
	// StripPrefixes are taken off the sites' names.
	StripPrefixes []string
	// Cost and Latency, if set, go to links for which the tables have none.
	Cost    *model.Quantity
	Latency *model.Millis
}

// merger gathers the entries of all tables.
type merger struct {
	Import
	options *MatrixOptions
	// spelling maps a folded name to the site's.
	spelling          map[string]string
	latencies, prices map[arc][]entry
}

// Matrix merges square and long tables. Those among files hold latencies, unless
// a heading says price or cost.
func Matrix(files, priceFiles []text.File, options MatrixOptions) (*Import, error) {
	m := &merger{options: &options, spelling: map[string]string{}, latencies: map[arc][]entry{}, prices: map[arc][]entry{}}
	if options.Unit != "" && millisIn[options.Unit] == 0 {
		return nil, &model.InputError{Cause: fmt.Sprintf("the unit must be ns, us, ms or s, not %q", options.Unit)}
	}
	var headings []string
	for i, file := range slices.Concat(files, priceFiles) {
		s, err := readSheet(file, &options)
		if err != nil {
			return nil, err
		}
		tables, err := s.tables(i >= len(files), &options)
		if err != nil {
			return nil, err
		}
		if s.long() {
			headings = append(headings, s.header.cells...)
		}
		for _, t := range tables {
			m.add(t)
		}
		if len(m.spelling) > maxSites {
			return nil, file.Errorf(0, "%d sites are past the limit of %d", len(m.spelling), maxSites)
		}
	}
	if err := options.checkColumns(headings); err != nil {
		return nil, err
	}
	arcs, err := m.arcs()
	if err != nil {
		return nil, err
	}
	m.Network = newNetwork(slices.Collect(maps.Values(m.spelling)), arcs)
	m.warnOfGaps(arcs)
	m.warnOfParts(arcs)
	return &m.Import, nil
}

// checkColumns refuses a column that an option names and no table has.
func (o *MatrixOptions) checkColumns(headings []string) error {
	names := slices.Concat(o.From, o.To, o.Value)
	for _, condition := range o.Where {
		name, _, ok := strings.Cut(condition, "=")
		if !ok {
			return &model.InputError{Cause: fmt.Sprintf("--where takes COLUMN=VALUE, not %q", condition)}
		}
		names = append(names, name)
	}
	for _, name := range names {
		if namedColumn(headings, []string{name}) < 0 {
			return &model.InputError{Cause: fmt.Sprintf("no long table has a column %q; there are: %.300s", name, cmp.Or(strings.Join(headings, ", "), "none"))}
		}
	}
	return nil
}

// site returns the first spelling of a name.
func (m *merger) site(name string) string {
	for _, prefix := range m.options.StripPrefixes {
		name = cmp.Or(strings.TrimPrefix(name, prefix), name)
	}
	if m.spelling[fold(name)] == "" {
		m.spelling[fold(name)] = name
	}
	return m.spelling[fold(name)]
}

func (m *merger) add(t *table) {
	into, diagonal := m.latencies, []float64{}
	if t.prices {
		into = m.prices
	}
	for _, e := range t.entries {
		m.site(e.from) // rows come first, since a header is more often restyled
	}
	var instant []arc
	for _, e := range t.entries {
		switch e.arc = (arc{m.site(e.from), m.site(e.to)}); {
		case !e.known:
		case e.from != e.to:
			into[e.arc] = append(into[e.arc], e)
			if e.value == 0 && !t.prices {
				instant = append(instant, e.arc)
			}
		case e.value > 0:
			diagonal = append(diagonal, e.value)
		}
	}
	name := t.entries[0].sheet.file.Name
	if len(diagonal) > 0 {
		m.warnf("%s: %d entries from a site to itself, %g to %g one way, are left out; network.within_site takes one figure for all sites",
			name, len(diagonal), slices.Min(diagonal), slices.Max(diagonal))
	}
	if len(instant) > 0 {
		m.warnf("%s: %d latencies are written as 0 and taken so; blank them if they are missing: %s", name, len(instant), examples(instant))
	}
}

// combine returns one figure for each direction.
func (m *merger) combine(kind string, entries map[arc][]entry) (map[arc]figure, error) {
	combined := map[arc]figure{}
	var borrowed []arc
	for _, a := range slices.SortedFunc(maps.Keys(entries), compareArcs) {
		first := entries[a][0]
		low, high, sum := first.value, first.value, 0.0
		for _, e := range entries[a] {
			if e.value != first.value && m.options.Repeats == "" {
				return nil, conflict(kind, first, e)
			}
			low, high, sum = min(low, e.value), max(high, e.value), sum+e.value
		}
		switch m.options.Repeats {
		case "mean":
			combined[a] = known(sum / float64(len(entries[a])))
		case "max":
			combined[a] = known(high)
		default:
			combined[a] = known(low)
		}
		if back := a.reversed(); entries[back] == nil && first.mirrored {
			combined[back], borrowed = combined[a], append(borrowed, back)
		}
	}
	if len(borrowed) > 0 {
		m.warnf("%d missing entries take the %s of the opposite direction: %s", len(borrowed), kind, examples(borrowed))
	}
	return combined, nil
}

func conflict(kind string, first, second entry) error {
	s, advice := second.sheet, "choose with"
	for i, heading := range s.header.cells {
		if s == first.sheet && s.long() && i != s.from && i != s.to && first.row.cell(i) != second.row.cell(i) && !cellParts().MatchString(first.row.cell(i)) {
			advice = fmt.Sprintf("keep one kind of row with --where '%s=%s', or use", heading, first.row.cell(i))
			break
		}
	}
	return s.file.Errorf(second.row.line, "the %s of %s is %s here, but %s at %s:%d; %s --repeats min, mean or max",
		kind, second.arc, second.cell, first.cell, first.sheet.file.Name, first.row.line, advice)
}

// arcs joins latencies and prices. Where both kinds are given, a direction that
// has only one gets no link, since the model reads a missing cost as 0.
func (m *merger) arcs() (map[arc]figures, error) {
	latencies, latencyErr := m.combine("latency", m.latencies)
	prices, priceErr := m.combine("price", m.prices)
	otherCost, costErr := given("the cost", m.options.Cost)
	otherLatency, otherErr := given("the latency", m.options.Latency)
	if err := cmp.Or(latencyErr, priceErr, costErr, otherErr); err != nil {
		return nil, err
	}
	either := maps.Clone(latencies)
	maps.Copy(either, prices)
	arcs := map[arc]figures{}
	var unpriced, untimed []arc
	for _, a := range slices.SortedFunc(maps.Keys(either), compareArcs) {
		switch f := (figures{cost: cmp.Or(prices[a], otherCost), latency: cmp.Or(latencies[a], otherLatency)}); {
		case !f.cost.known && len(prices) > 0:
			unpriced = append(unpriced, a)
		case !f.latency.known && len(latencies) > 0:
			untimed = append(untimed, a)
		default:
			arcs[a] = f
		}
	}
	if len(arcs) == 0 {
		return nil, &model.InputError{Cause: fmt.Sprintf("no pair of sites has every figure: latencies are for [%s] and prices for [%s]; if the names differ, see --strip-prefix",
			examples(unpriced), examples(untimed))}
	}
	if len(unpriced) > 0 {
		m.warnf("%d directions have a latency but no price, and are left out unless --cost gives one: %s", len(unpriced), examples(unpriced))
	}
	if len(untimed) > 0 {
		m.warnf("%d directions have a price but no latency, and are left out unless --latency gives one: %s", len(untimed), examples(untimed))
	}
	if len(prices) == 0 && !otherCost.known {
		m.warnf("the links have no cost, so traffic is free unless --prices, --cost or a network default gives one")
	}
	return arcs, nil
}

func (m *merger) warnOfGaps(arcs map[arc]figures) {
	sites := m.Network.Sites
	pairs := len(sites) * (len(sites) - 1)
	var gaps []arc
	for i := 0; i < len(sites)*len(sites) && len(gaps) <= mostExamples; i++ {
		a := arc{sites[i/len(sites)], sites[i%len(sites)]}
		if _, linked := arcs[a]; !linked && a.from != a.to {
			gaps = append(gaps, a)
		}
	}
	if len(gaps) > 0 {
		m.warnf("%d of %d directions are missing and get no link, so their traffic takes the network's default or a route over other links: %s", pairs-len(arcs), pairs, examples(gaps))
	}
}
