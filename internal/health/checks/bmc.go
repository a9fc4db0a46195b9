package checks

import (
	"slices"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
)

const sensorsCommand = "`ipmitool sdr elist`, and `ipmitool sel elist`."

var fanFailedCheck = &health.Check{
	Name: "fan_failed", Summary: "fan failed",
	Category: health.Hardware, Severity: model.Warning, Needs: []health.Need{health.Machine}, Forgettable: true, PersistsAcrossReboot: true,
	Run: checkSensors(model.KindFan),
	Meaning: "The BMC says that a fan is past a critical limit or has failed, or that the fans are no longer redundant. Or a fan that was there before is gone. " +
		"It is critical if the BMC says that too few are left.",
	Confirm:  sensorsCommand,
	Remedies: []health.Remedy{{Action: action.CheckCooling, Advice: "Replace the fan, which on most servers needs no downtime. If it was removed on purpose, forget it."}},
}

var powerSupplyFailedCheck = &health.Check{
	Name: "power_supply_failed", Summary: "power supply failed",
	Category: health.Hardware, Severity: model.Warning, Needs: []health.Need{health.Machine}, Forgettable: true, PersistsAcrossReboot: true,
	Run: checkSensors(model.KindPowerSupply),
	Meaning: "The BMC says that a power supply has failed, is about to or has lost its input, or that the supplies are no longer redundant. Or one that was there before is gone. " +
		"An empty bay is healthy. It is critical if the BMC says that too few are left.",
	Confirm:  sensorsCommand,
	Remedies: []health.Remedy{{Action: action.CheckPower, Advice: "Check the supply's cord and its feed, then replace it. If it was removed on purpose, forget it."}},
}

var hostTemperatureCheck = &health.Check{
	Name: "host_temperature", Summary: "temperature past its limit",
	Category: health.Hardware, Severity: model.Critical, Needs: []health.Need{health.Machine},
	Run:      checkSensors(model.KindTemperature),
	Meaning:  "The BMC says that a temperature is above its non-recoverable limit. Past its critical limit, it is a warning.",
	Confirm:  sensorsCommand,
	Remedies: []health.Remedy{{Action: action.CheckCooling, Advice: "Check the fans, the airflow and the inlet temperature."}},
}

var bmcLogFullCheck = &health.Check{
	Name: "bmc_log_full", Summary: "BMC's event log is full",
	Category: health.Hardware, Severity: model.Advice, Needs: []health.Need{health.Machine},
	Run: func(v *health.View, r *health.Report) {
		if bmc := v.Machine.BMC; bmc != nil && bmc.Log == nil {
			r.Skip(model.WholeNode)
		} else if bmc != nil && bmc.Log.Full {
			r.Fault("", "it may no longer record why the node goes down")
		}
	},
	Meaning:  "The BMC's event log has no room left, so that the cause of the next fault may be lost. The exporter never clears it.",
	Confirm:  "`ipmitool sel info`.",
	Remedies: []health.Remedy{{Action: action.ClearCounters, Advice: "Save it with `ipmitool sel elist`, then clear it with `ipmitool sel clear`."}},
}

func checkSensors(kind model.Kind) func(*health.View, *health.Report) {
	return func(v *health.View, r *health.Report) {
		known, recognized := v.KnownMachine()
		bmc := v.Machine.BMC
		switch {
		case bmc == nil && slices.ContainsFunc(known.Parts, func(p model.Part) bool { return p.Kind == model.KindFan || p.Kind == model.KindPowerSupply }):
			r.AllUnknown(model.NoDeviceNodes) // of a BMC that was there before
			return
		case bmc == nil:
			return
		case bmc.Failure != nil:
			r.AllUnknown(bmc.Failure.Reason)
			return
		case !recognized:
			r.AllUnknown(health.Skipped)
		}
		sensors := slices.DeleteFunc(slices.Clone(bmc.Sensors), func(s model.Sensor) bool { return s.Kind() != kind })
		findings := sensorFindings(sensors, bmc.Log)
		for _, p := range known.Parts {
			at := slices.IndexFunc(sensors, func(s model.Sensor) bool { return s.Name == p.Label })
			if p.Kind == kind && at >= 0 && sensors[at].Unread {
				r.Unknown(p.Device(), model.Unreadable)
			} else if p.Kind == kind && (at < 0 || !sensors[at].Present()) {
				findings = append(findings, model.FindingOn(p, "it was there before, and the BMC no longer shows it"))
			}
		}
		// A part that has failed says more than the loss of redundancy that it causes.
		isRedundancy := func(f model.Finding) bool {
			return slices.ContainsFunc(sensors, func(s model.Sensor) bool { return s.Name == f.Device.Name && s.IsRedundancy() })
		}
		for _, f := range findings {
			if !isRedundancy(f) || f.Severity == model.Critical || !slices.ContainsFunc(findings, func(other model.Finding) bool { return !isRedundancy(other) }) {
				r.Add(f)
			}
		}
		for _, s := range sensors {
			if s.Unread { // which some always are
				r.Skip(s.Part().Device())
			}
		}
	}
}

// sensorFindings uses the event log only as evidence, since that also holds faults that were fixed years ago.
func sensorFindings(sensors []model.Sensor, log *model.BMCLog) (findings []model.Finding) {
	for _, s := range sensors {
		severity, words := s.Fault()
		if severity == "" {
			continue
		}
		f := model.FindingOn(s.Part(), "the BMC says: "+words)
		for _, e := range slices.Backward(model.OrZero(log).Events) {
			if e.SensorID == s.SensorID && e.IsFault() {
				f.Evidence += "; see " + e.String()
				break
			}
		}
		f.Severity = severity
		findings = append(findings, f)
	}
	return findings
}
