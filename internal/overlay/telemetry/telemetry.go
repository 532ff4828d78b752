// Package telemetry holds the Prometheus metrics that every role of the
// distributed market has.
package telemetry

import (
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/berth-placement/berth/internal/overlay/transport"
)

// Metrics describe one process. They hold no amount and no party's name.
type Metrics struct {
	// Period is the last period known to be committed.
	Period prometheus.Gauge
	// Periods counts those seen to commit, by outcome: solved or repeated.
	Periods *prometheus.CounterVec
	// Rounds counts attempts at a period, and Faults what went wrong, by kind.
	Rounds prometheus.Counter
	Faults *prometheus.CounterVec
	// Seconds is the time from the opening of a round to its commit.
	Seconds prometheus.Histogram
	// Replicas counts the running replicas that are this party's concern.
	Replicas prometheus.Gauge
	// Carried counts messages of the market that the last period already had.
	Carried prometheus.Counter

	registry *prometheus.Registry
}

// New returns metrics at zero.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	with := promauto.With(registry)
	return &Metrics{
		Period:   with.NewGauge(prometheus.GaugeOpts{Name: "berth_period", Help: "The last committed period."}),
		Periods:  with.NewCounterVec(prometheus.CounterOpts{Name: "berth_periods_total", Help: "Periods committed."}, []string{"outcome"}),
		Rounds:   with.NewCounter(prometheus.CounterOpts{Name: "berth_rounds_total", Help: "Attempts at a period."}),
		Faults:   with.NewCounterVec(prometheus.CounterOpts{Name: "berth_faults_total", Help: "Faults noticed."}, []string{"kind"}),
		Seconds:  with.NewHistogram(prometheus.HistogramOpts{Name: "berth_round_seconds", Help: "Time from a round's opening to its commit."}),
		Replicas: with.NewGauge(prometheus.GaugeOpts{Name: "berth_replicas", Help: "Running replicas of this party."}),
		Carried:  with.NewCounter(prometheus.CounterOpts{Name: "berth_carried_messages_total", Help: "Market messages carried over from the last period."}),
		registry: registry,
	}
}

// Watch adds a connection's traffic.
func (m *Metrics) Watch(conn *transport.Conn) {
	with := promauto.With(m.registry)
	for direction, read := range map[string]func() transport.Traffic{"sent": conn.Sent, "received": conn.Received} {
		labels := prometheus.Labels{"direction": direction}
		with.NewCounterFunc(prometheus.CounterOpts{Name: "berth_nats_messages_total", Help: "NATS messages.", ConstLabels: labels},
			func() float64 { return float64(read().Messages) })
		with.NewCounterFunc(prometheus.CounterOpts{Name: "berth_nats_bytes_total", Help: "Bytes of NATS subjects and payloads.", ConstLabels: labels},
			func() float64 { return float64(read().Bytes) })
	}
}

// Serve answers GET /metrics at host:port until stop is called, and returns the
// address that it took.
func (m *Metrics) Serve(address string) (taken string, stop func(), err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return "", nil, fmt.Errorf("cannot serve metrics: %w", err)
	}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8}))
	server := &http.Server{Handler: routes, ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second}
	go func() { _ = server.Serve(listener) }() // it returns when stopped
	return listener.Addr().String(), func() { server.Close() }, nil
}
