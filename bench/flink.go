package main

import (
	"fmt"
	"math"
	"os"
	"time"

	"github.com/berth-placement/berth/internal/platform/flink/flinktest"
)

func runFlink(b *bench, s *section) error {
	const window = 20 * time.Second
	s.textf("Flink 2.2 on loopback, with a TaskManager in each of three zones. A source pinned in one zone sends 400 records of "+
		"1 kB a second through a filter that keeps a tenth and an expander that makes five of each, to a sink pinned in another. "+
		"Flink places the middle of the first run. Then come the steps of [the walk-through](flink.md): audit, export, resubmit, "+
		"verify. Both predictions are the audit's, from a window of %v of the first run. Each measurement is the growth of "+
		"`numBytesInRemote` over a later window, read without berth.", window)
	dir := b.scratch("flink")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	o, err := flinktest.Walk(b.ctx, dir, window, func(args ...string) ([]byte, error) {
		result, err := b.berth(args...)
		return result.stdout, err
	})
	if err != nil {
		return err
	}
	row := func(name string, t flinktest.Traffic) []string {
		return []string{name, amount(t.Predicted), amount(t.Measured), percent(t.Miss())}
	}
	s.table("Run | Predicted bytes/s | Measured bytes/s | Error", [][]string{row("As Flink placed it", o.Before), row("With the plan", o.After)})
	worst := max(math.Abs(o.Before.Miss()), math.Abs(o.After.Miss()))
	s.target("predictions within 15% of the remote bytes, before and after, and a fall",
		fmt.Sprintf("within %s, and a fall of %s", percent(worst), percent(1-o.After.Measured/o.Before.Measured)), worst <= 0.15 && o.After.Measured < o.Before.Measured)
	return nil
}
