package topology

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-placement/berth/internal/format/text"
	"github.com/berth-placement/berth/model"
)

const (
	earthRadius = 6371.0 // km
	fibreSpeed  = 200.0  // km per ms: two thirds of light's in a vacuum
	// maxArcs bounds what bridging unlocated nodes can make.
	maxArcs  = 1_000_000
	maxDelay = 1e9 // ms
)

// GraphOptions say how to turn a map into links.
type GraphOptions struct {
	// Cost is that of crossing one edge.
	Cost model.Quantity
	// Stretch is how much longer a cable is than the great circle, from 1 up.
	Stretch float64
	// Latency, if set, goes to edges with an end that has no coordinates.
	Latency *model.Millis
	// Delay names the edges' attribute of latency. If empty, it is the one whose name says so.
	Delay string
	// Bandwidth takes LinkSpeedRaw, in bits a second, as a limit in Mbit/s.
	Bandwidth bool
}

// place is a node of the map.
type place struct {
	name string
	// latitude and longitude are in radians.
	latitude, longitude float64
	located             bool
	out                 map[*place]figures
	// timed says that some edge here has a latency.
	timed bool
}

func (p *place) kept() bool { return p.located || p.timed }

// GraphML imports a map, such as those of the Internet Topology Zoo. An edge's
// latency is its own attribute, or else follows from its ends' coordinates.
func GraphML(file text.File, options GraphOptions) (*Import, error) {
	cost, costErr := given("the cost", &options.Cost)
	otherLatency, latencyErr := given("the latency", options.Latency)
	if err := cmp.Or(costErr, latencyErr); err != nil {
		return nil, err
	}
	if !(options.Stretch >= 1 && options.Stretch <= 100) {
		return nil, &model.InputError{Cause: fmt.Sprintf("the stretch must be from 1 to 100, not %v", options.Stretch)}
	}
	d, err := readGraphML(file)
	if err != nil {
		return nil, err
	}
	g := &graphImporter{document: d, options: options, cost: cost, otherLatency: otherLatency, places: map[string]*place{}}
	for _, step := range []func() error{g.chooseDelay, g.addPlaces, g.addEdges} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return g.network()
}

// graphImporter turns a GraphML document into a network.
type graphImporter struct {
	Import
	document           *graphDocument
	options            GraphOptions
	cost, otherLatency figure
	delay              string            // the edges' attribute of latency; may be empty
	places             map[string]*place // by id
}

// number reads an attribute that must be from low to high, if it is there.
func (d *graphDocument) number(e element, low, high float64, names ...string) (figure, error) {
	written := d.attribute(e, names...)
	if slices.Contains(blanks, fold(written)) {
		return figure{}, nil
	}
	value, err := strconv.ParseFloat(written, 64)
	if err != nil || !(value >= low && value <= high) {
		return figure{}, d.file.Errorf(e.line, "%s must be a number from %g to %g, not %.40q", names[0], low, high, written)
	}
	return known(value), nil
}

// chooseDelay finds the edges' attribute of latency.
func (g *graphImporter) chooseDelay() error {
	d := g.document
	all := d.edgeAttributes()
	found := slices.DeleteFunc(slices.Clone(all), func(name string) bool {
		if g.options.Delay != "" {
			return fold(name) != fold(g.options.Delay)
		}
		// Some maps keep a figure's unit and remarks in attributes of their own.
		return !strings.Contains(fold(name), "delay") && !strings.Contains(fold(name), "latency") && !mentions(name, "rtt") || mentions(name, "unit", "units", "note")
	})
	for _, plain := range []string{"latency", "delay"} {
		if i := slices.IndexFunc(found, func(name string) bool { return fold(name) == plain }); i >= 0 {
			found = found[i : i+1]
		}
	}
	switch {
	case g.options.Delay == "none":
	case len(found) == 1:
		g.delay = found[0]
	case len(found) > 1:
		return d.file.Errorf(0, "edges have the attributes %.300s; choose the latency with --delay, or --delay none for coordinates", strings.Join(found, ", "))
	case g.options.Delay != "":
		return d.file.Errorf(0, "no edge has the attribute %q; there are: %.300s", g.options.Delay, cmp.Or(strings.Join(all, ", "), "none"))
	}
	return nil
}

// delayOf reads an edge's own latency, one way. A bare number is in the unit that
// the attribute's name gives, or else in ms.
func (g *graphImporter) delayOf(edge element) (figure, error) {
	written := g.document.attribute(edge, fold(g.delay))
	if g.delay == "" || slices.Contains(blanks, fold(written)) {
		return figure{}, nil
	}
	n := notation{mark: ".", unit: 1}
	for _, word := range words(g.delay) {
		n.unit = cmp.Or(millisIn[word], n.unit)
	}
	delay, err := n.parse(written)
	if err != nil || strings.Contains(written, ",") || delay.value > maxDelay {
		return figure{}, g.document.file.Errorf(edge.line, "%s must be a latency such as 12 or 0.5ms, not %.40q", g.delay, written)
	}
	if mentions(g.delay, "rtt", "round", "roundtrip") {
		delay.value /= 2
	}
	return delay, nil
}

// addPlaces names each node by its label, with its id if another has that label.
func (g *graphImporter) addPlaces() error {
	d, uses := g.document, map[string]int{}
	if len(d.nodes) > maxSites {
		return d.file.Errorf(0, "%d nodes are past the limit of %d", len(d.nodes), maxSites)
	}
	for _, node := range d.nodes {
		latitude, latitudeErr := d.number(node, -90, 90, "latitude", "lat")
		longitude, longitudeErr := d.number(node, -180, 360, "longitude", "lon", "lng", "long")
		if err := cmp.Or(latitudeErr, longitudeErr); err != nil {
			return err
		}
		if node.ID == "" || g.places[node.ID] != nil {
			return d.file.Errorf(node.line, "the node's id %q is empty or taken", node.ID)
		}
		p := &place{
			name: cmp.Or(d.attribute(node, "label", "name"), node.ID), located: latitude.known && longitude.known,
			latitude: latitude.value * math.Pi / 180, longitude: longitude.value * math.Pi / 180, out: map[*place]figures{},
		}
		g.places[node.ID] = p
		uses[p.name]++
	}
	for _, node := range d.nodes {
		if p := g.places[node.ID]; uses[p.name] > 1 {
			for uses[p.name] > 0 {
				p.name += " (" + node.ID + ")"
			}
			uses[p.name] = 1
		}
	}
	return nil
}

// propagationDelay returns the ms between two located places, to the microsecond, by the haversine formula.
func (g *graphImporter) propagationDelay(a, b *place) figure {
	north, east := math.Sin((b.latitude-a.latitude)/2), math.Sin((b.longitude-a.longitude)/2)
	km := 2 * earthRadius * math.Asin(min(1, math.Sqrt(north*north+math.Cos(a.latitude)*math.Cos(b.latitude)*east*east)))
	return known(math.Round(1000*km*g.options.Stretch/fibreSpeed) / 1000)
}

func (g *graphImporter) addEdges() error {
	d, unlimited := g.document, 0
	for _, edge := range d.edges {
		from, to := g.places[edge.Source], g.places[edge.Target]
		if from == nil || to == nil {
			return d.file.Errorf(edge.line, "the edge joins %q and %q, and one of them is no node", edge.Source, edge.Target)
		}
		latency, latencyErr := g.delayOf(edge)
		speed, speedErr := d.number(edge, 0, 1e18, "linkspeedraw")
		if err := cmp.Or(latencyErr, speedErr); err != nil {
			return err
		}
		if from == to {
			continue
		}
		if from.located && to.located {
			latency = cmp.Or(latency, g.propagationDelay(from, to))
		}
		f := figures{cost: g.cost, latency: cmp.Or(latency, g.otherLatency)}
		if g.options.Bandwidth && speed.known {
			f.bandwidth = known(speed.value / 1e6)
		} else if g.options.Bandwidth {
			unlimited++
		}
		from.timed, to.timed = from.timed || f.latency.known, to.timed || f.latency.known
		from.join(to, f)
		if directed, err := strconv.ParseBool(edge.Directed); !directed && (err == nil || !d.directed) {
			to.join(from, f)
		}
	}
	if unlimited > 0 {
		g.warnf("%d of %d edges have no LinkSpeedRaw, and get no limit", unlimited, len(d.edges))
	}
	return nil
}

// join adds an edge. Parallel ones take the least latency and the sum of their bandwidths.
func (p *place) join(to *place, f figures) {
	if old, parallel := p.out[to]; parallel {
		if old.latency.known && (!f.latency.known || old.latency.value < f.latency.value) {
			f.latency = old.latency
		}
		if f.bandwidth.known && old.bandwidth.known {
			f.bandwidth = known(f.bandwidth.value + old.bandwidth.value)
		} else {
			f.bandwidth = figure{}
		}
	}
	p.out[to] = f
}

// bridgedNeighbours returns the located places that p reaches through left-out ones alone.
func (p *place) bridgedNeighbours() (reached []*place) {
	seen, queue := map[*place]bool{p: true}, []*place{p}
	for i := 0; i < len(queue); i++ {
		for next := range queue[i].out {
			switch {
			case seen[next]:
			case !next.kept():
				seen[next], queue = true, append(queue, next)
			case next.located && i > 0:
				seen[next], reached = true, append(reached, next)
			}
		}
	}
	return reached
}

// network leaves out the places that have no latency to anywhere, and links
// their neighbours directly, which no cable through them can beat.
func (g *graphImporter) network() (*Import, error) {
	var sites, omitted []string
	var untimed []arc
	arcs := map[arc]figures{}
	for _, p := range slices.SortedFunc(maps.Values(g.places), func(a, b *place) int { return cmp.Compare(a.name, b.name) }) {
		if !p.kept() {
			omitted = append(omitted, p.name)
			continue
		}
		sites = append(sites, p.name)
		if p.located {
			for _, to := range p.bridgedNeighbours() {
				arcs[arc{p.name, to.name}] = figures{cost: g.cost, latency: g.propagationDelay(p, to)}
			}
		}
		for to, f := range p.out {
			if f.latency.known {
				arcs[arc{p.name, to.name}] = f
			} else if to.kept() {
				untimed = append(untimed, arc{p.name, to.name})
			}
		}
		if len(arcs) > maxArcs {
			return nil, g.document.file.Errorf(0, "the links are past the limit of %d", maxArcs)
		}
	}
	if len(sites) == 0 {
		return nil, g.document.file.Errorf(0, "no node has a latitude and a longitude, and no edge a latency; give one with --latency")
	}
	if len(omitted) > 0 {
		g.warnf("%d of %d nodes have no coordinates and are left out, with their neighbours linked directly; --latency keeps them: %s", len(omitted), len(g.places), examples(omitted))
	}
	slices.SortFunc(untimed, compareArcs)
	if len(untimed) > 0 {
		g.warnf("%d directions have no latency, and are left out unless --latency gives one: %s", len(untimed), examples(untimed))
	}
	g.Network = newNetwork(sites, arcs)
	g.warnOfParts(arcs)
	return &g.Import, nil
}
