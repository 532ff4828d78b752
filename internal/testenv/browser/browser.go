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

// patience bounds a start or a test. Both are slow on a busy machine.
const patience = 3 * time.Minute

// Start returns a tab in a new browser, for chromedp's actions, and the function that
// closes the browser.
func Start(ctx context.Context, program string) (context.Context, func()) {
	flags := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(program), chromedp.WindowSize(1280, 900), chromedp.Flag("disable-gpu", true),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0)) // Chromium refuses to run as root with it
	ctx, closeBrowser := chromedp.NewExecAllocator(ctx, flags...)
	ctx, closeTab := chromedp.NewContext(ctx)
	return ctx, func() {
		closeTab()
		closeBrowser()
	}
}

// shared is the one browser of a test binary.
var shared struct {
	start sync.Once
	ctx   context.Context
	close func()
	err   error
}

// Close ends the browser that Open started, if any. TestMain calls it last.
func Close() {
	if shared.close != nil {
		shared.close()
	}
}

// Open returns a tab of 1,280 by 800 pixels, with storage of its own, that has loaded a URL.
// The test fails if the page throws, logs an error other than a failed request, or requests
// anything whose URL does not start with that one.
func Open(t *testing.T, url string) *Tab {
	t.Helper()
	program := testenv.Program(t, "chromium")
	shared.start.Do(func() {
		shared.ctx, shared.close = Start(context.Background(), program)
		shared.err = chromedp.Do(shared.ctx)
	})
	if shared.err != nil {
		t.Fatal(shared.err)
	}
	var mutex sync.Mutex
	var faults []string
	ctx, closeTab := chromedp.NewContext(shared.ctx, chromedp.WithNewBrowserContext(), chromedp.WithListener(func(event any) {
		if fault := faultIn(event, url); fault != "" {
			mutex.Lock()
			defer mutex.Unlock()
			faults = append(faults, fault)
		}
	}))
	ctx, cancel := context.WithTimeout(ctx, patience)
	t.Cleanup(func() {
		closeTab()
		cancel()
		mutex.Lock()
		defer mutex.Unlock()
		for _, fault := range faults {
			t.Error(fault)
		}
	})
	tab := &Tab{Context: ctx, t: t}
	tab.Do(chromedp.EmulateViewport(1280, 800), chromedp.Navigate(url))
	return tab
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
		if e.Entry.Level == "error" && e.Entry.Source != "network" {
			return "the browser logged: " + e.Entry.Text
		}
	case *network.EventRequestWillBeSent:
		if requested := strings.TrimPrefix(e.Request.URL, "blob:"); !strings.HasPrefix(requested, url) && !strings.HasPrefix(requested, "data:") {
			return "the page requested " + requested
		}
	}
	return ""
}
