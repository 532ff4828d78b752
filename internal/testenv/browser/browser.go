// Package browser opens pages in headless Chromium, for tests and benchmarks.
package browser

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/berth-placement/berth/internal/testenv"
)

// Start returns a tab in a new browser, for chromedp's actions, and the function that
// closes the browser.
func Start(ctx context.Context, program string, options ...chromedp.ContextOption) (context.Context, func()) {
	flags := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(program), chromedp.WindowSize(1280, 900), chromedp.Flag("disable-gpu", true),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.WSURLReadTimeout(2*time.Minute),       // a first start on a busy machine is slow
		chromedp.Flag("no-sandbox", os.Geteuid() == 0)) // Chromium refuses to run as root with it
	ctx, closeBrowser := chromedp.NewExecAllocator(ctx, flags...)
	ctx, closeTab := chromedp.NewContext(ctx, options...)
	return ctx, func() {
		closeTab()
		closeBrowser()
	}
}

// Open returns a tab that has loaded a URL. The test fails if the page logs an error,
// throws, or requests anything whose URL does not start with that one.
func Open(t *testing.T, url string) context.Context {
	t.Helper()
	var (
		mutex  sync.Mutex
		faults []string
	)
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	ctx, stop := Start(ctx, testenv.Program(t, "chromium"), chromedp.WithListener(func(event any) {
		if fault := faultIn(event, url); fault != "" {
			mutex.Lock()
			defer mutex.Unlock()
			faults = append(faults, fault)
		}
	}))
	t.Cleanup(func() {
		stop()
		cancel()
		mutex.Lock()
		defer mutex.Unlock()
		for _, fault := range faults {
			t.Error(fault)
		}
	})
	Do(ctx, t, chromedp.Navigate(url))
	return ctx
}

func faultIn(event any, url string) string {
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		return fmt.Sprintf("the page threw: %v", e.ExceptionDetails)
	case *runtime.EventConsoleAPICalled:
		if e.Type == "error" {
			return "the page called console.error"
		}
	case *log.EventEntryAdded:
		if e.Entry.Level == "error" {
			return "the browser logged: " + e.Entry.Text
		}
	case *network.EventRequestWillBeSent:
		if !strings.HasPrefix(e.Request.URL, url) && !strings.HasPrefix(e.Request.URL, "data:") {
			return "the page requested " + e.Request.URL
		}
	}
	return ""
}

// Do runs actions in a tab, or fails the test.
func Do(tab context.Context, t *testing.T, actions ...chromedp.Action[chromedp.Void]) {
	t.Helper()
	if err := chromedp.Do(tab, actions...); err != nil {
		t.Fatal(err)
	}
}

// Get returns the value of a JavaScript expression in a tab, or fails the test.
func Get[T any](tab context.Context, t *testing.T, expression string) T {
	t.Helper()
	value, err := chromedp.Run(tab, chromedp.Evaluate[T](expression))
	if err != nil {
		t.Fatalf("%s: %v", expression, err)
	}
	return value
}
