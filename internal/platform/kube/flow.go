package kube

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-placement/berth/internal/platform/kube/traffic"
	"github.com/berth-placement/berth/internal/suggest"
	"github.com/berth-placement/berth/model"
)

// flow is traffic between two sets of pods or places, declared or measured.
type flow struct {
	from, to     *end
	rate         float64
	partitioning model.Partitioning
	measured     bool
	job          *job // in whose query it belongs
}

// routedClose reports whether each pod of from, the client, sends to its own zone if it can.
func (f *flow) routedClose() bool { return f.measured && f.to.workload.routesClose() }

// end is one side of a flow. Its pods and its fixed places carry equal parts of the rate.
type end struct {
	name  string
	pods  []*pod // in the order of their names
	fixed []place
	// workload is set if all the pods, or all those in the fixed places, are its own.
	workload *workload
}

// place is a node, or with none a machine outside the cluster.
type place struct {
	host *node
	zone string
}

func newEnd(name string, pods []*pod) *end {
	e := &end{name: name, workload: pods[0].workload}
	e.pods = slices.SortedFunc(slices.Values(pods), func(a, b *pod) int { return byOrdinal(a.Name, b.Name) })
	if slices.ContainsFunc(pods, func(p *pod) bool { return p.workload != e.workload }) {
		e.workload = nil
	}
	return e
}

// endOf returns the end that is all of a workload.
func endOf(w *workload) *end {
	if w.end == nil {
		w.end = newEnd(w.label, w.pods)
	}
	return w.end
}

// anchor returns an end at the places where the pods of e are, and keeps them there. Of the
// pods that have no host yet it keeps those that can share a query with the job j.
func (e *end) anchor(j *job) *end {
	anchored := &end{name: e.name, workload: e.workload}
	for _, p := range e.pods {
		switch {
		case p.located():
			p.anchored = true
			anchored.fixed = append(anchored.fixed, place{p.host, p.host.zone})
		case joinable(j, p.job):
			anchored.pods = append(anchored.pods, p)
		}
	}
	return anchored
}

// joinable reports whether two jobs may be one query. A latency limit holds for a whole
// query, so a job that has one stays apart.
func joinable(a, b *job) bool { return a == b || a.maxLatency == nil && b.maxLatency == nil }

// seenFrom returns an end as a flow of the job j can use it.
func (e *end) seenFrom(j *job) *end {
	if slices.ContainsFunc(e.pods, func(p *pod) bool { return !joinable(j, p.job) }) {
		return e.anchor(j)
	}
	return e
}

// Unmatched is measured traffic one of whose ends is no workload of the cluster.
type Unmatched struct {
	From string  `json:"from"`
	To   string  `json:"to"`
	GB   float64 `json:"gb"`
}

// flows returns the traffic that jobs declare and that was measured, which replaces what is
// declared between the same workloads. It sets the jobs' fault and absent.
func (c *cluster) flows(s Settings) (flows []*flow, unmatched []Unmatched, err error) {
	measured, unmatched, err := c.measuredFlows(s.Traffic)
	if err != nil {
		return nil, nil, err
	}
	covered := map[[2]*workload]bool{}
	for _, f := range measured {
		covered[[2]*workload{f.from.workload, f.to.workload}] = true
		covered[[2]*workload{f.to.workload, f.from.workload}] = true
	}
	sites := s.network().Sites
	for _, j := range c.jobs {
		if !j.annotated || j.fault != nil {
			continue
		}
		var declared []*flow
		declared, j.fault = c.declaredFlows(j, sites)
		for _, f := range declared {
			if covered[[2]*workload{f.from.workload, f.to.workload}] {
				f.rate = 0 // it is still a hop on the job's paths
			}
		}
		flows = append(flows, declared...)
	}
	return append(flows, measured...), unmatched, nil
}

func (c *cluster) declaredFlows(j *job, sites []string) (flows []*flow, err error) {
	if j.maxLatency != nil && j.cyclic() {
		return nil, errors.New("its streams form a cycle, so it cannot have a limit on latency")
	}
	ends, err := c.endsOf(j, sites)
	if err != nil {
		return nil, err
	}
	for _, s := range j.streams {
		for _, name := range []string{s.from, s.to} {
			if _, declared := j.endpoints[name]; declared || ends[name] != nil {
				continue
			}
			if e := c.otherEnd(j, name); e != nil {
				ends[name] = e
			} else if j.absent == nil {
				j.absent = fmt.Errorf("a stream names %q, which is no endpoint, operator or workload%s", name, suggest.Hint(name, maps.Keys(ends)))
			}
		}
		if from, to := ends[s.from], ends[s.to]; from != nil && to != nil {
			flows = append(flows, &flow{from: from, to: to, rate: s.rate, partitioning: s.partitioning, job: j})
		}
	}
	return flows, nil
}

// endsOf returns a job's operators and endpoints by name. An endpoint without pods is nil.
func (c *cluster) endsOf(j *job, sites []string) (map[string]*end, error) {
	operators, ends := map[string][]*pod{}, map[string]*end{}
	for _, p := range j.pods {
		operators[p.operator] = append(operators[p.operator], p)
	}
	for name, pods := range operators {
		ends[name] = newEnd(name, pods)
	}
	for _, name := range slices.Sorted(maps.Keys(j.endpoints)) {
		if ends[name] != nil {
			return nil, fmt.Errorf("%q is both an endpoint and an operator", name)
		}
		e, err := c.locate(j, name, sites)
		if err != nil {
			return nil, fmt.Errorf("endpoint %q: %w", name, err)
		}
		ends[name] = e
	}
	return ends, nil
}

func (c *cluster) locate(j *job, name string, sites []string) (*end, error) {
	e := j.endpoints[name]
	switch n := c.node[e.Node]; {
	case e.Zone != "" && !c.zones[e.Zone] && !slices.Contains(sites, e.Zone):
		return nil, fmt.Errorf("neither a node nor the network has zone %q%s", e.Zone, suggest.Hint(e.Zone, maps.Keys(c.zones)))
	case e.Zone != "":
		return &end{name: name, fixed: []place{{zone: e.Zone}}}, nil
	case n != nil:
		return &end{name: name, fixed: []place{{n, n.zone}}}, nil
	case e.Node != "":
		return nil, fmt.Errorf("there is no node %q%s", e.Node, suggest.Hint(e.Node, maps.Keys(c.node)))
	}
	selector, err := labels.Parse(e.Selector)
	if err != nil {
		return nil, err
	}
	namespace := cmp.Or(e.Namespace, j.namespace)
	pods := where(c.match(namespace, selector), func(p *pod) bool { return p.workload != nil })
	if len(pods) == 0 {
		j.absent = cmp.Or(j.absent, fmt.Errorf("endpoint %q: no pod matches %q in namespace %s", name, e.Selector, namespace))
		return nil, nil
	}
	return newEnd(name, pods).anchor(j), nil
}

// otherEnd returns the workload or the single pod that a stream names, or nil.
func (c *cluster) otherEnd(j *job, name string) *end {
	w := cmp.Or(c.named[j.namespace+"/"+name], c.named[name])
	if w == nil {
		return nil
	}
	if i := slices.IndexFunc(w.pods, func(p *pod) bool { return p.Name == name || p.String() == name }); i >= 0 {
		w.pods[i].single = true
		return newEnd(name, w.pods[i:i+1]).seenFrom(j)
	}
	return endOf(w).seenFrom(j)
}

// tally adds up the measurements of one pair of ends.
type tally struct {
	from, to   string
	workloads  [2]*workload
	byReporter map[string]float64
}

// rate counts each byte once, although up to two reporters see it: one at each end.
func (t *tally) rate() float64 {
	rates := slices.Sorted(maps.Values(t.byReporter))
	total := 0.0
	for _, rate := range rates {
		total += rate
	}
	return max(rates[len(rates)-1], total/2)
}

func (c *cluster) measuredFlows(measurements []traffic.Flow) (flows []*flow, unmatched []Unmatched, err error) {
	type pair struct {
		from, to string
		reversed bool
	}
	var tallies []*tally
	byPair := map[pair]*tally{}
	for _, m := range measurements {
		from, to, err := c.findPair(m)
		if err != nil {
			return nil, nil, &model.InputError{Position: m.Position, Cause: err.Error()}
		}
		key := pair{m.From, m.To, m.Reply}
		if from != nil && to != nil {
			if m.Undirected && from.routesClose() && !to.routesClose() {
				from, to = to, from
				key.reversed = true
			}
			key.from, key.to = from.String(), to.String()
		}
		if byPair[key] == nil {
			byPair[key] = &tally{key.from, key.to, [2]*workload{from, to}, map[string]float64{}}
			tallies = append(tallies, byPair[key])
		}
		byPair[key].byReporter[m.Reporter] += m.Rate
	}
	merged, apart := map[[2]*workload]*flow{}, map[*job]*job{}
	known := map[*workload]float64{} // by how much its matched traffic exceeds the rest
	for _, t := range tallies {
		from, to := t.workloads[0], t.workloads[1]
		if from != nil && to != nil {
			known[from] += t.rate()
			known[to] += t.rate()
		}
		switch {
		case from == nil || to == nil:
			known[cmp.Or(from, to)] -= t.rate()
			unmatched = append(unmatched, Unmatched{t.from, t.to, t.rate()})
		case merged[t.workloads] != nil:
			merged[t.workloads].rate += t.rate()
		default:
			if to.routesWithinNode() && !to.tiedToNodes() { // a move could part a client from its only server
				from.anchor()
				to.anchor()
			}
			j := c.jobForTraffic(from.pods[0].job, apart)
			merged[t.workloads] = &flow{from: endOf(from).seenFrom(j), to: endOf(to).seenFrom(j), rate: t.rate(), measured: true, job: j}
			flows = append(flows, merged[t.workloads])
		}
	}
	for w, excess := range known {
		if w != nil && excess < 0 { // a move could cost more than it is seen to save
			w.anchor()
		}
	}
	slices.SortStableFunc(unmatched, func(a, b Unmatched) int { return cmp.Compare(b.GB, a.GB) })
	return flows, unmatched, nil
}

// jobForTraffic returns the job that holds what j was measured to send. Measured flows
// may form cycles, so a job with a latency limit gets a second one for them.
func (c *cluster) jobForTraffic(j *job, apart map[*job]*job) *job {
	if j.maxLatency == nil {
		return j
	}
	if apart[j] == nil {
		apart[j] = c.newJob(j.name+":measured", j.namespace)
	}
	return apart[j]
}

// findPair returns the workloads at the ends of a measurement; nil for one that is unknown.
func (c *cluster) findPair(m traffic.Flow) (from, to *workload, err error) {
	find := func(name string, other *workload) (*workload, error) {
		near := ""
		if other != nil {
			near = other.namespace
		}
		w, err := c.find(name, near)
		switch {
		case w == nil && m.Names == traffic.Pods:
			w = c.findFormer(name)
		case w != nil && m.Names == traffic.Owners && w.kind == kindDeployment:
			// A JobManager's Deployment also owns the TaskManagers, and the data flows through them.
			if managers := c.named[name+"-taskmanager"]; managers != nil && managers.kind == kindFlink {
				w = managers
			}
		}
		return w, err
	}
	to, _ = find(m.To, nil) // if the name is in several namespaces, the other end may tell which
	if from, err = find(m.From, to); err != nil {
		return nil, nil, err
	}
	to, err = find(m.To, from)
	return from, to, err
}

// talking returns the workloads that are at an end of some flow.
func talking(flows []*flow) map[*workload]bool {
	workloads, seen := map[*workload]bool{}, map[*end]bool{}
	for _, f := range flows {
		for _, e := range []*end{f.from, f.to} {
			if seen[e] {
				continue
			}
			seen[e] = true
			workloads[e.workload] = true
			for _, p := range e.pods {
				workloads[p.workload] = true
			}
		}
	}
	return workloads
}

// trafficWarnings says what of the measured traffic is not in the flows, and which
// workloads have none.
func (c *cluster) trafficWarnings(flows []*flow, unmatched []Unmatched, s Settings) (warnings []string) {
	if len(unmatched) > 0 {
		total, pairs := 0.0, []string{}
		for _, u := range unmatched {
			total += u.GB
			pairs = append(pairs, u.From+" -> "+u.To)
		}
		warnings = append(warnings, fmt.Sprintf("%.6g GB a month of the measured traffic matches no workload and is left out, and a workload with more of that than of the rest stays: %s", total, SomeOf(pairs)))
	}
	if s.Traffic == nil || len(flows) == 0 {
		return warnings
	}
	seen := talking(flows)
	var silent []string
	for _, w := range c.workloads {
		if w.replicated() && !seen[w] {
			silent = append(silent, w.String())
		}
	}
	if len(silent) > 0 {
		warnings = append(warnings, "no traffic was measured for these workloads, so theirs is unknown and their running pods stay: "+SomeOf(silent))
	}
	return warnings
}

// SomeOf lists the first few of some names.
func SomeOf(names []string) string {
	const shown = 8
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
