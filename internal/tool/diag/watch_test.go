package diag

import (
	"testing"

	"gpu_node_exporter/internal/model"
)

func TestOnlyAFallOfTheLinkUnderLoadCounts(t *testing.T) {
	type reading struct{ gigatransfers, lanes, state float64 }
	for name, c := range map[string]struct {
		readings []reading
		fell     bool
	}{
		"it wakes up and goes idle": {[]reading{{2.5, 16, 8}, {32, 16, 0}, {32, 16, 0}, {2.5, 16, 8}, {2.5, 8, 8}}, false},
		"the state is read earlier": {[]reading{{32, 16, 0}, {2.5, 16, 0}, {2.5, 16, 8}, {2.5, 16, 0}, {32, 16, 0}}, false},
		"it slows and stays slow":   {[]reading{{32, 16, 0}, {16, 16, 0}, {16, 16, 0}}, true},
		"it narrows for a moment":   {[]reading{{32, 16, 2}, {32, 8, 2}, {32, 16, 2}}, true},
	} {
		var w gpuWatch
		for _, r := range c.readings {
			w.addLink(&model.PCIDevice{Speed: new(r.gigatransfers * 1e9), Width: &r.lanes}, &r.state)
		}
		if (w.linkFell != "") != c.fell {
			t.Errorf("%s: %q", name, w.linkFell)
		}
	}
}
