package status

import (
	"slices"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
)

type diagSummary struct {
	*model.DiagRun
	Took string
	// Tests has the most severe first, and Problems those of them that failed or warned.
	Tests, Problems []diagRow
	// Todo has each piece of advice once.
	Todo []model.Finding
}

type diagRow struct {
	model.DiagTest
	State      badge
	DeviceName string
}

var testLevels = map[model.TestStatus]model.Status{
	model.TestFailed: model.StatusCritical, model.TestWarned: model.StatusWarning, model.TestSkipped: model.StatusUnknown, model.TestPassed: model.StatusOK,
}

// Diag is nil until diag has run.
func (v view) Diag() *diagSummary {
	run := v.Health.History.LastDiag
	if run == nil {
		return nil
	}
	d := &diagSummary{DiagRun: run, Took: roughly(run.End.Sub(run.Start))}
	for _, t := range slices.SortedStableFunc(slices.Values(run.Tests), model.CompareTests) {
		d.Tests = append(d.Tests, diagRow{t, badge{string(testLevels[t.Status]), string(t.Status)}, v.deviceName(t.Where())})
	}
	d.Problems = slices.DeleteFunc(slices.Clone(d.Tests), func(t diagRow) bool { return t.Status != model.TestFailed && t.Status != model.TestWarned })
	for _, t := range d.Problems {
		if f := v.nextStep(t.DiagTest); f.Advice != "" && !slices.ContainsFunc(d.Todo, func(other model.Finding) bool { return other.Advice == f.Advice }) {
			d.Todo = append(d.Todo, f)
		}
	}
	return d
}

// nextStep has no advice for a check whose finding has since ended.
func (v view) nextStep(t model.DiagTest) model.Finding {
	check := t.Test
	if t.UnderLoad() {
		check = "diag_failed"
	}
	if at := slices.IndexFunc(v.Health.Findings, func(f model.Finding) bool { return f.Check == check && f.Device == t.Device }); at >= 0 {
		return v.Health.Findings[at]
	} else if !t.UnderLoad() {
		return model.Finding{}
	}
	return model.Finding{Action: action.Investigate, Advice: "Deal with the reason that the test gives, then run `gpu_node_exporter diag --tests=" + t.Test + "` on the drained node."}
}
