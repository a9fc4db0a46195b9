package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/text"
)

// view is what the templates show of one evaluation. An empty string is a value that was not read.
type view struct {
	*model.Evaluation
	runningJobs, endedJobs []model.JobRecord
}

// Ago says how long before the reading something happened.
func (v view) Ago(at time.Time) string {
	if age := v.Time.Sub(at); age >= time.Minute {
		return roughly(age) + " ago"
	}
	return "just now"
}

// deviceName adds the name that people know a PCI address by.
func (v view) deviceName(device string) string {
	isBridge := func(p model.Part) bool { return slices.Contains(p.Bridges, device) }
	at := slices.IndexFunc(v.Health.Parts, func(p model.Part) bool { return p.Address == device })
	switch {
	case device != "" && at >= 0 && v.Health.Parts[at].NamedByAddress():
		return v.Health.Parts[at].Name()
	case device != "" && at >= 0:
		return fmt.Sprintf("%s (%s)", v.Health.Parts[at].Name(), device)
	case slices.ContainsFunc(v.Health.Parts, isBridge):
		return "PCIe bridge " + device
	default:
		return cmp.Or(device, "Whole node")
	}
}

// place says which part a finding or an incident is about.
type place struct {
	// Name is short, such as "GPU 3", and Where is what else helps to find the part.
	Name, Where string
}

func placeOf(check string, device model.Device, where string, part model.Part) place {
	switch {
	case device.IsNode():
		return place{Name: "Whole node"}
	case part.Kind.OfHost():
		return place{text.Capitalize(part.Name()), strings.Join(part.Location(), ", ")}
	case device.IsPort():
		return place{"Port " + device.String(), where}
	case part.Kind != "" && (part.NamedByAddress() || part.Address == ""):
		return place{part.Name(), strings.Join(part.Location(), ", ")}
	case part.Kind != "":
		return place{part.Name(), strings.Join(append([]string{part.Address}, part.Location()...), ", ")}
	case where != "":
		return place{"PCIe bridge " + device.Name, where}
	case check == model.CheckSXid:
		return place{Name: "NVSwitch " + device.Name}
	default:
		return place{Name: "PCI device " + device.Name}
	}
}

func (v view) endpoint(address string) model.Endpoint {
	if v.PCI == nil {
		return model.Endpoint{}
	}
	return v.PCI.Endpoint(address)
}

// state shows a device's most severe finding, or else a word for how it is.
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
	return address != "" && f.Device.Address() == address || slices.Contains(v.endpoint(address).Path, f.Device.Address())
}
