package status

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"gpu_node_exporter/internal/model"
)

const maxJobRows, maxRepairRows = 16, 5

type jobRow struct {
	Name, GPUs, Lasted string
	Start              time.Time
	State              badge
	// Incidents are those that name the job.
	Incidents []uint64
}

// JobRows has those that run first.
func (v view) JobRows() (rows []jobRow) {
	running := slices.SortedFunc(slices.Values(v.runningJobs), func(a, b model.JobRecord) int {
		return cmp.Or(b.Start.Compare(a.Start), cmp.Compare(a.String(), b.String()))
	})
	all := slices.Concat(running, v.endedJobs)
	for i, r := range all[:min(len(all), maxJobRows)] {
		row := jobRow{Name: r.String(), Start: r.Start, State: badge{"over", "left"}, Lasted: roughly(r.Last.Sub(r.Start))}
		if i < len(running) {
			row.State = badge{string(model.StatusOK), "running"}
		}
		var gpus []string
		for _, p := range r.Parts {
			if !p.Device.IsPort() {
				gpus = append(gpus, strings.TrimPrefix(p.Name, "GPU "))
			}
		}
		for _, incident := range v.Health.History.Incidents {
			if slices.Contains(incident.Jobs, row.Name) && incident.BootID == r.BootID {
				row.Incidents = append(row.Incidents, incident.ID)
			}
		}
		row.GPUs = strings.Join(gpus, ", ")
		rows = append(rows, row)
	}
	return rows
}

type repairRow struct {
	model.Attempt
	State badge
}

var repairBadges = map[model.RepairResult]badge{
	model.Repaired: {string(model.StatusOK), "repaired"}, model.RepairGaveUp: {string(model.StatusCritical), "gave up"}, model.RepairUnfinished: {string(model.StatusUnknown), "unfinished"},
}

// RepairRows has the newest first.
func (v view) RepairRows() (rows []repairRow) {
	attempts := v.Health.Work.Attempts
	for _, a := range slices.Backward(attempts[max(0, len(attempts)-maxRepairRows):]) {
		rows = append(rows, repairRow{a, repairBadges[a.Result]})
	}
	return rows
}
