//go:build browser

package browser

import (
	"testing"

	"gpu_node_exporter/internal/test/harness"
)

func TestStatusPlotSaysIdle(t *testing.T) {
	node := harness.NewHGX(t)
	g := node.GPUs[1]
	node.Vacate(g)
	b := open(t, harness.Serve(t, node).URL("/"))
	figure := `figure[data-id="` + g.Address + `"]`
	b.awaitText(figure, "idle; peak 0.00 in")
	pressKeys(b, g.Address, "+++++")
	awaitTrue(b, `document.querySelector('`+figure+` span').textContent === "idle"`)
	node.SetGPU(g, "memory_used", "500000000")
	awaitTrue(b, `document.querySelector('`+figure+` span').textContent.startsWith("peak")`)
}
