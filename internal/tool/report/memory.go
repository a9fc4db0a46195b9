package report

import (
	"fmt"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/tool/recording"
)

// A storm has this many corrected errors, at the rate in a second from which GPUNodeCorrectedECCErrors fires.
const stormErrors, stormRate = 100, 10.0 / 60

// memoryErrorsOf reads the ECC counts of nvidia-smi's logs. In a recording, the checks report on memory.
func (t *runTally) memoryErrorsOf(d *tally, part Affected) (problems []*Problem) {
	add := func(severity model.Severity, kind, summary, evidence string, todo action.Action) {
		problems = append(problems, &Problem{Severity: severity, Kind: kind, Summary: summary, Evidence: []string{evidence}, Action: todo, Parts: affected(part), origin: fromCheck})
	}
	duration := t.last - t.first
	if count, _ := d.totals.Get(recording.UncorrectedECC); count > 0 {
		add(model.Critical, "gpu_ecc_uncorrectable", "uncorrectable ECC errors", fmt.Sprintf("the count rose by %.0f", count), action.ResetGPU)
	}
	if count, _ := d.totals.Get(recording.CorrectedECC); count >= stormErrors && duration > 0 && count/duration >= stormRate {
		add(model.Warning, "corrected_ecc_errors", "storm of corrected ECC errors",
			fmt.Sprintf("the count rose by %.0f, which is %s a second", count, unit{size: 1}.number(count/duration)), action.ContactVendor)
	}
	return problems
}
