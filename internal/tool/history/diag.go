package history

import (
	"cmp"
	"fmt"
	"slices"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/color"
)

// addDiag leaves out the tests of other parts, and a run from before the time asked for. A failure that holds always shows.
func (l *Listing) addDiag(h model.History) {
	unwanted := func(t model.DiagTest) bool { return len(l.targets) > 0 && !slices.ContainsFunc(l.targets, t.IsOf) }
	l.DiagFailures = slices.DeleteFunc(slices.Clone(h.DiagFailures), func(f model.DiagFailure) bool { return unwanted(f.DiagTest) })
	if h.LastDiag != nil && !h.LastDiag.End.Before(l.since) {
		l.LastDiag = new(*h.LastDiag)
		l.LastDiag.Tests = slices.DeleteFunc(slices.Clone(h.LastDiag.Tests), unwanted)
	}
}

func (l *Listing) writeDiag(w printer) {
	if run := l.LastDiag; run != nil && len(run.Tests) > 0 {
		w.row()
		w.title(color.OfStatus(run.Status), fmt.Sprintf("Last diag: level %d at %s UTC, %s; %s", run.Level, stamp(run.End), run.Status, run.Counts()))
		for _, t := range run.Tests {
			if len(l.targets) > 0 || t.Status == model.TestFailed || t.Status == model.TestWarned {
				w.styledRow(map[int]color.Style{0: color.OfStatus(t.Status)}, "  "+string(t.Status), t.Test, cmp.Or(t.Where(), "node"), t.Reason)
			}
		}
		for _, gap := range run.Gaps() {
			w.row("  " + gap)
		}
	}
	if len(l.DiagFailures) > 0 {
		w.row()
		w.title(color.Red, "Failed in diag, and neither passed nor cleared since:")
	}
	for _, f := range l.DiagFailures {
		w.row("  "+stamp(f.At), f.Test, f.Where(), f.Reason)
	}
}
