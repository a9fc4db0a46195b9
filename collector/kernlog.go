package collector

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/model/xid"
)

func timestamp(t time.Time) *float64 {
	if t.IsZero() {
		return nil
	}
	return new(float64(t.UnixMicro()) / 1e6)
}

// faultsThat gives nothing during the replay, whose rising counts would pass for new faults.
func faultsThat(areXids bool) func(*model.Evaluation) []model.LoggedFault {
	return func(r *model.Evaluation) []model.LoggedFault {
		if r.Events.Replaying() {
			return nil
		}
		return slices.DeleteFunc(slices.Clone(r.Events.Entries), func(e model.LoggedFault) bool { return (e.Kind == kernlog.Xid) != areXids })
	}
}

var kernlogCollector = &Collector{
	Name: "kernlog", Help: "Xids and other faults since boot, from the kernel log and NVML's events.",
	Needs: model.Sources{model.SourceEvents, model.SourceGPU}, failed: func(r *model.Evaluation) bool { return r.LogFailure() != nil },
	tables: []table{
		newTable([]string{labelAddress, "xid"}, faultsThat(true), func(e model.LoggedFault) []string { return []string{e.Address, strconv.Itoa(e.Code)} },
			counter("gpu_xid_errors_total", "Xids. One that both sources report counts once.", func(e model.LoggedFault) *uint64 { return &e.Count }),
			gauge("gpu_xid_last_timestamp_seconds", "When the Xid last occurred.", func(e model.LoggedFault) *float64 { return timestamp(e.Last) }),
		),
		newTable([]string{"kind", labelAddress, "code"}, faultsThat(false), func(e model.LoggedFault) []string {
			if e.Kind.HasCode() {
				return []string{string(e.Kind), e.Address, strconv.Itoa(e.Code)}
			}
			return []string{string(e.Kind), e.Address, ""}
		},
			counter("kernel_faults_total", "Faults in the kernel log other than Xids.", func(e model.LoggedFault) *uint64 { return &e.Count }),
			gauge("kernel_fault_last_timestamp_seconds", "When the fault last occurred.", func(e model.LoggedFault) *float64 { return timestamp(e.Last) }),
		),
		nodeTable(
			custom(typeGauge, "xid_info", "The meaning of each Xid that has been seen.", []string{"xid", "class", "action"}, func(r *model.Evaluation, s series) {
				seen := map[int]bool{}
				for _, e := range faultsThat(true)(r) {
					if entry := xid.Lookup(e.Code); !seen[e.Code] {
						seen[e.Code] = true
						s.add(1, strconv.Itoa(e.Code), string(entry.Class), string(entry.Action))
					}
				}
			}),
			custom(typeCounter, "xids_by_class_total", "All the node's Xids by class. These start at 0 while either source is watched.", []string{"class"},
				func(r *model.Evaluation, s series) {
					if r.HasGPU() && !r.Events.Replaying() && (r.Events.LogFailure == nil || r.GPU.WatchingXids) {
						for _, class := range xid.Classes {
							s.add(float64(r.Events.XidsByClass[class]), string(class))
						}
					}
				}),
			labeled(typeCounter, "level", "kernel_faults_by_level_total",
				"All the node's faults in the kernel log other than Xids, by level: notice, error or failure. These start at 0.", faultsByLevel),
			counter("kernlog_lost_records_total", "Kernel log records that were overwritten before they could be read.",
				func(r *model.Evaluation) *uint64 { return ifLogRead(r, &r.Events.LostRecords) }),
			counter("kernlog_dropped_faults_total", "Faults that got no series because there were too many distinct ones.",
				func(r *model.Evaluation) *uint64 { return ifLogRead(r, &r.Events.Dropped) }),
		),
	},
}

var levelNames = map[kernlog.Level]string{kernlog.Notice: "notice", kernlog.Error: "error", kernlog.Failure: "failure"}

func faultsByLevel(r *model.Evaluation) map[string]float64 {
	if r.Events.LogFailure != nil {
		return nil
	}
	counts := map[string]float64{"notice": 0, "error": 0, "failure": 0}
	for _, e := range faultsThat(false)(r) {
		counts[cmp.Or(levelNames[e.Kind.Level()], "error")] += float64(e.Count)
	}
	return counts
}

func ifLogRead(r *model.Evaluation, value *uint64) *uint64 {
	if r.Events.LogFailure != nil && *value == 0 {
		return nil
	}
	return value
}
