package main

import (
	"fmt"
	"os"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/berth-placement/berth/internal/testenv/browser"
)

func runReport(b *bench, s *section) error {
	s.textf("`berth report` on a plan for `berth generate edge --operators N`, opened from disk in Debian's headless " +
		"`chromium`. Opening runs from the navigation to the first frame after the page is built.")
	tab, stop := browser.Start(b.ctx, "chromium")
	defer stop()
	var rows [][]string
	for _, operators := range []int{10_000, 100_000} {
		problem, err := b.problem("generate", "edge", "--operators", fmt.Sprint(operators))
		if err != nil {
			return err
		}
		plan, page := b.scratch("plan.json"), b.scratch("report.html")
		if _, err := b.berth("place", problem, "--effort", "100", "-o", plan); err != nil {
			return err
		}
		written, err := b.berth("report", problem, "--plan", plan, "-o", page)
		if err != nil {
			return err
		}
		file, err := os.Stat(page)
		if err != nil {
			return err
		}
		if err := chromedp.Do(tab, chromedp.Navigate("file://"+page)); err != nil {
			return err
		}
		const painted = "new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
		millis, err := chromedp.Run(tab, chromedp.Evaluate[float64](painted, chromedp.EvalAwaitPromise))
		if err != nil {
			return err
		}
		opened := time.Duration(millis * float64(time.Millisecond))
		rows = append(rows, []string{amount(float64(operators)), seconds(written.wall), mebibytes(file.Size()), seconds(opened)})
	}
	s.table("Operators | Writing | Size | Opening", rows)
	return nil
}
