package amount

import (
	"math"
	"testing"
)

func TestText(t *testing.T) {
	for x, want := range map[float64]string{
		0: "0", 0.25: "0.25", math.Nextafter(0.3, 1): "0.3", -1002: "-1002", 1234567.89: "1234567.89",
		18 << 30: "18Gi", 1536 << 20: "1536Mi", 18<<30 + 1: "19327352833", 64e9: "64000000000", 1e30: "1e+30",
	} {
		if got := Text(x); got != want {
			t.Errorf("Text(%v) = %s, want %s", x, got, want)
		}
	}
}
