//go:build browser

package browser

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

// tab is a page in a Chromium of its own. Its test fails on any console error,
// and on any request beyond the page's origin, or for a file beyond the page itself.
type tab struct {
	t    *testing.T
	ctx  context.Context
	home *url.URL

	mu         sync.Mutex
	complaints []string
	// tolerated holds parts of the complaints that the test has brought about.
	tolerated []string
}

// open loads an http:// or file:// URL in a window 1280 pixels wide.
func open(t *testing.T, address string) *tab {
	t.Helper()
	b := &tab{t: t, home: harness.Must(url.Parse(address))(t)}
	allocator, stopBrowser := chromedp.NewExecAllocator(context.Background(), chromiumOptions(t)...)
	ctx, closeTab := chromedp.NewContext(allocator, chromedp.WithListener(b.notice))
	b.ctx = ctx
	t.Cleanup(func() {
		closeTab()
		stopBrowser()
		b.mu.Lock()
		defer b.mu.Unlock()
		for _, complaint := range b.complaints {
			if !slices.ContainsFunc(b.tolerated, func(part string) bool { return strings.Contains(complaint, part) }) {
				t.Errorf("%s: %s", address, complaint)
			}
		}
	})
	// The browser lives as long as the context of its first action, so that has no deadline.
	harness.Check(t, chromedp.Do(ctx, chromedp.EmulateViewport(1280, 800)))
	run(b, chromedp.Navigate(address))
	return b
}

func chromiumOptions(t *testing.T) []chromedp.ExecAllocatorOption {
	t.Helper()
	path, err := exec.LookPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium"))
	if err != nil {
		t.Fatalf("install Chromium, or name it in $CHROMIUM: %v", err)
	}
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.StartTimeout(2*harness.WaitTimeout),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox) // it does not start as root otherwise
	}
	return options
}

func (b *tab) notice(event any) {
	var complaint string
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		if !b.isOwn(e.Request.URL) {
			complaint = "a request went to " + e.Request.URL
		}
	case *runtime.EventExceptionThrown:
		complaint = "exception: " + e.ExceptionDetails.Text
		if thrown := e.ExceptionDetails.Exception; thrown != nil {
			complaint += " " + thrown.Description
		}
	case *runtime.EventConsoleAPICalled:
		if e.Type == "error" {
			complaint = "console.error:"
			for _, argument := range e.Args {
				complaint += " " + cmp.Or(argument.Description, string(argument.Value))
			}
		}
	case *log.EventEntryAdded:
		if e.Entry.Level == "error" {
			complaint = fmt.Sprintf("%s error: %s %s", e.Entry.Source, e.Entry.Text, e.Entry.URL)
		}
	}
	if complaint != "" {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.complaints = append(b.complaints, complaint)
	}
}

func (b *tab) isOwn(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "data" ||
		u.Scheme == b.home.Scheme && u.Host == b.home.Host && (u.Scheme != "file" || u.Path == b.home.Path))
}

// tolerate lets the complaints pass that hold some text.
func (b *tab) tolerate(part string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tolerated = append(b.tolerated, part)
}

// run gives an action's value, or ends the test.
func run[T any](b *tab, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, harness.WaitTimeout)
	defer cancel()
	return harness.Must(chromedp.Run(ctx, action))(b.t)
}

// evaluate gives the value of a JavaScript expression.
func evaluate[T any](b *tab, expression string) T {
	b.t.Helper()
	return run(b, chromedp.Evaluate[T](expression))
}

// text is what can be seen of the elements that a CSS selector matches, an element a line.
func (b *tab) text(selector string) string {
	b.t.Helper()
	return evaluate[string](b, fmt.Sprintf(
		`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText ?? e.textContent).join("\n")`, selector))
}

// awaitText waits until the text of a selector holds all the parts.
func (b *tab) awaitText(selector string, parts ...string) {
	b.t.Helper()
	harness.Eventually(b.t, func() error {
		text := b.text(selector)
		for _, part := range parts {
			if !strings.Contains(text, part) {
				return fmt.Errorf("%s lacks %q: %q", selector, part, text)
			}
		}
		return nil
	})
}

// screenshot saves the whole page as .tools/screenshots/NAME.png, for people to look at.
func (b *tab) screenshot(name string) {
	b.t.Helper()
	const lossless = 100
	dir := filepath.Join(simnode.Repository(), ".tools/screenshots")
	harness.Check(b.t, os.MkdirAll(dir, 0o755))
	harness.Check(b.t, os.WriteFile(filepath.Join(dir, name+".png"), run(b, chromedp.FullScreenshot(lossless)), 0o644))
}
