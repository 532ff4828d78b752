package model

import (
	"encoding/json"
	"testing"
)

func TestParseQuantity(t *testing.T) {
	for text, want := range map[string]Quantity{
		"2.5": 2.5, "-3": -3, ".5": 0.5, "100m": 0.1, "1e3": 1000, "1E3": 1000, "1E": 1e18, "2k": 2000, "1.5Ki": 1536, "8 Gi": 8 << 30,
	} {
		if got, err := ParseQuantity(text); err != nil || got != want {
			t.Errorf("%s: got %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "m", "1K", "1GB", "1,5", "0x10", "0x1p4", "NaN", "inf", "inf k", "-.inf", "1e400", "1e300E"} {
		if got, err := ParseQuantity(text); err == nil {
			t.Errorf("%q gave %v", text, got)
		}
	}
}

func TestParseMillis(t *testing.T) {
	for text, want := range map[string]Millis{"7": 7, "0.2ms": 0.2, "200us": 0.2, "200µs": 0.2, "1.5 s": 1500, "1m30s": 90_000, "2m": 120_000} {
		if got, err := ParseMillis(text); err != nil || got != want {
			t.Errorf("%s: got %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "ms", "3 days", "nan", "1e400", "5k"} {
		if got, err := ParseMillis(text); err == nil {
			t.Errorf("%q gave %v", text, got)
		}
	}
}

func TestEncodingJSONReadsSuffixes(t *testing.T) {
	var op Operator
	if err := json.Unmarshal([]byte(`{"latency": "1s", "cost": {"*": "2k"}, "utility": "500m", "require": {"os": "linux"}}`), &op); err != nil {
		t.Fatal(err)
	}
	if op.Latency != 1000 || op.Cost.ByNode["*"] != 2000 || op.Utility.Value != 0.5 || op.Require["os"][0] != "linux" {
		t.Errorf("got %+v", op)
	}
}
