package model

import (
	"slices"
	"time"
)

// Request is what clear, forget or diag asks of whoever next checks the node.
type Request struct {
	Command string `json:"command"`
	// At and BootID say when it was made. It does not reach what came later.
	At      time.Time `json:"at"`
	BootID  string    `json:"boot_id,omitempty" redact:"uuid"`
	Targets []Target  `json:"targets,omitempty"`
	// All stands for every part that is not working.
	All bool `json:"all,omitempty"`
	// Diag is the result that diag hands over. It has no Targets.
	Diag *DiagRun `json:"diag,omitempty"`
}

// The commands of a Request.
const (
	Clear  = "clear"
	Forget = "forget"
	Diag   = "diag"
)

// Target is a part, or one of its ports.
type Target struct {
	Part Part   `json:"part"`
	Port string `json:"port,omitempty"`
}

// Has reports whether an incident is the target's.
func (t Target) Has(i Incident) bool {
	return i.Device != "" && t.Part.Is(i.Part) && (t.Port == "" || t.Port == PortOf(i.Device))
}

func (t Target) String() string {
	if t.Port != "" {
		return "port " + t.Port + " of " + t.Part.String()
	}
	return t.Part.String()
}

// After returns the history as it is once it has taken in the results of diag and the requests to clear.
func (h History) After(requests []Request) History {
	for _, r := range requests {
		if r.Command == Diag && r.Diag != nil {
			h = h.afterDiag(r.Diag)
		}
		if r.Command != Clear {
			continue
		}
		h.DiagFailures = slices.DeleteFunc(slices.Clone(h.DiagFailures), func(f DiagFailure) bool {
			return !f.At.After(r.At) && slices.ContainsFunc(r.Targets, f.IsOf)
		})
		h.Incidents = slices.Clone(h.Incidents)
		for i, incident := range h.Incidents {
			if incident.Cleared.IsZero() && !incident.Start.After(r.At) && slices.ContainsFunc(r.Targets, func(t Target) bool { return t.Has(incident) }) {
				h.Incidents[i].Cleared = r.At
			}
		}
	}
	return h
}
