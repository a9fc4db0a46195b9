package report

import (
	"fmt"
	"slices"

	"gpu_node_exporter/internal/health/checks"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/tool/recording"
)

const (
	// minSlowdown is the share of a run from which throttling is a problem. The hardware also throttles for an instant when clocks change.
	minSlowdown = 0.01
	// minPowerCapped is the share from which time at the power limit, which is not a fault, is worth a sentence.
	minPowerCapped = 0.1
)

type slowdown struct {
	check    string
	measures []recording.Measure
}

// slowdowns has the check that stands for each reason. The last says nothing of the cause, and comes with the others.
var slowdowns = []slowdown{
	{"gpu_thermal_slowdown", []recording.Measure{recording.ThrottledHardwareThermal, recording.ThrottledSoftwareThermal, recording.ThrottledThermal}},
	{"gpu_power_brake", []recording.Measure{recording.ThrottledPowerBrake}},
	{"gpu_hardware_slowdown", []recording.Measure{recording.ThrottledHardware}},
}

func isSlowdown(kind string) bool {
	return slices.ContainsFunc(slowdowns, func(s slowdown) bool { return s.check == kind })
}

func (t *runTally) slowdownsOf(d *tally, part Affected) (problems []*Problem) {
	duration := t.last - t.first
	for i, s := range slowdowns {
		longest, first := 0.0, t.last
		for _, m := range s.measures {
			if since, throttled := d.firstThrottled.Get(m); throttled {
				total, _ := d.totals.Get(m)
				longest, first = max(longest, total), min(first, since)
			}
		}
		if longest <= minSlowdown*duration || i == len(slowdowns)-1 && problems != nil {
			continue
		}
		check := checks.All.Lookup(s.check)
		problems = append(problems, &Problem{
			Severity: model.Warning, Kind: s.check, Summary: check.Summary, Action: check.Remedies[0].Action, Parts: affected(part), First: tidy(first - t.first),
			Evidence: []string{fmt.Sprintf("throttled for %s of %s", seconds(longest), seconds(duration))}, origin: fromThrottling,
		})
	}
	return problems
}

// powerCapped is empty unless the power limit held some GPU back for long.
func (r *Run) powerCapped() string {
	names, longest := r.gpusSpending(minPowerCapped, func(g *GPU) float64 { return g.ThrottledBy["sw_power_cap"] })
	if names == nil {
		return ""
	}
	return fmt.Sprintf("The power limit held %s back for up to %s of %s.", r.listGPUs(names), seconds(longest), seconds(r.Duration))
}
