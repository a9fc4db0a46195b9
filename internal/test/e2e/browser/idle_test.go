//go:build browser

package browser

import (
	"testing"

	"github.com/chromedp/chromedp"

	"gpu_node_exporter/internal/test/harness"
)

func TestStatusPlotSaysIdle(t *testing.T) {
	node := harness.NewHGX(t)
	g := node.GPUs[1]
	node.Vacate(g)
	b := open(t, harness.Serve(t, node).URL("/"))
	figure := `figure[data-address="` + g.Address + `"]`
	b.awaitText(figure, "idle; peak 0.00 in")
	run(b, chromedp.SetValue("#span", "2"))
	awaitTrue(b, `document.querySelector('`+figure+` span').textContent === "idle"`)
	node.SetGPU(g, "memory_used", "500000000")
	awaitTrue(b, `document.querySelector('`+figure+` span').textContent.startsWith("peak")`)
}
