package flink

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-placement/berth/internal/suggest"
)

// anchors are the zones that the user ties vertices to.
type anchors struct {
	// pins has the zones where a vertex may run.
	pins map[*vertex][]string
	// endpoints has the zones of the brokers or stores that a vertex reads or writes.
	endpoints map[*vertex][]string
}

// findAnchors reads the pins and endpoints of the options. It looks among the chosen jobs.
func findAnchors(jobs []*job, zones zoning, options Options) (anchors, error) {
	a := anchors{pins: map[*vertex][]string{}, endpoints: map[*vertex][]string{}}
	for _, pin := range options.Pins {
		part, zone, ok := cutLast(pin, "=")
		if !ok {
			return a, inputf("--pin takes VERTEX=ZONE, not %q", pin)
		}
		if known := zones.names(); len(known) > 0 && !slices.Contains(known, zone) {
			return a, inputf("--pin %s: unknown zone %q; the zones are %s", pin, zone, listed(known))
		}
		v, err := findVertex(jobs, part, "--pin "+pin)
		if err != nil {
			return a, err
		}
		if pinned := a.pins[v]; pinned != nil && pinned[0] != zone {
			return a, inputf("--pin %s: %q is pinned to %q already; a chain runs in one zone, so break it with startNewChain()", pin, v.name, pinned[0])
		}
		a.pins[v] = []string{zone}
	}
	for _, endpoints := range options.Endpoints {
		if err := a.addEndpoints(jobs, endpoints); err != nil {
			return a, err
		}
	}
	return a, nil
}

// addEndpoints reads VERTEX=ZONE,..., in which a later item may name another vertex.
func (a anchors) addEndpoints(jobs []*job, flag string) error {
	malformed := inputf("--endpoint takes VERTEX=ZONE,..., such as orders=a,b, not %q", flag)
	var v *vertex
	for item := range strings.SplitSeq(flag, ",") {
		part, zone, named := cutLast(item, "=")
		if named {
			var err error
			if v, err = findVertex(jobs, strings.TrimSpace(part), "--endpoint "+flag); err != nil {
				return err
			}
		} else {
			zone = item
		}
		zone = strings.TrimSpace(zone)
		switch {
		case v == nil || zone == "" || strings.Contains(zone, "="):
			return malformed
		case !v.isSource() && !v.isSink():
			return inputf("--endpoint %s: %q holds neither a source nor a sink", flag, v.name)
		case !slices.Contains(a.endpoints[v], zone):
			a.endpoints[v] = append(a.endpoints[v], zone)
		}
	}
	return nil
}

func (v *vertex) isSink() bool { return len(v.outputs) == 0 || v.hasSink() }

// findVertex returns the vertex with a name or an operator's name, or else the only one with it as a part.
func findVertex(jobs []*job, part, flag string) (*vertex, error) {
	var all []string
	exact, partial := map[string]*vertex{}, map[string]*vertex{}
	for _, j := range jobs {
		if !j.chosen {
			continue
		}
		for _, v := range j.vertices {
			name := j.name + "/" + v.name
			all = append(all, name)
			if part == name || part == v.name || slices.Contains(members(flinkName(v.name)), part) {
				exact[name] = v
			}
			if strings.Contains(strings.ToLower(v.name), strings.ToLower(part)) {
				partial[name] = v
			}
		}
	}
	if len(exact) == 0 {
		exact = partial
	}
	names := slices.Sorted(maps.Keys(exact))
	switch {
	case len(names) == 0:
		return nil, inputf("%s: no vertex has %q in its name%s; there are %s", flag, part, suggest.Hint(part, slices.Values(all)), listed(all))
	case len(names) > 1:
		return nil, inputf("%s: %q could be any of %s", flag, part, listed(names))
	}
	return exact[names[0]], nil
}

// pinEnds holds each source and sink that has no pin to the zones where it runs.
func (m *measurement) pinEnds() {
	for _, j := range m.chosen {
		for _, v := range j.vertices {
			if m.pins[v] != nil || !v.isSource() && len(v.outputs) > 0 {
				continue
			}
			m.pins[v] = m.zonesOf(v)
			if len(m.pins[v]) > 1 {
				m.warnings = append(m.warnings, strconv.Quote(v.name)+" runs in "+listed(m.pins[v])+", and may go to any of them; choose one with --pin")
			}
		}
	}
}

// zonesOf returns the zones where a vertex runs, in order.
func (m *measurement) zonesOf(v *vertex) (zones []string) {
	for _, s := range v.subtasks {
		if !s.finished {
			zones = append(zones, m.zones[s.host])
		}
	}
	slices.Sort(zones)
	return slices.Compact(zones)
}
