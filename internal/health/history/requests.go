package history

import (
	"cmp"
	"slices"

	"gpu_node_exporter/internal/model"
)

const (
	// maxRequestIDs is far more than can be applied between two removals of their files.
	maxRequestIDs = 64
	// maxDiagFailures leaves room for those of the cards that have left the node, and may come back.
	maxDiagFailures = 512
)

// Apply returns a history with the results of diag and the requests to clear, which must be in order. It skips those that it already has.
func Apply(h model.History, requests []model.Request) model.History {
	applied := h.Requests
	for _, r := range requests {
		if r.Command == model.Forget || slices.Contains(applied, r.ID) {
			continue
		}
		if r.ID != "" {
			h.Requests = append(slices.Clone(h.Requests[max(0, len(h.Requests)+1-maxRequestIDs):]), r.ID)
		}
		h.SettledRepair = cmp.Or(r.SettlesRepair, h.SettledRepair)
		if r.Command == model.Diag && r.Diag != nil {
			h = applyDiag(h, r.Diag)
		}
		if r.Command == model.Clear {
			h = applyClear(h, r)
		}
	}
	return h
}

func applyClear(h model.History, r model.Request) model.History {
	h.DiagFailures = slices.DeleteFunc(slices.Clone(h.DiagFailures), func(f model.DiagFailure) bool { return slices.ContainsFunc(r.Targets, f.IsOf) })
	if r.KeepRepeats {
		return h
	}
	h.Incidents = slices.Clone(h.Incidents)
	for at, i := range h.Incidents {
		if i.Cleared.IsZero() && cameBefore(i, r) && slices.ContainsFunc(r.Targets, func(t model.Target) bool { return t.Has(i) }) {
			h.Incidents[at].Cleared = r.At
		}
	}
	return h
}

func cameBefore(i model.Incident, r model.Request) bool {
	if r.Seen == nil {
		return !i.Start.After(r.At)
	}
	return i.ID <= r.Seen.LastIncident
}

// applyDiag replaces a failure only with a test that ran at least as long, since a GPU may fail only once it is hot.
func applyDiag(h model.History, run *model.DiagRun) model.History {
	failures := slices.Clone(h.DiagFailures)
	for _, t := range run.Tests {
		if t.BlamesNoPart {
			continue
		}
		earlier := func(f model.DiagFailure) bool { return t.Repeats(f.DiagTest) }
		if t.Status == model.TestPassed || t.Status == model.TestFailed {
			failures = slices.DeleteFunc(failures, func(f model.DiagFailure) bool { return earlier(f) && t.Seconds >= f.Seconds })
		}
		if t.Status == model.TestFailed && t.UnderLoad() && !slices.ContainsFunc(failures, earlier) {
			failures = append(failures, model.DiagFailure{DiagTest: t, At: run.End})
		}
	}
	h.LastDiag, h.DiagFailures = run, append([]model.DiagFailure(nil), failures[max(0, len(failures)-maxDiagFailures):]...)
	return h
}
