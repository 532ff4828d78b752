package cli

import (
	"fmt"
	"io"
	"math"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/berth-placement/berth/model"
)

// showProgress keeps a line on w, if it is a terminal, up to date with the
// solve that options steer. The function returned erases it.
func showProgress(w io.Writer, options *model.Options) (erase func()) {
	if !isTerminal(w) {
		return func() {}
	}
	var latest atomic.Pointer[model.Progress]
	latest.Store(&model.Progress{Cost: math.Inf(1), Bound: math.Inf(-1)})
	options.Progress = func(p model.Progress) { latest.Store(&p) }

	start := time.Now()
	display := mpb.New(mpb.WithOutput(w), mpb.WithWidth(1))
	spinner := display.AddSpinner(0, mpb.AppendDecorators(decor.Any(func(decor.Statistics) string {
		return progressLine(*latest.Load(), time.Since(start))
	})))
	return func() {
		spinner.Abort(true)
		display.Wait()
	}
}

func progressLine(p model.Progress, elapsed time.Duration) string {
	line := fmt.Sprintf("%.1f s  ", elapsed.Seconds())
	if math.IsInf(p.Cost, 1) {
		return line + "no plan yet"
	}
	line += "cost " + number(p.Cost)
	if !math.IsInf(p.Bound, -1) {
		line += "  bound " + number(p.Bound)
	}
	return line + "  (Ctrl-C keeps this plan)"
}
