//go:build browser

package browser

import (
	"fmt"
	"math"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor/state"
	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

// The bursts of the saved trace, as the page should measure them.
const (
	longBurst  = "burst in: 40.00 GB/s for 100 ms, 4 GB"
	shortBurst = "burst in: 21.00 GB/s for 40 ms, 0.84 GB"
	blip       = "burst out: at least 6.00 GB/s for up to 20 ms, 0.12 GB"
	lastBurst  = "burst in: 30.00 GB/s for at least 500 ms, 15 GB"
)

// openSavedTrace shows a minute from midnight on, whose bursts no sampler's timing can change.
func openSavedTrace(t *testing.T) *tab {
	type burst struct{ from, to, rate float64 }
	dir, start, minute := t.TempDir(), time.Now().Truncate(24*time.Hour).Add(-24*time.Hour), model.LastMinute{Traffic: map[string]model.SavedTrace{}}
	for direction, bursts := range map[string][]burst{"rx": {{10_005, 10_105, 40}, {25_010, 25_050, 21}, {59_500, 60_000, 30}}, "tx": {{40_000, 40_010, 11}}} {
		var trace model.SavedTrace
		for end := 20.0; end <= 60_000; end += 20 {
			rate := 1.0
			for _, b := range bursts {
				rate += (b.rate - 1) * max(0, min(end, b.to)-max(end-20, b.from)) / 20
			}
			trace.UnixMillis, trace.BytesPerSecond = append(trace.UnixMillis, start.UnixMilli()+int64(end)), append(trace.BytesPerSecond, float32(rate*1e9))
		}
		minute.Traffic[direction] = trace
	}
	end := start.Add(time.Minute)
	harness.Check(t, state.SaveHistory(dir, model.History{LastID: 1, Incidents: []model.Incident{{
		ID: 1, Check: "gpu_off_bus", Severity: model.Critical, Summary: "GPU fell off the bus", Start: end, End: &end,
		Device: model.ParseDevice("0000:5d:00.0"), Part: model.Part{Kind: model.KindGPU, Index: new(3)},
	}}}))
	harness.Check(t, state.SaveLastMinute(dir, 1, minute))
	b := open(t, harness.Start(t, harness.NewNode(t, simnode.Spec{Kind: "empty"}), "--path.state="+dir).URL("/?incident=1"))
	b.awaitText("#trace", "GPU 3", "peak 40.00 in, 6.00 out")
	return b
}

func usePhone(b *tab) {
	run(b, chromedp.EmulateViewport(390, 800, chromedp.EmulateMobile, chromedp.EmulateTouch))
	awaitTrue(b, `document.querySelector("canvas").width < 390`)
}

// pressKeys types into one plot.
func pressKeys(b *tab, id, keys string) {
	b.t.Helper()
	run(b, chromedp.Focus(`figure[data-id="`+id+`"] canvas`))
	run(b, chromedp.KeyEvent(keys))
}

var viewLabel = regexp.MustCompile(`from 00:(\d\d):([\d.]+) to 00:(\d\d):([\d.]+)`)

// view gives the seconds of the saved trace that are shown, once what has been asked for is drawn.
func view(b *tab) (from, to float64) {
	b.t.Helper()
	evaluate[chromedp.Void](b, `window.drawn = false; requestAnimationFrame(() => requestAnimationFrame(() => drawn = true))`)
	awaitTrue(b, "drawn")
	var fromMinutes, toMinutes float64
	label := viewLabel.FindStringSubmatch(evaluate[string](b, `document.querySelector("canvas").ariaLabel`))
	harness.Must(fmt.Sscan(strings.Join(label[1:], " "), &fromMinutes, &from, &toMinutes, &to))(b.t)
	return 60*fromMinutes + from, 60*toMinutes + to
}

// awaitView allows for the pixel by which a pointer can be off.
func awaitView(b *tab, wantFrom, wantTo float64) {
	b.t.Helper()
	harness.Eventually(b.t, func() error {
		if from, to := view(b); max(math.Abs(from-wantFrom), math.Abs(to-wantTo)) > (wantTo-wantFrom)/40 {
			return fmt.Errorf("the view is from %.3f to %.3f s, want %.3f to %.3f", from, to, wantFrom, wantTo)
		}
		return nil
	})
}

// pixelOf is where a second of the saved trace is in the window.
func pixelOf(b *tab, second float64) (x, y float64) {
	b.t.Helper()
	const leftMargin, rightMargin = 30, 2
	evaluate[chromedp.Void](b, `document.querySelector("canvas").scrollIntoView({block: "center"})`)
	from, to := view(b)
	box := evaluate[[3]float64](b, `(r => [r.x, r.width, r.y + r.height / 2])(document.querySelector("canvas").getBoundingClientRect())`)
	return box[0] + leftMargin + (second-from)/(to-from)*(box[1]-leftMargin-rightMargin), box[2]
}

func TestPlotByKeys(t *testing.T) {
	b := openSavedTrace(t)
	for _, want := range []string{longBurst, shortBurst, blip, lastBurst} {
		pressKeys(b, "saved", "n")
		b.awaitText("output", want)
	}
	pressKeys(b, "saved", "ppp")
	b.awaitText("output", longBurst)
	awaitView(b, 9.85, 10.25)
	b.screenshot("status-incident")
	pressKeys(b, "saved", "--")
	awaitView(b, 9.25, 10.85)
	pressKeys(b, "saved", kb.ArrowRight+kb.ArrowRight+kb.ArrowLeft)
	awaitView(b, 9.65, 11.25)
	pressKeys(b, "saved", "0+")
	awaitView(b, 15.3, 45.9)
}

func TestPlotByMouse(t *testing.T) {
	b := openSavedTrace(t)
	x, y := pixelOf(b, 10.05)
	run(b, chromedp.MouseClickXY(x+4, y))
	b.awaitText("output", longBurst)
	x, y = pixelOf(b, 10.05)
	run(b, chromedp.MouseEvent("mouseMoved", x, y))
	b.awaitText("figcaption", "00:00:10.0", "40.00 in, 1.00 out")

	run(b, chromedp.Click(`.controls [value="whole"]`))
	from, y := pixelOf(b, 20)
	to, _ := pixelOf(b, 30)
	run(b, chromedp.MouseEvent("mousePressed", from, y, chromedp.ButtonLeft))
	run(b, chromedp.MouseEvent("mouseMoved", to, y, chromedp.ButtonLeft))
	run(b, chromedp.MouseEvent("mouseReleased", to, y, chromedp.ButtonLeft))
	awaitView(b, 20, 30)

	const ctrl = 2
	x, y = pixelOf(b, 22)
	harness.Must(chromedp.Call(b.ctx, input.DispatchMouseEvent, input.DispatchMouseEventParams{Type: "mouseWheel", X: x, Y: y, DeltaX: 1, DeltaY: -120, Modifiers: ctrl}))(t)
	awaitView(b, 21, 26)
}

// swipe puts a finger on some seconds of the saved trace, and moves each to where another second was.
func swipe(b *tab, moves ...[2]float64) {
	b.t.Helper()
	var points [2][]*input.TouchPoint
	for finger, move := range moves {
		for i, second := range move {
			x, y := pixelOf(b, second)
			points[i] = append(points[i], &input.TouchPoint{X: x, Y: y, ID: new(float64(finger))})
		}
	}
	for _, event := range []input.DispatchTouchEventParams{
		{Type: "touchStart", TouchPoints: points[0]}, {Type: "touchMove", TouchPoints: points[1]}, {Type: "touchEnd", TouchPoints: []*input.TouchPoint{}},
	} {
		harness.Must(chromedp.Call(b.ctx, input.DispatchTouchEvent, event))(b.t)
	}
}

func TestPlotByTouch(t *testing.T) {
	b := openSavedTrace(t)
	usePhone(b)
	// The burst is a fifth of a pixel wide, and the finger ten pixels off.
	run(b, chromedp.TapXY(pixelOf(b, 27)))
	b.awaitText("output", shortBurst)
	b.screenshot("status-phone-burst")

	run(b, chromedp.Click(`.controls [value="whole"]`))
	swipe(b, [2]float64{25.6, 10.6}, [2]float64{35.6, 50.6})
	awaitView(b, 22.95, 38.25)
	swipe(b, [2]float64{26, 34})
	awaitView(b, 14.95, 30.25)
}

func TestLivePlotPausesAndKeepsTheLineRateOfEachMoment(t *testing.T) {
	node := harness.NewHGX(t)
	g := node.GPUs[0]
	node.Raise(g, "pcie.0", simnode.Traffic{Steady: 1e9})
	e := harness.Serve(t, node)
	b := open(t, e.URL("/"))
	const caption = "figure:first-child figcaption"
	b.awaitText(caption, "peak")
	run(b, chromedp.Click(`.controls [value="pause"]`))
	b.awaitText("button", "Go live")
	before := b.text(caption)

	node.Raise(g, "pcie.0", simnode.Traffic{Steady: 1e9, Burst: 39e9, BurstSeconds: 0.2})
	inflow := []string{"gpu", "0", "direction", "rx"}
	e.Await(harness.Between(35e9, 63e9, "gpunode_gpu_pcie_peak_bytes_per_second", inflow...))
	const answers = `performance.getEntriesByType("resource").filter(r => r.name.includes("traffic")).length`
	awaitTrue(b, fmt.Sprint(answers, " > ", 2+evaluate[int](b, answers)))
	if after := b.text(caption); after != before {
		t.Errorf("paused, %q became %q", before, after)
	}
	node.Raise(g, "pcie.0", simnode.Traffic{Steady: 1e9})
	// A reading must show the link at speed after the last burst.
	const observed = "gpunode_gpu_pcie_observed_seconds_total"
	e.Await(harness.Between(e.Scrape().Value(observed, inflow...)+2, 1e9, observed, inflow...))
	node.Break("gpu-idle", 0)
	harness.Eventually(t, func() error {
		if _, traffic, _ := harness.Get(e.URL("/-/traffic?new"), nil); !strings.Contains(traffic, `"rate":4000}`) {
			return fmt.Errorf("the link has not slowed down in %s", traffic)
		}
		return nil
	})

	// A viewer who comes only now sees the same.
	run(b, chromedp.Navigate(e.URL("/")))
	b.awaitText(caption, "peak")
	pressKeys(b, g.Address, "p")
	b.awaitText("output", "% of the line rate")
	var height, percent float64
	numbers := regexp.MustCompile(`([\d.]+) GB/s.* (\d+) %`).FindStringSubmatch(b.text("output"))
	harness.Must(fmt.Sscan(numbers[1]+" "+numbers[2], &height, &percent))(t)
	if math.Abs(percent-100*height/63) > 1 {
		t.Errorf("on a link of 63 GB/s: %s", b.text("output"))
	}
	b.awaitText("button", "Go live")
	pressKeys(b, g.Address, " ")
	b.awaitText("button", "Pause")
}
