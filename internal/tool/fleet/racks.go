package fleet

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/verdict"
)

// Rack is the trays that can reach each other over NVLink. One that does not answer cannot say where it is, and is not among them.
type Rack struct {
	Domain  string   `json:"cluster_uuid,omitempty"`
	Chassis []string `json:"chassis_serials,omitempty"`
	Targets []string `json:"targets"`
	// WholeTrays counts those that are known to have no critical fault, and no fault of NVLink.
	WholeTrays int `json:"whole_trays"`
}

func racksOf(answers []Answer[verdict.Verdict]) (racks []Rack) {
	// A tray that has never joined its fabric knows only its chassis.
	domainOf := map[string]string{}
	for _, a := range answers {
		if place := a.Value.Rack; place.Chassis != "" {
			domainOf[place.Chassis] = cmp.Or(domainOf[place.Chassis], place.Domain)
		}
	}
	byKey := map[string]Rack{}
	for _, a := range answers {
		place := a.Value.Rack
		if place == (model.Rack{}) {
			continue
		}
		domain := cmp.Or(place.Domain, domainOf[place.Chassis])
		rack := byKey[cmp.Or(domain, place.Chassis)]
		rack.Domain, rack.Chassis, rack.Targets = domain, model.Union(rack.Chassis, strings.Fields(place.Chassis)), append(rack.Targets, a.Target)
		if isWhole(a.Value) {
			rack.WholeTrays++
		}
		byKey[cmp.Or(domain, place.Chassis)] = rack
	}
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		racks = append(racks, byKey[key])
	}
	slices.SortStableFunc(racks, func(a, b Rack) int { return a.WholeTrays - b.WholeTrays })
	return racks
}

func isWhole(v verdict.Verdict) bool {
	return v.Status != model.StatusCritical && v.Status != model.StatusUnknown &&
		!slices.ContainsFunc(v.Findings, func(f verdict.Finding) bool { return f.Category == health.Fabric && f.Severity != model.Advice })
}

func (s *Status) writeRacks(out io.Writer) {
	if len(s.Racks) > 0 {
		fmt.Fprintln(out, "\nRacks, by the trays that answered:")
	}
	for _, rack := range s.Racks {
		fmt.Fprintf(out, "  %s: %d of %d trays whole, %s\n", cmp.Or(strings.Join(rack.Chassis, " and "), rack.Domain), rack.WholeTrays, len(rack.Targets), s.names.list(rack.Targets))
	}
}
