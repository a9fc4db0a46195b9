//go:build browser

package browser

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

func openReport(t *testing.T, input string, files ...string) *tab {
	t.Helper()
	command := exec.CommandContext(t.Context(), harness.Binary(t), append([]string{"report", "--format=html"}, files...)...)
	command.Dir, command.Stdin = filepath.Join(simnode.Repository(), "fixtures/recordings"), strings.NewReader(input)
	outcome := harness.RunCommand(t, command)
	if outcome.Code != 0 {
		t.Fatal(outcome.Stderr)
	}
	page := filepath.Join(t.TempDir(), "report.html")
	harness.Check(t, os.WriteFile(page, []byte(outcome.Stdout), 0o644))
	return open(t, "file://"+page)
}

func TestReportPlotsEachGPU(t *testing.T) {
	b := openReport(t, "", "v1-faulty.csv")
	b.awaitText(".run", "8 GPUs for 10 s", "GPU 2 lags the others", "Xid 79", "hw_thermal", "RDMA in (GB/s)")
	const clocks = `document.querySelector('svg[aria-label^="SM clock"]')`
	boxes := evaluate[[]struct{ Width, Height float64 }](b,
		`[...`+clocks+`.querySelectorAll("path")].map(p => p.getBBox()).map(b => ({Width: b.width, Height: b.height}))`)
	// GPU 2 fell from 1980 to 990 MHz on an axis of 2000, and GPU 5 was last read after 7 of 10 s.
	if len(boxes) != 8 || boxes[0].Height != 0 || int(boxes[2].Height) != 160*990/2000 || int(boxes[5].Width/boxes[0].Width*10+0.5) != 7 {
		t.Errorf("the lines measure %v", boxes)
	}
	if colours := evaluate[int](b, `new Set([...`+clocks+`.querySelectorAll("path")].map(p => getComputedStyle(p).stroke)).size`); colours != 8 {
		t.Errorf("8 GPUs have %d colours", colours)
	}
	if marks := evaluate[int](b, clocks+`.querySelectorAll(".fault").length`); marks != 5 {
		t.Errorf("5 faults have %d marks", marks)
	}
	b.screenshot("report")
	run(b, chromedp.EmulateViewport(400, 800))
	if width := evaluate[int](b, `document.documentElement.scrollWidth`); width > 400 {
		t.Errorf("the page is %d pixels wide in a window of 400", width)
	}
}

func TestReportComparesRunsAndKeepsTextAsText(t *testing.T) {
	const model = `<img src=x onerror=alert(1)></td>`
	b := openReport(t, "index, name, power.draw [W]\n0, "+model+", 300 W\n", "v1-healthy.csv.gz", "v1-faulty.csv", "nvidia-smi.csv", "-")
	b.awaitText("#comparison table", "v1-faulty.csv", "39.3 (-7.1 %)")
	b.awaitText(".run td", model)
	if lines := evaluate[int](b, `document.querySelectorAll('#comparison svg[aria-label^="Power"] path').length`); lines != 4 {
		t.Errorf("4 runs have %d lines", lines)
	}
	b.screenshot("report-comparison")
}
