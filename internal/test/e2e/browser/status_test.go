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

// heightOfInflow is JavaScript for how high a GPU's plot has pixels in the colour of inbound traffic, as a share of its height.
func heightOfInflow(g simnode.GPU) string {
	return fmt.Sprintf(`(canvas => {
		if (!canvas) return 0;
		const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
		const first = pixels.findIndex((red, i) => i %% 4 == 0 && pixels[i+3] > 200 && pixels[i+2] > red + 100);
		return first < 0 ? 0 : 1 - first / pixels.length;
	})(document.querySelector('figure[data-address="%s"] canvas'))`, g.Address)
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
	b.awaitText("#findings", "gpu_off_bus", "GPU 3 (0000:5d:00.0)", "power it off and on", port, "Reseat the cable")
	b.awaitText("#faults", "Xid 79")
	awaitTrue(b, `document.title.startsWith("CRITICAL")`)
	awaitTrue(b, heightOfInflow(quiet)+" > 0.55")
	if selected := evaluate[string](b, `getSelection().toString()`); selected != node.GPUs[0].Address {
		t.Errorf("refreshing left the selection as %q", selected)
	}
	evaluate[chromedp.Void](b, `getSelection().empty()`)
	b.screenshot("status-faults")

	// A GPU that has stopped answering shows nothing, not its last rate.
	run(b, chromedp.SetValue("#span", "2"))
	b.awaitText(`figure[data-address="0000:5d:00.0"]`, "no samples")
	b.awaitText(`figure[data-address="`+quiet.Address+`"]`, "GPU 1", "peak")

	dark := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}}}
	harness.Must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, dark))(t)
	run(b, chromedp.EmulateViewport(400, 800))
	awaitTrue(b, `document.documentElement.scrollWidth <= 400 && document.querySelector("canvas").width < 400`)
	b.screenshot("status-phone")
}

func TestStatusPlotPausesAndTellsWhatIsPointedAt(t *testing.T) {
	node := harness.NewHGX(t)
	g := node.GPUs[0]
	node.Raise(g, "pcie.0", simnode.Traffic{Steady: 1e9})
	b := open(t, harness.Serve(t, node).URL("/"))
	awaitTrue(b, heightOfInflow(g)+" > 0")
	run(b, chromedp.SetValue("#span", "2"))
	run(b, chromedp.Click("#pause"))
	const caption = "figure:first-child figcaption"
	before := b.text(caption)

	node.Raise(g, "pcie.0", simnode.Traffic{Steady: 40e9})
	const answers = `performance.getEntriesByType("resource").filter(r => r.name.includes("traffic")).length`
	awaitTrue(b, fmt.Sprint(answers, " > ", 3+evaluate[int](b, answers)))
	if after := b.text(caption); after != before {
		t.Errorf("paused, %q became %q", before, after)
	}
	run(b, chromedp.Click("#pause"))
	awaitTrue(b, heightOfInflow(g)+" > 0.55")

	middle := evaluate[[2]float64](b, `(r => [r.x + r.width / 2, r.y + r.height / 2])(document.querySelector("canvas").getBoundingClientRect())`)
	run(b, chromedp.MouseEvent("mouseMoved", middle[0], middle[1]))
	awaitTrue(b, `/-1\.0\d s: (39|40)\.\d\d in, 0\.\d\d out/.test(document.querySelector("figcaption").innerText)`)
}

func TestStatusPageBehindAPrefix(t *testing.T) {
	const prefix = "/nodes/gpu-7"
	e := harness.Serve(t, harness.NewHGX(t))
	proxy := httptest.NewServer(http.StripPrefix(prefix, httputil.NewSingleHostReverseProxy(harness.Must(url.Parse(e.URL("/")))(t))))
	t.Cleanup(proxy.Close)
	for _, path := range []string{prefix + "/", prefix} {
		b := open(t, proxy.URL+path)
		b.awaitText("#plots", "GPU 7", "peak")
		if link := evaluate[string](b, `document.querySelector("#metrics").href`); link != proxy.URL+prefix+"/metrics" {
			t.Errorf("at %s, the link to the metrics is %s", path, link)
		}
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
	b.awaitText("#plots", "peak")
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
