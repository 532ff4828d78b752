// Package topology imports measured networks: tables of latencies or prices, and
// GraphML maps. What a file does not say is reported, and never taken to be 0.
package topology

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-placement/berth/model"
)

// maxSites is the most that a problem's links may join.
const maxSites = 4096

// Import is a network, and what the user should know of it.
type Import struct {
	Network  *model.Network
	Warnings []string
}

func (im *Import) warnf(format string, args ...any) {
	im.Warnings = append(im.Warnings, fmt.Sprintf(format, args...))
}

// arc is a direction between two sites.
type arc struct{ from, to string }

func (a arc) reversed() arc  { return arc{a.to, a.from} }
func (a arc) String() string { return a.from + " -> " + a.to }

func compareArcs(a, b arc) int { return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(a.to, b.to)) }

// figure is an amount that may be unknown.
type figure struct {
	value float64
	known bool
}

// known keeps twelve digits, which drops what arithmetic adds to a decimal number.
func known(value float64) figure {
	value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'g', 12, 64), 64)
	return figure{value, true}
}

func optional[T ~float64](f figure) *T {
	if !f.known {
		return nil
	}
	return new(T(f.value))
}

// given turns an option into a figure.
func given[T ~float64](name string, value *T) (figure, error) {
	if value == nil {
		return figure{}, nil
	}
	if x := float64(*value); x < 0 || math.IsNaN(x) || math.IsInf(x, 0) {
		return figure{}, &model.InputError{Cause: fmt.Sprintf("%s must be a number from 0 up, not %v", name, *value)}
	}
	return known(float64(*value)), nil
}

// figures describe one direction of a link.
type figures struct{ cost, latency, bandwidth figure }

// newNetwork sorts sites and links, and joins two equal directions into one link.
func newNetwork(sites []string, arcs map[arc]figures) *model.Network {
	network := &model.Network{Sites: slices.Sorted(slices.Values(sites))}
	for _, a := range slices.SortedFunc(maps.Keys(arcs), compareArcs) {
		f := arcs[a]
		link := model.Link{Cost: optional[model.Quantity](f.cost), Latency: optional[model.Millis](f.latency), Bandwidth: optional[model.Quantity](f.bandwidth)}
		switch back, ok := arcs[a.reversed()]; {
		case !ok || back != f:
			link.From, link.To = a.from, a.to
		case a.from < a.to:
			link.Between = []string{a.from, a.to}
		default:
			continue
		}
		network.Links = append(network.Links, link)
	}
	return network
}

// warnOfParts reports a network that falls apart, whatever the links' directions.
func (im *Import) warnOfParts(arcs map[arc]figures) {
	neighbours := map[string][]string{}
	for a := range arcs {
		neighbours[a.from], neighbours[a.to] = append(neighbours[a.from], a.to), append(neighbours[a.to], a.from)
	}
	var parts [][]string
	seen := map[string]bool{}
	for _, site := range im.Network.Sites {
		if seen[site] {
			continue
		}
		part := []string{site}
		seen[site] = true
		for i := 0; i < len(part); i++ {
			for _, next := range neighbours[part[i]] {
				if !seen[next] {
					seen[next], part = true, append(part, next)
				}
			}
		}
		parts = append(parts, part)
	}
	if len(parts) > 1 {
		slices.SortStableFunc(parts, func(a, b []string) int { return len(b) - len(a) })
		outside := slices.Concat(parts[1:]...)
		slices.Sort(outside)
		im.warnf("the network is in %d parts that cannot exchange streams; outside the largest: %s", len(parts), examples(outside))
	}
}

const mostExamples = 5

// examples lists the first few items.
func examples[T string | arc](items []T) string {
	var shown []string
	for _, item := range items[:min(len(items), mostExamples)] {
		shown = append(shown, fmt.Sprintf("%.80s", item))
	}
	if len(items) > mostExamples {
		shown = append(shown, "...")
	}
	return strings.Join(shown, ", ")
}
