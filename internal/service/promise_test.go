package service

import (
	"fmt"
	"slices"
	"testing"

	"github.com/berth-placement/berth/internal/testenv/promise"
)

func TestRoutesOptionsAndFieldsStay(t *testing.T) {
	lines := slices.Concat(promise.JSON[job]("job"), promise.JSON[failure]("failure"))
	for _, route := range (&server{Config: &Config{}, metrics: newMetricSet()}).routes() {
		lines = append(lines, "route "+route.method+" "+route.path)
	}
	for _, name := range requestFields {
		lines = append(lines, "request "+name)
	}
	for _, kind := range taskNames() {
		for name, field := range optionFields {
			if takesOption(kind, field) {
				lines = append(lines, fmt.Sprintf("option %s %s", kind, name))
			}
		}
	}
	for name, kind := range codes {
		lines = append(lines, fmt.Sprintf("error %d %s", kind.status, name))
	}
	promise.Hold(t, "http.txt", lines)
}
