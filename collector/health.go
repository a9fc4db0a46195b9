package collector

import (
	"slices"
	"strconv"
	"time"

	"gpu_node_exporter/internal/model"
)

var healthCollector = &Collector{
	Name: "health", Help: "The findings that check prints. See the runbook.", Needs: model.HealthSources,
	// A source that fails shows as an unknown check, and in its own collector.
	failed: func(r *model.Evaluation) bool { return r.Host.Failure != nil },
	tables: []table{nodeTable(
		custom(typeGauge, "finding", "1 while the fault is active.", []string{"check", "severity", "device", labelAddress, "action"}, func(r *model.Evaluation, s series) {
			for _, f := range r.Health.Findings {
				s.add(1, f.Check, string(f.Severity), f.Device.String(), f.PCIAddress, string(f.Action))
			}
		}),
		custom(typeGauge, "finding_start_timestamp_seconds", "When the kernel logged the fault, or else when it was first seen.", []string{"check", "device"}, func(r *model.Evaluation, s series) {
			for _, f := range r.Health.Findings {
				s.add(*timestamp(f.Start), f.Check, f.Device.String())
			}
		}),
		custom(typeGauge, "finding_info", "The finding in plain words, and how to find its part.", []string{"check", "device", "summary", "part"}, func(r *model.Evaluation, s series) {
			for _, f := range r.Health.Findings {
				s.add(1, f.Check, f.Device.String(), f.Summary, f.Where)
			}
		}),
		custom(typeGauge, "finding_advice_info", "What to do about a warning or a critical finding.", []string{"check", "device", "advice"}, func(r *model.Evaluation, s series) {
			for _, f := range r.Health.Findings {
				if f.Severity != model.Advice {
					s.add(1, f.Check, f.Device.String(), f.Advice)
				}
			}
		}),
		custom(typeGauge, "finding_owner_info", "Who was using the part when the finding began. For a port or a bridge, these are the owners of the GPUs that it serves.",
			[]string{"check", "device", "hpc_job", "pod_namespace", "pod_name"}, func(r *model.Evaluation, s series) {
				for _, f := range r.Health.Findings {
					for _, owner := range f.Owners {
						s.add(1, f.Check, f.Device.String(), owner.Job, owner.Namespace, owner.Pod)
					}
				}
			}),
		custom(typeGauge, "finding_rack_info", "For a fault of NVLink in a rack, the rack's domain. The role is victim if the fault is known to come from elsewhere, and otherwise suspect.",
			[]string{"check", "device", "cluster_uuid", "role"}, func(r *model.Evaluation, s series) {
				for _, f := range r.Health.Findings {
					if domain := model.RackOf(r.Health.Parts).Domain; f.RackRole != "" && domain != "" {
						s.add(1, f.Check, f.Device.String(), domain, string(f.RackRole))
					}
				}
			}),
		info("rack_info", "The place of a tray in a rack such as an NVL72, as it was last seen.", []string{"cluster_uuid", "chassis_serial", "tray"}, func(r *model.Evaluation) []string {
			switch rack := model.RackOf(r.Health.Parts); {
			case rack.Chassis != "":
				return []string{rack.Domain, rack.Chassis, strconv.Itoa(rack.Tray)}
			case rack.Domain != "":
				return []string{rack.Domain, "", ""}
			default:
				return nil
			}
		}),
		custom(typeGauge, "poll_age_seconds", "The age of the latest result of the BMC, of nvidia-imex-ctl and of each of the site's scripts.", []string{"source", "name"},
			func(r *model.Evaluation, s series) {
				machine := model.OrZero(r.Machine)
				add := func(at time.Time, source, name string) {
					if !at.IsZero() {
						s.add(max(0, r.Time.Sub(at).Seconds()), source, name)
					}
				}
				add(model.OrZero(machine.BMC).At, "bmc", "")
				add(model.OrZero(machine.IMEX).At, "imex", "")
				for _, run := range machine.Scripts {
					add(run.At, "script", run.Name)
				}
			}),
		custom(typeGauge, "part_info", "A GPU or NIC as it was last seen, including one that is lost. A NIC's UUID is its node GUID, and an SXM GPU's slot its module id.",
			[]string{labelAddress, "kind", "model", "serial", "UUID", "slot"}, func(r *model.Evaluation, s series) {
				for _, p := range r.Health.Parts {
					s.add(1, p.Address, string(p.Kind), p.Model, p.Serial, p.UUID, p.Slot)
				}
			}),
		custom(typeCounter, "incidents_total", "Incidents, across reboots: warning and critical findings, and Xids and link losses (check rdma_link_lost) that gave no finding. "+
			"The most common checks of each GPU and port start at 0, and the others at 1.",
			[]string{"check", "device"}, func(r *model.Evaluation, s series) {
				for _, total := range incidentTotals(r) {
					s.add(float64(total.Count), total.Check, total.Device.String())
				}
			}),
		counter("node_incidents_total", "All the node's incidents. It starts at 0, so that a first incident of any kind shows as an increase.",
			func(r *model.Evaluation) *uint64 { return &r.Health.History.LastID }),
		custom(typeGauge, "last_incident_start_timestamp_seconds", "When the latest incident of a check and device began.", []string{"check", "device"}, func(r *model.Evaluation, s series) {
			for _, total := range r.Health.History.Totals {
				if start := timestamp(total.LastStart); start != nil {
					s.add(*start, total.Check, total.Device.String())
				}
			}
		}),
		flag("history_write_successful", "0 while the history cannot be saved. Absent without a state directory.", func(r *model.Evaluation) *bool { return r.Files.HistorySaved }),
		flag("config_last_reload_successful", "0 if the configuration file was bad when last read, so that an earlier one is in force. Absent without one.",
			func(r *model.Evaluation) *bool { return r.Files.ConfigLoaded }),
		gauge("config_last_reload_success_timestamp_seconds", "When the configuration in force was read.", func(r *model.Evaluation) *float64 { return timestamp(r.Files.ConfigLoadedAt) }),
		custom(typeGauge, "slurm_brake_holds", "1 while the node is unhealthy, and the Slurm hooks leave it in service because they have drained too many others.", nil,
			func(r *model.Evaluation, s series) {
				if r.Files.BrakeHolds {
					s.add(1)
				}
			}),
		custom(typeCounter, "repairs_total", "Attempts of repair that have ended. Absent until the first has started.", []string{"result"}, func(r *model.Evaluation, s series) {
			for _, result := range []model.RepairResult{model.Repaired, model.RepairGaveUp} {
				if work := r.Health.Work; len(work.Attempts) > 0 {
					s.add(float64(work.Totals[result]), string(result))
				}
			}
		}),
		custom(typeGauge, "last_repair_start_timestamp_seconds", "When the latest attempt of repair began. Its result is unfinished, repaired or gave_up, and its remedy the last that it tried.",
			[]string{"result", "remedy"}, func(r *model.Evaluation, s series) {
				if last := r.Health.Work.Last(); !last.Start.IsZero() {
					tried := append([]string{""}, last.Tried()...)
					s.add(*timestamp(last.Start), string(last.Result), tried[len(tried)-1])
				}
			}),
		gauge("maintenance_end_timestamp_seconds", "When the planned work that is under way ends. Absent otherwise.",
			func(r *model.Evaluation) *float64 { return timestamp(model.OrZero(r.InMaintenance()).Until) }),
		custom(typeGauge, "check_unknown", "1 while the check cannot run.", []string{"check", "reason"}, func(r *model.Evaluation, s series) {
			for _, u := range r.Health.Unknown {
				s.add(1, u.Check, string(u.Reason))
			}
		}),
		gauge("gpus_expected", "GPUs that the node should have: those it has had, or --expect.gpus.", func(r *model.Evaluation) *int { return ifBusRead(r, &r.Health.ExpectedGPUs) }),
		gauge("gpus_present", "GPUs on the bus, working or not.", func(r *model.Evaluation) *int { return ifBusRead(r, &r.Health.PresentGPUs) }),
		gauge("boot_timestamp_seconds", "When the node booted.", func(r *model.Evaluation) *float64 { return timestamp(r.Host.BootTime) }),
	), diagTable},
}

// incidentTotals adds zeros, since increase() does not see the event at which a series is born. Zeros for every check would be a thousand series.
func incidentTotals(r *model.Evaluation) []model.IncidentTotal {
	totals := slices.Clone(r.Health.History.Totals)
	start := func(device model.Device, checks ...string) {
		for _, check := range checks {
			if !slices.ContainsFunc(totals, func(t model.IncidentTotal) bool { return t.Check == check && t.Device == device }) {
				totals = append(totals, model.IncidentTotal{Check: check, Device: device})
			}
		}
	}
	for _, p := range r.Health.Parts {
		if p.Kind == model.KindGPU {
			start(model.PCIDeviceAt(p.Address), "gpu_off_bus", "gpu_missing", "gpu_unresponsive", "xid")
		}
	}
	for _, port := range r.Health.Ports {
		start(port, "rdma_port_down", model.LinkLost)
	}
	return totals
}

func ifBusRead(r *model.Evaluation, count *int) *int {
	if len(r.PCI.Unidentified) > 0 || r.PCI.Unlistable() {
		return nil
	}
	return count
}
