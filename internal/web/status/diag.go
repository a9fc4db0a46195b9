package status

import (
	"slices"

	"gpu_node_exporter/internal/model"
)

type diagSummary struct {
	*model.DiagRun
	Took string
	// Tests has the most severe first, and Problems those of them that failed or warned.
	Tests, Problems []diagRow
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
	return d
}
