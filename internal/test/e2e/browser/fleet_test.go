//go:build browser

package browser

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"

	"gpu_node_exporter/internal/test/harness"
)

func TestTheFleetsHistoryHasItsPlotsAndFitsAPhone(t *testing.T) {
	node := harness.NewHGX(t)
	exporter := harness.Serve(t, node)
	exporter.Await(harness.Finds("gpu_row_remap_failed " + node.Break("remap-failed", 3)))
	page := filepath.Join(t.TempDir(), "fleet.html")
	outcome := harness.Run(t, "fleet", "history", "--format=html", "--timeout=20s", "--nodes="+exporter.Address+","+harness.FreeAddress(t))
	harness.Check(t, os.WriteFile(page, []byte(outcome.Stdout), 0o644))
	b := open(t, "file://"+page)
	b.awaitText("body", "1 incident on 1 node", "Parts to return", "1650000000003", "refused")
	if bars := evaluate[int](b, `[...document.querySelectorAll("rect")].map(r => r.getBoundingClientRect()).filter(r => r.width > 10 && r.height > 10).length`); bars != 5 {
		t.Errorf("two plots and three rankings have %d bars", bars)
	}
	if loaded := evaluate[int](b, `performance.getEntriesByType("resource").length`); loaded != 0 {
		t.Errorf("it loads %d files", loaded)
	}
	b.screenshot("fleet")
	run(b, chromedp.EmulateViewport(phoneWidth, 800))
	if !inView(b, ".card, svg.timeline, .scroll", 10_000) {
		t.Error("it is wider than a phone")
	}
}
