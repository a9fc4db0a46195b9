package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/verdict"
	"gpu_node_exporter/internal/model"
)

// view is what page.html shows of one evaluation. An empty string is a value that was not read.
type view struct {
	*model.Evaluation
	Status           model.Status
	StatusWord, Gist string
}

func newView(e *model.Evaluation) view {
	v := view{Evaluation: e, Status: e.Health.Status}
	v.StatusWord, v.Gist, _ = strings.Cut(verdict.Of(e).Summary, ": ")
	return v
}

type findingCard struct {
	model.Finding
	DeviceName, Advice string
}

func (v view) Findings() (cards []findingCard) {
	for _, f := range v.Health.Findings {
		cards = append(cards, findingCard{f, v.deviceName(f.Device), health.Advise(f)})
	}
	return cards
}

// deviceName adds the name that people know a PCI address by.
func (v view) deviceName(device string) string {
	if index := v.gpuIndex(device); index != "" {
		return fmt.Sprintf("GPU %s (%s)", index, device)
	}
	if names := v.endpoint(device).RDMANames; len(names) > 0 {
		return fmt.Sprintf("%s (%s)", strings.Join(names, ", "), device)
	}
	return cmp.Or(device, "the whole node")
}

func (v view) endpoint(address string) model.Endpoint {
	if v.PCI == nil {
		return model.Endpoint{}
	}
	return v.PCI.Endpoint(address)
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
	model.Confidential:    "a GPU in confidential mode might not survive our leaving",
	model.Unreadable:      "a value could not be read",
}

type unknownNote struct{ Why, Checks string }

func (v view) Unknown() (notes []unknownNote) {
	checks := map[model.Reason][]string{}
	for _, u := range v.Health.Unknown {
		checks[u.Reason] = append(checks[u.Reason], u.Check)
	}
	for _, reason := range slices.Sorted(maps.Keys(checks)) {
		notes = append(notes, unknownNote{cmp.Or(reasons[reason], string(reason)), strings.Join(checks[reason], ", ")})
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

// badge is a word in the color of a severity or a status.
type badge struct{ Level, Word string }

// state shows a device's gravest finding, or else a word for how it is.
func (v view) state(concerns func(model.Finding) bool, level model.Status, word string) badge {
	for _, f := range v.Health.Findings {
		if f.Severity != model.Advice && concerns(f) {
			return badge{string(f.Severity), f.Check}
		}
	}
	return badge{string(level), word}
}

// onPathTo reports whether a finding is about a card, or about a bridge between it and the CPU.
func (v view) onPathTo(address string, f model.Finding) bool {
	return address != "" && f.Device == address || slices.Contains(v.endpoint(address).Path, f.Device)
}

// quantity shows a value in a multiple of its base unit.
func quantity(format string, value *float64, unit float64) string {
	if value == nil {
		return ""
	}
	return fmt.Sprintf(format, *value/unit)
}

func lookUp(values map[string]float64, key string) *float64 {
	if value, ok := values[key]; ok {
		return &value
	}
	return nil
}
