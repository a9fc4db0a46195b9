package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/verdict"
)

type headline struct{ Word, Summary string }

// Headline is check's first line, with plain words in place of the names of checks.
func (v view) Headline() headline {
	word := strings.ToUpper(string(v.Health.Status))
	faults := slices.DeleteFunc(slices.Clone(v.Health.Findings), func(f model.Finding) bool { return f.Severity == model.Advice })
	if len(faults) == 0 {
		return headline{word, cmp.Or(v.Silence(), verdict.Of(v.Evaluation).Explanation(v.Evaluation))}
	}
	worst := faults[0]
	summary := titleOf(worst.Summary, worst.Check)
	if !worst.Device.IsNode() {
		summary += ": " + placeOf(worst.Check, worst.Device, worst.Where, worst.Part).Name
	}
	if len(faults) > 1 {
		summary += fmt.Sprintf(", and %d more", len(faults)-1)
	}
	return headline{word, summary}
}

// findingKind is what findings must share to share a card.
type findingKind struct {
	Check, Summary, Advice string
	Severity               model.Severity
	Action                 action.Action
}

type findingCard struct {
	findingKind
	Findings []placedFinding
}

type placedFinding struct {
	model.Finding
	Place place
	// Incident is zero for advice, which makes none.
	Incident uint64
}

func (v view) FindingCards() (cards []findingCard) {
	for _, f := range v.Health.Findings {
		kind := findingKind{f.Check, titleOf(f.Summary, f.Check), f.Advice, f.Severity, f.Action}
		at := slices.IndexFunc(cards, func(c findingCard) bool { return c.findingKind == kind })
		if at < 0 {
			at, cards = len(cards), append(cards, findingCard{findingKind: kind})
		}
		cards[at].add(placedFinding{f, placeOf(f.Check, f.Device, f.Where, f.Part), v.incidentOf(f).ID})
	}
	return cards
}

// add says advice once for all the parts that it fits: nobody has to find those in the rack.
func (c *findingCard) add(f placedFinding) {
	like := slices.IndexFunc(c.Findings, func(other placedFinding) bool { return other.Evidence == f.Evidence })
	if c.Severity == model.Advice && like >= 0 {
		c.Findings[like].Place = place{Name: c.Findings[like].Place.Name + ", " + f.Place.Name}
		return
	}
	c.Findings = append(c.Findings, f)
}

func (v view) incidentOf(f model.Finding) model.Incident {
	for _, i := range v.Health.History.Incidents {
		if i.Open() && i.Subject() == f.Subject() {
			return i
		}
	}
	return model.Incident{}
}

// usualStart is how long NVML may be silent, as it starts, before that is worth mentioning.
const usualStart = 5 * time.Second

// Silence names the GPUs that do not answer, for as long as that is too short for a finding.
func (v view) Silence() string {
	reading := model.OrZero(v.GPU)
	awaited := reading.State.Reason() == model.NoAnswer || reading.State == model.NVMLStarting
	// This silence concerns the GPUs that NVML has yet to list.
	overdue := awaited && !reading.SilentSince.IsZero() && v.Time.Sub(reading.SilentSince) > usualStart || reading.State == model.NVMLHung
	var silent []string
	for _, address := range v.gpuAddresses() {
		status := v.nvmlDevice(address).Status
		explained := v.busDevice(address).PassedThrough() || slices.ContainsFunc(v.Health.Findings, func(f model.Finding) bool {
			return f.Severity == model.Critical && (f.Device.Address() == address || f.Device.IsNode() && f.Check == model.CheckUnresponsive)
		})
		if !explained && (status == model.GPUStuck || overdue && status != model.GPUAnswering) {
			silent = append(silent, v.deviceName(address))
		}
	}
	switch {
	case len(silent) == 0:
		return ""
	case len(silent) == 1:
		return silent[0] + " does not answer"
	case slices.ContainsFunc(reading.Devices, func(d *model.GPU) bool { return d.Status == model.GPUAnswering }):
		return strings.Join(silent, ", ") + " do not answer"
	default:
		return "The NVIDIA driver does not answer"
	}
}

var reasons = map[model.Reason]string{
	model.NoPrivilege:     "the exporter lacks the privilege",
	model.NoLibrary:       "the NVML library was not found",
	model.NoDriver:        "the NVIDIA driver is not loaded",
	model.VersionMismatch: "the NVML library and the driver differ in version",
	model.Released:        "NVML has been released",
	model.Starting:        "the exporter is starting",
	model.NoAnswer:        "a device or the driver does not answer",
	model.NoDeviceNodes:   "/dev lacks NVIDIA's device nodes",
	model.Confidential:    "a GPU in confidential mode might need a reset once the exporter detaches from it",
	model.BMCSilent:       "the BMC does not answer",
	model.ScriptFailed:    "a script gave no result",
	model.Unreadable:      "a value could not be read",
}

type unknownNote struct {
	Reason model.Reason
	Why    string
	Checks []string
}

func (v view) Unknown() (notes []unknownNote) {
	checks := map[model.Reason][]string{}
	for _, u := range v.Health.Unknown {
		checks[u.Reason] = append(checks[u.Reason], u.Check)
	}
	for _, reason := range slices.Sorted(maps.Keys(checks)) {
		notes = append(notes, unknownNote{reason, cmp.Or(reasons[reason], string(reason)), checks[reason]})
	}
	return notes
}

// Unwatched keeps a verdict on part of the node from passing for one on all of it.
func (v view) Unwatched() string {
	var sources []string
	for source, off := range map[string]bool{"NVML": v.GPU == nil, "RDMA ports": v.RDMA == nil, "the kernel log": v.Events == nil} {
		if off {
			sources = append(sources, source)
		}
	}
	slices.Sort(sources)
	return strings.Join(sources, ", ")
}
