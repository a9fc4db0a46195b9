//go:build browser

package browser

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

func awaitTrue(b *tab, expression string) {
	b.t.Helper()
	harness.Eventually(b.t, func() error {
		if !evaluate[bool](b, expression) {
			return fmt.Errorf("%s is false on: %s", expression, b.text("body"))
		}
		return nil
	})
}

// heightOfInflow is JavaScript for how high a GPU's plot has pixels in the color of inbound traffic, as a share of its height.
func heightOfInflow(g simnode.GPU) string {
	return fmt.Sprintf(`(canvas => {
		if (!canvas) return 0;
		const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
		const first = pixels.findIndex((red, i) => i %% 4 == 0 && pixels[i+3] > 200 && pixels[i+2] > red + 100);
		return first < 0 ? 0 : 1 - first / pixels.length;
	})(document.querySelector('figure[data-id="%s"] canvas'))`, g.Address)
}

func TestStatusPageIsLive(t *testing.T) {
	node := harness.NewHGX(t)
	quiet := node.GPUs[1]
	node.Raise(quiet, "pcie.0", simnode.Traffic{Steady: 1e9})
	b := open(t, harness.Serve(t, node).URL("/"))
	b.awaitText("#verdict", "OK", "8 GPUs")
	awaitTrue(b, heightOfInflow(quiet)+" > 0")
	if height := evaluate[float64](b, heightOfInflow(quiet)); height > 0.35 {
		t.Errorf("1 GB/s reaches %.2f of the plot", height)
	}
	b.screenshot("status-healthy")
	evaluate[chromedp.Void](b, `getSelection().selectAllChildren(document.querySelector("#gpus tbody code"))`)

	node.Raise(quiet, "pcie.0", simnode.Traffic{Steady: 1e9, Burst: 39e9, BurstSeconds: 0.1})
	node.Break("gpu-off-bus", 3)
	port := node.Break("port-down", 5)
	b.awaitText("#findings", "gpu_off_bus", "GPU 3 (0000:5d:00.0,", "power it off and on", port, "Reseat the cable")
	b.awaitText("#logged", "Xid 79")
	awaitTrue(b, `document.title.startsWith("CRITICAL")`)
	awaitTrue(b, heightOfInflow(quiet)+" > 0.55")
	if selected := evaluate[string](b, `getSelection().toString()`); selected != node.GPUs[0].Address {
		t.Errorf("refreshing left the selection as %q", selected)
	}
	evaluate[chromedp.Void](b, `getSelection().empty()`)
	b.screenshot("status-faults")

	// A GPU that has stopped answering shows nothing, not its last rate.
	pressKeys(b, quiet.Address, "+++++")
	b.awaitText(`figure[data-id="0000:5d:00.0"]`, "no samples")
	b.awaitText(`figure[data-id="`+quiet.Address+`"]`, "GPU 1", "peak")
}

func TestStatusPagesFitAPhone(t *testing.T) {
	node := harness.NewHGX(t)
	e := harness.Serve(t, node, "--path.state="+t.TempDir())
	b := open(t, e.URL("/"))
	b.awaitText("#traffic", "peak")
	node.Break("gpu-off-bus", 3)
	node.Break("pcie-slow-uplink", 7)
	b.awaitText("#history", "GPU fell off the bus", "PCIe bridge")
	dark := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}}}
	harness.Must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, dark))(t)
	usePhone(b)
	const fits = `[...document.querySelectorAll("body *")].every(e => e.getBoundingClientRect().right <= 390)`
	awaitTrue(b, fits)
	b.awaitText("#gpus td", "97 %", "61 °C", "612 / 700 W", "gpu_off_bus")
	b.screenshot("status-phone")

	run(b, chromedp.Navigate(evaluate[string](b, `document.querySelector("#findings a").href`)))
	b.awaitText("#incident", "GPU fell off the bus")
	awaitTrue(b, fits)
	b.screenshot("status-phone-incident")
}

func TestStatusPageNamesASilentGPU(t *testing.T) {
	node := harness.NewHGX(t)
	b := open(t, harness.Serve(t, node).URL("/"))
	node.Break("gpu-hung", 3)
	b.awaitText("#findings article", "GPU 3 (0000:5d:00.0", "does not answer")
	b.screenshot("status-silent")

	// The list of the checks that were not made stays open.
	b.awaitText("#findings summary", "checks could not run")
	evaluate[chromedp.Void](b, `document.querySelector("#findings summary").click()`)
	awaitTrue(b, fmt.Sprintf(`document.querySelector("#verdict time").textContent != %q`, b.text("#verdict time")))
	b.awaitText("#findings details", "gpu_ecc_uncorrectable")
}

func TestAHiddenTabKeepsItsTitleTrue(t *testing.T) {
	node := harness.NewHGX(t)
	b := open(t, harness.Serve(t, node).URL("/"))
	b.awaitText("#traffic", "peak")
	evaluate[chromedp.Void](b, `window.titles = new Set();
		new MutationObserver(() => titles.add(document.title.split(" · ")[0])).observe(document.querySelector("title"), {childList: true})`)
	window := harness.Must(chromedp.Call(b.ctx, browser.GetWindowForTarget, browser.GetWindowForTargetParams{}))(t)
	hide := browser.SetWindowBoundsParams{WindowID: window.WindowID, Bounds: &browser.Bounds{WindowState: browser.WindowStateMinimized}}
	harness.Must(chromedp.Call(b.ctx, browser.SetWindowBounds, hide))(t)
	awaitTrue(b, `document.hidden && performance.getEntriesByType("resource").some(r => r.name.endsWith("?last"))`)
	evaluate[chromedp.Void](b, `performance.clearResourceTimings()`)

	node.Break("gpu-off-bus", 3)
	awaitTrue(b, `document.title.startsWith("CRITICAL")`)
	if evaluate[bool](b, `titles.has("OUT OF DATE")`) {
		t.Error("the title blamed the exporter")
	}
	// One request for traffic may have been under way.
	if others := evaluate[[]string](b, `performance.getEntriesByType("resource").map(r => r.name).filter(name => !name.endsWith("?last"))`); len(others) > 1 {
		t.Errorf("the hidden tab asked for %q", others)
	}
}

func TestStatusPageBehindAPrefix(t *testing.T) {
	const prefix = "/nodes/gpu-7"
	e := harness.Serve(t, harness.NewHGX(t))
	proxy := httptest.NewServer(http.StripPrefix(prefix, httputil.NewSingleHostReverseProxy(harness.Must(url.Parse(e.URL("/")))(t))))
	t.Cleanup(proxy.Close)
	for _, path := range []string{prefix + "/", prefix} {
		b := open(t, proxy.URL+path)
		b.awaitText(".plots", "GPU 7", "peak")
		if link := evaluate[string](b, `document.querySelector("#metrics").href`); link != proxy.URL+prefix+"/metrics" {
			t.Errorf("at %s, the link to the metrics is %s", path, link)
		}
		run(b, chromedp.Navigate(evaluate[string](b, `document.querySelector('a[href="?history"]').href`)))
		b.awaitText("#history", "as of", "No incidents")
	}
}

func TestStatusPageWithADeadDriver(t *testing.T) {
	node := harness.NewHGX(t)
	node.Break("library-mismatch", 0)
	b := open(t, harness.Start(t, node).URL("/"))
	b.awaitText("#findings", "driver_version_mismatch", "unload and load the NVIDIA modules")
	b.awaitText("#gpus", node.GPUs[7].Address, "NVML is not attached")
	b.awaitText("#traffic", "No samples")
	b.screenshot("status-dead-driver")
}

func TestStatusPageSaysWhenItIsOutOfDate(t *testing.T) {
	node := harness.NewHGX(t)
	e := harness.Serve(t, node)
	b := open(t, e.URL("/"))
	b.tolerate("net::ERR_")
	b.awaitText(".plots", "peak")
	e.Stop()
	b.awaitText("#stale", "Out of date")
	if title := run(b, chromedp.Title()); !strings.HasPrefix(title, "OUT OF DATE") {
		t.Errorf("the title is %q", title)
	}
	b.screenshot("status-stale")

	// The clock of the new process starts again.
	node.Raise(node.GPUs[0], "pcie.0", simnode.Traffic{Steady: 40e9})
	harness.Start(t, node, "--web.listen-address="+e.Address)
	awaitTrue(b, `document.querySelector("#stale").hidden && document.title.startsWith("OK")`)
	awaitTrue(b, heightOfInflow(node.GPUs[0])+" > 0.55")
}
