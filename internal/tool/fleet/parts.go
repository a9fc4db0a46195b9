package fleet

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"gpu_node_exporter/internal/health/history"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/sys/text"
)

// PartToReturn is a GPU or a NIC for the vendor.
type PartToReturn struct {
	// Serial is empty for a part that tells none.
	Serial string `json:"serial"`
	UUID   string `json:"uuid,omitempty"`
	Model  string `json:"model,omitempty"`
	// Target and Device say where it failed last, and Targets in which nodes it has failed.
	Target  string       `json:"target"`
	Device  model.Device `json:"device"`
	Targets []string     `json:"targets"`
	Reason  string       `json:"reason"`
}

// identify prefers the UUID of a GPU, since the GPUs of one board may share a serial. It is empty if the part cannot be recognized in another node.
func identify(p model.Part) string {
	if p.Kind == model.KindGPU && p.UUID != "" {
		return p.UUID
	}
	if strings.Trim(p.Serial, "0") == "" || p.Serial == "N/A" {
		return p.UUID
	}
	return p.Serial
}

// partsToReturn lists those whose remedy is the vendor, the GPUs that fail again and again, and the cards that have failed in two nodes.
func partsToReturn(incidents []Incident, answers []Answer[history.Excerpt]) []PartToReturn {
	failedIn := map[string][]string{}
	for _, a := range answers {
		for _, part := range a.Value.EarlierFailures {
			failedIn[identify(part)] = append(failedIn[identify(part)], a.Target)
		}
	}
	isOwnFault := func(i Incident) bool { return i.Hardware && !i.Shared && !i.Planned && i.Event == 0 }
	for _, i := range incidents {
		if isOwnFault(i) {
			failedIn[identify(i.Part)] = model.Union(failedIn[identify(i.Part)], []string{i.Target})
		}
	}
	delete(failedIn, "")
	parts := map[string]PartToReturn{}
	for _, i := range incidents {
		var reason string
		id := identify(i.Part)
		switch {
		case i.Part.Kind == "" || !i.Cleared.IsZero() && !i.Open():
			continue
		case len(failedIn[id]) > 1 && isOwnFault(i):
			reason = "it failed in " + text.Count(len(failedIn[id]), "node")
		case i.Action == action.ContactVendor, i.Check == model.CheckRepeatedFault && i.Part.Kind == model.KindGPU:
			reason = cmp.Or(i.Summary, i.Check)
		default:
			continue
		}
		parts[cmp.Or(id, i.Target+" "+i.Part.Address)] = PartToReturn{
			Serial: i.Serial, UUID: i.Part.UUID, Model: i.Part.Model, Target: i.Target, Device: i.Device, Targets: model.Union(failedIn[id], []string{i.Target}), Reason: reason,
		}
	}
	list := []PartToReturn{}
	for _, id := range slices.Sorted(maps.Keys(parts)) {
		list = append(list, parts[id])
	}
	return list
}
