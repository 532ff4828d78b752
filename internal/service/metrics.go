package service

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// metricSet holds the server's metrics. No label holds a client's text.
type metricSet struct {
	registry *prometheus.Registry
	requests *prometheus.CounterVec
	seconds  *prometheus.HistogramVec
	waiting  prometheus.Histogram
	lost     *prometheus.CounterVec
}

func newMetricSet() *metricSet {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with, buckets := promauto.With(registry), prometheus.ExponentialBucketsRange(0.001, 1000, 19)
	return &metricSet{
		registry: registry,
		requests: with.NewCounterVec(prometheus.CounterOpts{Name: "berth_http_requests_total", Help: "Requests answered."}, []string{"route", "code"}),
		seconds:  with.NewHistogramVec(prometheus.HistogramOpts{Name: "berth_http_request_seconds", Help: "Time to answer.", Buckets: buckets}, []string{"route", "code"}),
		waiting:  with.NewHistogram(prometheus.HistogramOpts{Name: "berth_queue_seconds", Help: "Time spent waiting for a worker.", Buckets: buckets}),
		lost:     with.NewCounterVec(prometheus.CounterOpts{Name: "berth_workers_lost_total", Help: "Workers that ended under a request."}, []string{"cause"}),
	}
}

func (m *metricSet) gauge(name, help string, read func() int) {
	promauto.With(m.registry).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(read()) })
}

// measure counts and times a route's requests.
func (m *metricSet) measure(route string, handler http.Handler) http.Handler {
	label := prometheus.Labels{"route": route}
	return promhttp.InstrumentHandlerCounter(m.requests.MustCurryWith(label),
		promhttp.InstrumentHandlerDuration(m.seconds.MustCurryWith(label), handler))
}

func (m *metricSet) handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}
