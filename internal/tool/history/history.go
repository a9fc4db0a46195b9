// Package history lists a node's incidents for people and for scripts.
package history

import (
	"slices"
	"time"

	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
)

// Source is a state directory or a snapshot.
type Source struct {
	Now       time.Time
	History   model.History
	Work      model.Work
	Inventory inventory.Inventory
	// LastMinutes returns by id those that some incidents have.
	LastMinutes func([]model.Incident) map[uint64]model.LastMinute
}

// Query chooses incidents. A zero field matches everything.
type Query struct {
	Device string
	Since  time.Time
}

// Listing is the JSON of history. Chassis, Parts and each LastMinute are only for a device.
type Listing struct {
	Version   int             `json:"version"`
	Host      string          `json:"host,omitempty"`
	Chassis   model.Chassis   `json:"chassis,omitzero"`
	Parts     []model.Part    `json:"parts,omitempty"`
	Incidents []Incident      `json:"incidents"`
	Reboots   []Reboot        `json:"reboots,omitempty"`
	Repairs   []model.Attempt `json:"repairs,omitempty"`
	// Maintenance is the latest, which may be over.
	Maintenance model.Maintenance `json:"maintenance,omitzero"`
	// For a device, these two have only its tests.
	LastDiag     *model.DiagRun      `json:"last_diag,omitempty"`
	DiagFailures []model.DiagFailure `json:"diag_failures,omitempty"`

	since   time.Time
	targets []model.Target
	present []model.Part
}

// Incident is one with all that was kept of it.
type Incident struct {
	model.Incident
	LastMinute *model.LastMinute `json:"last_minute,omitempty"`
}

// Reboot is listed for the node as a whole.
type Reboot struct {
	Time    time.Time `json:"time"`
	BootID  string    `json:"boot_id"`
	Unclean bool      `json:"unclean"`
	Cause   string    `json:"cause"`
}

// List has the oldest first. A name stands for each card that has had it.
func (s *Source) List(q Query) (*Listing, error) {
	l := &Listing{Version: 1, Host: s.Inventory.Host, Incidents: []Incident{}, since: q.Since, present: s.Inventory.Parts}
	incidents := slices.DeleteFunc(slices.Clone(s.History.Incidents), func(i model.Incident) bool { return !i.Open() && i.End.Before(q.Since) })
	var minutes map[uint64]model.LastMinute
	if q.Device != "" {
		if l.targets = inventory.Named(q.Device, slices.Concat(s.Inventory.Targets(), inventory.PastTargets(s.History))); len(l.targets) == 0 {
			return nil, inventory.NoSuchPart(q.Device)
		}
		l.Chassis = s.Inventory.Chassis
		for _, t := range l.targets {
			l.Parts = append(l.Parts, t.Part)
		}
		incidents = slices.DeleteFunc(incidents, func(i model.Incident) bool {
			return !slices.ContainsFunc(l.targets, func(t model.Target) bool { return t.Has(i) })
		})
		minutes = s.LastMinutes(incidents)
	}
	slices.SortStableFunc(incidents, func(a, b model.Incident) int { return a.Start.Compare(b.Start) })
	for _, i := range incidents {
		listed := Incident{Incident: i}
		if minute, kept := minutes[i.ID]; kept {
			listed.LastMinute = &minute
		}
		l.Incidents = append(l.Incidents, listed)
	}
	for _, b := range s.History.Reboots(q.Since) {
		if q.Device == "" {
			l.Reboots = append(l.Reboots, Reboot{b.Time, b.ID, b.Unclean != "", b.Cause()})
		}
	}
	l.Repairs = slices.DeleteFunc(s.Work.Since(q.Since), func(a model.Attempt) bool {
		return q.Device != "" && !slices.ContainsFunc(a.Faults, func(f model.RepairFault) bool {
			return slices.ContainsFunc(l.targets, func(t model.Target) bool {
				return t.Has(model.Incident{Device: f.Device, Part: model.Part{Address: f.Device.Address(), UUID: f.UUID}})
			})
		})
	})
	if m := s.Work.Maintenance; q.Device == "" && m.Until.After(q.Since) {
		l.Maintenance = m
	}
	l.addDiag(s.History)
	return l, nil
}
