package collector

import (
	"slices"

	"gpu_node_exporter/internal/model"
)

// diagTable is empty until diag has run.
var diagTable = nodeTable(
	gauge("diag_last_run_timestamp_seconds", "When the last diag ended.", func(r *model.Evaluation) *float64 { return timestamp(model.OrZero(r.Health.History.LastDiag).End) }),
	gauge("diag_last_run_level", "The level of the last diag.", func(r *model.Evaluation) *int {
		if run := r.Health.History.LastDiag; run != nil {
			return &run.Level
		}
		return nil
	}),
	stateSet("diag_last_run_status", "The result of the last diag.", []model.Status{model.StatusOK, model.StatusWarning, model.StatusCritical, model.StatusUnknown},
		func(r *model.Evaluation) model.Status { return model.OrZero(r.Health.History.LastDiag).Status }),
	custom(typeGauge, "diag_test_info", "How each test under load went in the last diag: pass, warn, fail or skip.", []string{"test", "device", "status"},
		func(r *model.Evaluation, s series) {
			for _, t := range worstOfEach(r.Health.DiagTests()) {
				s.add(1, t.Test, t.Where(), string(t.Status))
			}
		}),
	diagSpeed("diag_bandwidth_bytes_per_second", "What a test of the last diag copied or sent.", "bytes_per_second"),
	diagSpeed("diag_flops", "The floating-point operations per second that a test of the last diag reached.", "flops"),
)

func diagSpeed(name, help, unit string) row[*model.Evaluation] {
	return custom(typeGauge, name, help, []string{"test", "device"}, func(r *model.Evaluation, s series) {
		for _, t := range worstOfEach(r.Health.DiagTests()) {
			if t.Unit == unit && t.Value != nil {
				s.add(*t.Value, t.Test, t.Where())
			}
		}
	})
}

// worstOfEach keeps one result for each test and device, since a second series would fail the scrape.
func worstOfEach(tests []model.DiagTest) []model.DiagTest {
	slices.SortStableFunc(tests, model.CompareTests)
	seen := map[[2]string]bool{}
	return slices.DeleteFunc(tests, func(t model.DiagTest) bool {
		key := [2]string{t.Test, t.Where()}
		repeated := seen[key]
		seen[key] = true
		return repeated
	})
}
