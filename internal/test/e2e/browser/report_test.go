//go:build browser

package browser

import (
	"fmt"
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
	b.awaitText("#conclusion", "3 faults", "8 GPUs for 10 s", "GPU 2 lags the others", "Xid 79")
	b.awaitText(".run", "hw_thermal", "RDMA in (GB/s)")
	const clocks = `document.querySelector('svg[aria-label^="SM clock"]')`
	boxes := evaluate[[]struct{ Width, Height float64 }](b,
		`[...`+clocks+`.querySelectorAll("path:not(.range)")].sort((a, b) => a.textContent.localeCompare(b.textContent))
			.map(p => p.getBBox()).map(b => ({Width: b.width, Height: b.height}))`)
	// GPU 2 fell from 1980 to 990 MHz on an axis of 2000, and GPU 5 was last read after 7 of 10 s.
	if len(boxes) != 8 || boxes[0].Height != 0 || int(boxes[2].Height) != 160*990/2000 || int(boxes[5].Width/boxes[0].Width*10+0.5) != 7 {
		t.Errorf("the lines measure %v", boxes)
	}
	if colors := evaluate[int](b, `new Set([...`+clocks+`.querySelectorAll("path:not(.range)")].map(p => getComputedStyle(p).stroke)).size`); colors != 8 {
		t.Errorf("8 GPUs have %d colors", colors)
	}
	if marks := evaluate[int](b, clocks+`.querySelectorAll(".fault").length`); marks != 3 {
		t.Errorf("3 faults have %d marks", marks)
	}
	b.screenshot("report")
}

// inView reports whether all that a selector matches lies within the window's width, and above a height.
func inView(b *tab, selector string, height int) bool {
	b.t.Helper()
	return evaluate[bool](b, fmt.Sprintf(`{
		const boxes = [...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.getBoundingClientRect())
		boxes.length > 0 && boxes.every(box => box.left >= 0 && box.right <= document.documentElement.clientWidth && box.bottom <= %d)
	}`, selector, height))
}

const phoneWidth, anyHeight = 390, 1 << 20

func TestReportOpensWithItsConclusion(t *testing.T) {
	b := openReport(t, "", "v1-findings.csv.gz")
	b.awaitText("h1", "CRITICAL", "3 faults, on GPU 5, port mlx5_4/1 and GPU 1")
	b.awaitText(".problem", "PCIe link narrow or slow, since before the start", "serial 1650000000005", "To do: Drain the node")
	if !inView(b, "h1, .problem", 800) {
		t.Error("the conclusion is not on the first screen")
	}
	run(b, chromedp.EmulateViewport(phoneWidth, 800))
	if !inView(b, "h1", 800) || !inView(b, "#conclusion *, .run > .scroll td, svg", anyHeight) {
		t.Error("something is off a phone's screen")
	}
	b.screenshot("report-phone")
}

func TestReportShowsThreeRunsWithLongPathsSideBySide(t *testing.T) {
	var files []string
	for _, sample := range []string{"v1-healthy.csv.gz", "v1-faulty.csv", "v1-findings.csv.gz"} {
		files = append(files, filepath.Join(t.TempDir(), strings.Repeat("long_", 17)+sample))
		harness.Check(t, os.Symlink(filepath.Join(simnode.Repository(), "fixtures/recordings", sample), files[len(files)-1]))
	}
	b := openReport(t, "", files...)
	b.awaitText("h1", "Faults in Run 2 (GPU 5, ", "and Run 3 (GPU 5, ")
	b.awaitText(".card", "Run 1: "+files[0], "cannot tell", "GPU 2: GPU slowed down by heat")
	b.awaitText("#comparison table", "Run 3", "-31.8 %, GPU 2")
	if !inView(b, ".card .status, .card summary", 800) {
		t.Error("not every run's conclusion is on the first screen")
	}
	for _, width := range []int64{1280, phoneWidth} {
		run(b, chromedp.EmulateViewport(width, 800))
		if !inView(b, "h2, .card, #comparison th, #comparison td", anyHeight) {
			t.Errorf("a run is out of view in a window of %d pixels", width)
		}
	}
	b.screenshot("report-comparison-phone")
}

func TestReportComparesRunsAndKeepsTextAsText(t *testing.T) {
	const markup = `<img src=x onerror=alert(1)></td>`
	input := "format_version,elapsed_seconds,kind,device,gpu,model,status,fault,power_watts,part,summary,evidence\n" +
		strings.ReplaceAll("1,0,gpu,a,0,X,ok,,300,,,\n1,0,finding,X,,,critical,X,,X,X,X\n", "X", markup)
	b := openReport(t, input, "v1-healthy.csv.gz", "v1-faulty.csv", "nvidia-smi.csv", "-")
	b.awaitText("#comparison table", "v1-faulty.csv", "39.3", "-7.1 %")
	b.awaitText(".run td", markup)
	b.awaitText(".problem summary", markup)
	if images := evaluate[int](b, `document.images.length`); images != 0 {
		t.Errorf("text became %d images", images)
	}
	if lines := evaluate[int](b, `document.querySelectorAll('#comparison svg[aria-label^="Power"] path:not(.range)').length`); lines != 4 {
		t.Errorf("4 runs have %d lines", lines)
	}
	b.screenshot("report-comparison")
}
