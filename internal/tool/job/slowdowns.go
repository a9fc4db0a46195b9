package job

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"gpu_node_exporter/internal/health/jobs"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/cause"
	"gpu_node_exporter/internal/sys/text"
	"gpu_node_exporter/internal/tool/logs"
)

const (
	// leastShare of a job's time is the least that a part must have been slow for.
	leastShare = 0.01
	// saturatedShare is that of the alert for a saturated PCIe link.
	saturatedShare = 0.5
)

// Slowdown is a part that slowed the job.
type Slowdown struct {
	Host    string        `json:"host"`
	Device  model.Device  `json:"device"`
	Summary string        `json:"summary"`
	Action  action.Action `json:"action"`

	cause  cause.Cause
	advice string
	// share is that of the job's time.
	share float64
}

// slowing holds the counters that slow a job from a mean rise each second on. The rates of errors are those of the alerts.
// The power cap is not among them: a healthy GPU under load runs at it.
var slowing = []struct {
	counter model.Counter
	least   float64
	// words has a verb for the percentage or the count.
	words  string
	isTime bool
	action action.Action
}{
	{model.HardwareThermalSeconds, leastShare, "was slowed down by heat for %.0f %% of the time", true, action.CheckCooling},
	{model.ThermalSeconds, leastShare, "was slowed down by heat for %.0f %% of the time", true, action.CheckCooling},
	{model.PowerBrakeSeconds, leastShare, "was slowed down by the power brake for %.0f %% of the time", true, action.CheckPower},
	{model.PCIeReplays, 1, "had %.0f PCIe replays", false, action.Reseat},
	{model.RDMARetries, 10, "had %.0f RDMA retries", false, action.CheckFabric},
}

// usage is what one part went through over all of a job's stays on its node.
type usage struct {
	name    string
	seconds float64
	rose    map[model.Counter]float64
	// blind is set if its time under throttling could not be read.
	blind bool
}

func usageOf(records []jobs.Record) (devices []model.Device, all map[model.Device]*usage) {
	all = map[model.Device]*usage{}
	for _, r := range records {
		for _, p := range r.Parts {
			if all[p.Device] == nil {
				all[p.Device], devices = &usage{name: p.Name, rose: map[model.Counter]float64{}, blind: true}, append(devices, p.Device)
			}
			u := all[p.Device]
			u.seconds += cmp.Or(p.End, r.Last).Sub(cmp.Or(p.Start, r.Start)).Seconds()
			u.blind = u.blind && slices.Contains(p.Unread, model.ThermalSeconds) && slices.Contains(p.Unread, model.HardwareThermalSeconds)
			for counter, rise := range p.Rose {
				u.rose[counter] += rise
			}
		}
	}
	return devices, all
}

// slowdowns has the part first that was slow for the longest, and each part once.
func (e Evidence) slowdowns() (found []Slowdown, notes []string) {
	var saturated, blind []string
	for _, n := range e.Nodes {
		devices, all := usageOf(n.Records)
		var own []Slowdown
		for _, device := range devices {
			u := all[device]
			own = append(own, u.slowdowns(n.Target, device)...)
			if name := u.name + " of " + n.Target; u.seconds > 0 && max(u.rose[model.SaturatedRxSeconds], u.rose[model.SaturatedTxSeconds]) >= saturatedShare*u.seconds {
				saturated = append(saturated, name)
			} else if u.blind {
				blind = append(blind, name)
			}
		}
		own = append(own, n.slowIncidents()...)
		for i, s := range own {
			if !slices.ContainsFunc(own[:i], func(earlier Slowdown) bool { return earlier.Device == s.Device }) {
				found = append(found, s)
			}
		}
	}
	slices.SortStableFunc(found, func(a, b Slowdown) int { return cmp.Compare(b.share, a.share) })
	if len(saturated) > 0 {
		notes = append(notes, "The PCIe link of "+text.List(saturated, 4)+" was saturated for half of the time or more, so the job may be waiting for its copies.")
	}
	if len(blind) > 0 {
		notes = append(notes, "Whether "+text.List(blind, 4)+" was throttled could not be measured.")
	}
	return found, notes
}

func (u *usage) slowdowns(target string, device model.Device) (found []Slowdown) {
	for _, s := range slowing {
		rise := u.rose[s.counter]
		if u.seconds <= 0 || rise < s.least*max(u.seconds, leastSeconds) {
			continue
		}
		shown, share := rise, leastShare
		if s.isTime {
			share = min(rise/u.seconds, 1)
			shown = 100 * share
		}
		found = append(found, Slowdown{target, device, u.name + " " + fmt.Sprintf(s.words, shown), s.action, cause.Hardware, s.action.Sentence(), share})
	}
	return found
}

// leastSeconds keeps a single burst from counting against the parts of a job that ran for only a moment.
const leastSeconds = 30

func (n Node) slowIncidents() (found []Slowdown) {
	if len(n.Records) == 0 {
		return nil
	}
	start, end := Evidence{Nodes: []Node{n}}.span()
	for _, i := range n.Incidents {
		from, to := slices.MaxFunc([]time.Time{i.Start, start}, time.Time.Compare), end
		if !i.Open() && i.End.Before(end) {
			to = *i.End
		}
		if share := to.Sub(from).Seconds() / end.Sub(start).Seconds(); i.Effect == jobs.Slows && (share >= leastShare || !end.After(start)) {
			summary := cmp.Or(i.Where, i.Device.String(), "the node") + ": " + i.Evidence
			found = append(found, Slowdown{n.Target, i.Device, summary, i.Action, i.Kind, i.Advice, share})
		}
	}
	return found
}

func (s Slowdown) conclusion(others int) logs.Conclusion {
	c := logs.Conclusion{
		Cause: s.cause, Status: model.StatusWarning, Host: s.Host, Device: s.Device.String(), Action: s.Action, Advice: s.advice,
		Summary: "a part slowed the job: " + s.Summary,
	}
	if others > 0 {
		c.Summary += ". So did " + text.Count(others, "other part")
	}
	return c
}
