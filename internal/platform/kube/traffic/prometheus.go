package traffic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/api"
	promapi "github.com/prometheus/client_golang/api/prometheus/v1"
	prom "github.com/prometheus/common/model"

	"github.com/berth-placement/berth/model"
)

// gbPerMonth is what a byte a second comes to: 10⁹ bytes to the GB, and 730 hours to the month.
const gbPerMonth = 730 * 3600 / 1e9

// preset says where a source of metrics keeps the bytes between workloads.
type preset struct {
	name string
	// metrics are counters that add up. Those of one group are there together or not at all.
	metrics [][]string
	filter  string
	// These name labels.
	fromSpace, from, toSpace, to, reporter prom.LabelName
	// direction, for a source that counts packets, tells requests from responses.
	direction prom.LabelName
	names     Naming
}

var presets = []preset{
	{
		name: "istio",
		metrics: [][]string{
			{"istio_request_bytes_sum", "istio_response_bytes_sum"},
			{"istio_tcp_received_bytes_total", "istio_tcp_sent_bytes_total"},
		},
		filter:    `{reporter!="waypoint"}`,
		fromSpace: "source_workload_namespace", from: "source_workload",
		toSpace: "destination_workload_namespace", to: "destination_workload",
		reporter: "reporter", names: Pods, // a pod with no known owner goes by its own name
	},
	{
		name:      "linkerd",
		metrics:   [][]string{{"tcp_write_bytes_total", "tcp_read_bytes_total"}},
		filter:    `{direction="outbound",peer="dst"}`,
		fromSpace: "namespace", from: "pod", toSpace: "dst_namespace", to: "dst_pod",
		names: Pods,
	},
	{
		name:      "beyla",
		metrics:   [][]string{{"beyla_network_flow_bytes_total"}, {"obi_network_flow_bytes_total"}},
		fromSpace: "k8s_src_namespace", from: "k8s_src_owner_name", toSpace: "k8s_dst_namespace", to: "k8s_dst_owner_name",
		reporter: "instance", direction: "direction", names: Owners,
	},
	{
		name:      "caretta",
		metrics:   [][]string{{"caretta_links_observed"}},
		fromSpace: "client_namespace", from: "client_name", toSpace: "server_namespace", to: "server_name",
		reporter: "role", names: Owners,
	},
}

// ownQuery has the labels that a query of the user's must give.
var ownQuery = preset{fromSpace: "from_namespace", from: "from", toSpace: "to_namespace", to: "to", names: Pods}

// Presets returns the names of the sources of metrics that are known.
func Presets() (names []string) {
	for _, p := range presets {
		names = append(names, p.name)
	}
	return names
}

// Prometheus measures traffic with a server that has Prometheus's HTTP API.
type Prometheus struct {
	URL string
	// Preset is one of Presets. If it and Query are empty, it is the first that has data.
	Preset string
	// Query gives bytes a second, with the labels from and to, and optionally from_namespace
	// and to_namespace.
	Query string
	// Window is the time, up to now, over which a preset takes the mean.
	Window time.Duration
	// Timeout bounds each request.
	Timeout time.Duration
}

// session is one measurement.
type session struct {
	Prometheus
	api      promapi.API
	warnings []string
}

// Measure returns the traffic, and warnings about it. Finding none is an error.
func (p Prometheus) Measure(ctx context.Context) (flows []Flow, warnings []string, err error) {
	address, err := url.Parse(p.URL)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, nil, &model.InputError{Cause: "the address of Prometheus must be a URL such as http://localhost:9090"}
	}
	client, err := api.NewClient(api.Config{Address: p.URL})
	if err != nil {
		return nil, nil, err
	}
	s := &session{Prometheus: p, api: promapi.NewAPI(client)}
	if flows, err = s.measure(ctx); err != nil {
		return nil, nil, fmt.Errorf("Prometheus at %s: %w", address.Redacted(), err) //nolint:staticcheck // a proper name
	}
	slices.SortStableFunc(flows, func(a, b Flow) int { // Prometheus keeps no order
		return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To), cmp.Compare(a.Rate, b.Rate))
	})
	return flows, s.warnings, nil
}

func (s *session) measure(ctx context.Context) ([]Flow, error) {
	if s.Query != "" {
		flows, err := s.flows(ctx, ownQuery, s.Query, time.Time{})
		if err == nil && silent(flows) {
			err = errors.New("the query gives no series, or only zeros")
		}
		return flows, err
	}
	var tried []string
	for _, p := range presets {
		if s.Preset != "" && s.Preset != p.name {
			continue
		}
		if flows, err := s.measurePreset(ctx, p); err != nil || !silent(flows) {
			return flows, err
		}
		s.warnings = nil
		tried = append(tried, fmt.Sprintf("%s (%s)", p.name, p.metrics[0][0]))
	}
	return nil, fmt.Errorf("no traffic in the last %v from %s; a rate needs two scrapes", prom.Duration(s.Window), strings.Join(tried, ", "))
}

// silent reports whether flows carry nothing, as when an exporter is stuck.
func silent(flows []Flow) bool {
	return !slices.ContainsFunc(flows, func(f Flow) bool { return f.Rate > 0 })
}

func (s *session) measurePreset(ctx context.Context, p preset) (flows []Flow, err error) {
	shortest := s.Window
	for _, group := range p.metrics {
		var absent []string
		for _, metric := range group {
			found, window, err := s.measureMetric(ctx, p, metric+p.filter)
			if err != nil {
				return nil, err
			}
			if len(found) == 0 {
				absent = append(absent, metric)
			}
			flows = append(flows, found...)
			shortest = min(shortest, window)
		}
		if 0 < len(absent) && len(absent) < len(group) {
			s.warnings = append(s.warnings, fmt.Sprintf("Prometheus has no %s, so one direction of the traffic is missing", absent[0]))
		}
	}
	if shortest < s.Window {
		s.warnings = append(s.warnings, fmt.Sprintf("Prometheus has data for only %v of the last %v; rates are the means over that time",
			prom.Duration(shortest.Round(time.Second)), prom.Duration(s.Window)))
	}
	return flows, nil
}

// measureMetric returns a counter's rates, and the time over which they are means. That is
// less than the window if the data is: rate() would count the rest as silence.
func (s *session) measureMetric(ctx context.Context, p preset, series string) (flows []Flow, window time.Duration, err error) {
	var labels []string
	for _, label := range []prom.LabelName{p.fromSpace, p.from, p.toSpace, p.to, p.reporter, p.direction} {
		if label != "" {
			labels = append(labels, string(label))
		}
	}
	rates := func(window time.Duration, at time.Time) ([]Flow, error) {
		return s.flows(ctx, p, fmt.Sprintf("sum by (%s) (rate(%s[%dms]))", strings.Join(labels, ", "), series, window.Milliseconds()), at)
	}
	if flows, err = rates(s.Window, time.Time{}); err != nil || len(flows) == 0 {
		return nil, s.Window, err
	}
	first, last, err := s.span(ctx, series)
	if window = last.Sub(first); err != nil || window <= 0 || window >= s.Window-s.Window/50 {
		return flows, s.Window, err
	}
	// Some versions leave out a sample at the very start of a range.
	flows, err = rates(window+2*time.Millisecond, last.Add(time.Millisecond))
	return flows, window, err
}

// span returns the times of an early and a late sample, between which lies nearly all the
// data of the window. It probes the window at even steps, and looks closer if only the
// last few have data.
func (s *session) span(ctx context.Context, series string) (first, last time.Time, err error) {
	const probes, enough, finest = 240, 20, 50 * time.Millisecond
	for window := s.Window; ; window = window * (enough + 1) / probes {
		step := max(window/probes, finest)
		value, err := s.query(ctx, fmt.Sprintf("max(timestamp(%s))[%dms:%dms]", series, window.Milliseconds(), step.Milliseconds()), time.Time{})
		if err != nil {
			return first, last, err
		}
		if matrix, _ := value.(prom.Matrix); len(matrix) > 0 && len(matrix[0].Values) > 0 {
			times := matrix[0].Values
			first = time.UnixMilli(int64(math.Round(1000 * float64(times[0].Value))))
			last = time.UnixMilli(int64(math.Round(1000 * float64(times[len(times)-1].Value))))
			if len(times) >= enough {
				return first, last, nil
			}
		}
		if step == finest {
			return first, last, nil
		}
	}
}

// flows runs a query whose series have the labels of a preset.
func (s *session) flows(ctx context.Context, p preset, query string, at time.Time) (flows []Flow, err error) {
	value, err := s.query(ctx, query, at)
	if err != nil {
		return nil, err
	}
	vector, ok := value.(prom.Vector)
	if !ok {
		return nil, &model.InputError{Cause: fmt.Sprintf("the query gives a %v, not an instant vector", value.Type())}
	}
	for _, sample := range vector {
		labels, rate := sample.Metric, float64(sample.Value)
		switch {
		case !(rate >= 0) || math.IsInf(rate, 1):
			return nil, fmt.Errorf("the rate of %v is %v", labels, rate)
		case s.Query != "" && labels[p.from] == "" && labels[p.to] == "":
			return nil, &model.InputError{Cause: fmt.Sprintf("the query's series need the labels from and to, but one is %v; label_replace renames labels", labels)}
		}
		name := func(space, name prom.LabelName) string {
			return strings.TrimPrefix(string(labels[space]+"/"+cmp.Or(labels[name], "(unnamed)")), "/")
		}
		f := Flow{From: name(p.fromSpace, p.from), To: name(p.toSpace, p.to), Rate: rate * gbPerMonth, Names: p.names, Reporter: string(labels[p.reporter])}
		if direction := labels[p.direction]; direction == "response" {
			f.From, f.To, f.Reply = f.To, f.From, true
		} else {
			f.Undirected = p.direction != "" && direction != "request"
		}
		flows = append(flows, f)
	}
	return flows, nil
}

// query evaluates an expression at a time, or now if that is zero.
func (s *session) query(ctx context.Context, query string, at time.Time) (prom.Value, error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	value, warnings, _, err := s.api.Query(ctx, query, at)
	// Thanos and its like warn when a store is down. PromQL's own remarks are about style.
	warnings = slices.DeleteFunc(warnings, func(w string) bool { return strings.HasPrefix(w, "PromQL info") })
	failure, _ := errors.AsType[*promapi.Error](err)
	switch {
	case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, fmt.Errorf("no result within %v; raise --timeout, or shorten --window", s.Timeout)
	case failure != nil && failure.Type == promapi.ErrBadData && s.Query != "":
		return nil, &model.InputError{Cause: "the query is refused: " + failure.Msg}
	case failure != nil && (failure.Type == promapi.ErrClient || failure.Type == promapi.ErrBadResponse):
		return nil, fmt.Errorf("this is not its API, or it wants credentials (give user:password in the URL, or use kubectl port-forward): %w", err)
	case err != nil:
		return nil, err
	case value == nil:
		return nil, errors.New("the reply holds no result")
	case len(warnings) > 0:
		return nil, fmt.Errorf("the result may be partial: %s", strings.Join(warnings, "; "))
	}
	return value, nil
}
