package telemetry

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestMetricsAreServed(t *testing.T) {
	m := New()
	m.Periods.WithLabelValues("solved").Add(3)
	address, stop, err := m.Serve("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	response, err := http.Get("http://" + address + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if text, _ := io.ReadAll(response.Body); !strings.Contains(string(text), `berth_periods_total{outcome="solved"} 3`) {
		t.Errorf("got %s", text)
	}
}
