package overlay_test

import (
	"context"
	"testing"

	"github.com/berth-placement/berth/internal/overlay"
	"github.com/berth-placement/berth/internal/overlay/party"
)

// lagging is a context that never tells those derived from it of its end. Any context is
// like that for a moment, as it closes Done before it cancels them.
type lagging struct{ context.Context }

// Value hides the inner context, with which package context would register instead.
func (lagging) Value(any) any { return nil }

func (lagging) AfterFunc(func()) (stop func() bool) { return func() bool { return true } }

func TestAStopDuringAReportIsNoError(t *testing.T) {
	w := newWorld(t, parse(rivals))
	w.next()
	w.stop(party.Bank)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	o := w.bank
	o.Environment, o.Report = w.environment(party.Bank, func() {}), func(*overlay.Report) error {
		stop()
		return ctx.Err()
	}
	if err := overlay.RunBank(lagging{ctx}, o); err != nil {
		t.Errorf("got %v", err)
	}
}
