package report

import (
	"fmt"
	"slices"
	"strings"

	"gpu_node_exporter/internal/model"
)

// minSaturated is the share of a run from which a full PCIe link is what limits it.
const minSaturated = 0.5

func (r *Run) gpusWhere(test func(*GPU) bool) (names []string) {
	for _, g := range r.GPUs {
		if test(g) {
			names = append(names, g.name())
		}
	}
	return names
}

// gpusSpending names the GPUs that spent more than a share of the run in some state, and gives the longest of their times.
func (r *Run) gpusSpending(share float64, spent func(*GPU) float64) (names []string, longest float64) {
	for _, g := range r.GPUs {
		if own := spent(g); own > share*r.Duration {
			names, longest = append(names, g.name()), max(longest, own)
		}
	}
	return names, longest
}

func (r *Run) saturatedGPUs() (names []string, longest float64) {
	return r.gpusSpending(minSaturated, func(g *GPU) float64 { return max(g.NearCapacity["rx"], g.NearCapacity["tx"]) })
}

// saturated is empty unless some GPU's PCIe link was full for most of the run.
func (r *Run) saturated() string {
	names, longest := r.saturatedGPUs()
	if names == nil {
		return ""
	}
	return fmt.Sprintf("The PCIe link of %s was near its capacity for up to %s of %s.", r.listGPUs(names), seconds(longest), seconds(r.Duration))
}

// heldBack says for a headline what went wrong in a run without being a fault of the hardware. A busy GPU at its power limit is normal.
func (r *Run) heldBack() string {
	var causes []string
	if slices.ContainsFunc(r.Conclusion.Problems, func(p *Problem) bool { return p.ofApplication }) {
		causes = append(causes, "the application had an error, which is no fault of the GPU")
	} else if r.Command != nil && model.OrZero(r.Command.ExitStatus) != 0 {
		causes = append(causes, fmt.Sprintf("%s exited with %d", r.Command.Name, *r.Command.ExitStatus))
	}
	lags := func(g *GPU) bool { return g.Lags != nil && !g.idle() }
	if at := slices.IndexFunc(r.GPUs, lags); at >= 0 {
		causes = append(causes, fmt.Sprintf("%s lagged the others (%s)", r.listGPUs(r.gpusWhere(lags)), metricOf(r.GPUs[at].Lags[0].measure).label))
	}
	if names, _ := r.saturatedGPUs(); names != nil {
		causes = append(causes, "the PCIe link of "+r.listGPUs(names)+" was saturated")
	}
	return strings.Join(causes, ", and ")
}
