package checks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
)

var repeatedFaultCheck = &health.Check{
	Name: model.CheckRepeatedFault, Summary: "part keeps failing",
	Category: health.Hardware, Severity: model.Critical, Needs: []health.Need{health.History}, PersistsAcrossReboot: true,
	Run: checkRepeats,
	Meaning: "The same GPU or port has had three hardware incidents within 30 days (`repeats` in the configuration), or a fault of a driver or of " +
		"firmware has come five times, in spite of resets and reboots, or the node has had three unclean reboots. For an Ethernet port beside InfiniBand it is a warning. " +
		"The finding stays until the part is replaced or cleared as repaired, and follows a card to another slot.",
	Confirm: "`gpu_node_exporter history ADDRESS`.",
	Remedies: []health.Remedy{
		{Action: action.ContactVendor, Advice: "Keep the node drained, and send the vendor the output of `gpu_node_exporter history ADDRESS`. " +
			"After a repair that keeps the card, run `gpu_node_exporter clear --repaired ADDRESS`."},
		{Action: action.CheckCable, Advice: "Swap the cable, then try another switch port. Afterwards run `gpu_node_exporter clear --repaired ADDRESS`."},
		{Action: action.FixDriver, Advice: "Keep the node drained, and change the driver's version. Afterwards run `gpu_node_exporter clear --repaired node`."},
		{Action: action.Investigate, Advice: "Keep the node drained, and find out from the BMC's event log why it goes down. Afterwards run `gpu_node_exporter clear --repaired node`."},
	},
}

var uncleanRebootCheck = &health.Check{
	Name: model.CheckUncleanReboot, Summary: "node went down unexpectedly",
	Category: health.Hardware, Severity: model.Warning, Needs: []health.Need{health.History}, IsHardwareFault: true,
	Run: checkReboot,
	Meaning: "The node's last boot ended in a kernel panic, a reset by a watchdog, a fatal error or a loss of power, as pstore, kdump, the firmware or the BMC's event log " +
		"shows. The finding lasts for an hour, names the jobs that were running, and counts towards a `repeated_fault`. A reboot without such evidence is only recorded.",
	Confirm:  "`journalctl -k -b -1`, `ls /var/lib/systemd/pstore /var/crash`, and `ipmitool sel elist`.",
	Remedies: []health.Remedy{{Action: action.Investigate, Advice: "Restart the jobs, and read the kernel's last messages and the BMC's event log."}},
}

func checkReboot(v *health.View, r *health.Report) {
	if failure := cmp.Or(v.Past.Failure(), model.OrZero(v.Machine).LastBoot.Failure); failure != nil {
		r.AllUnknown(failure.Reason)
	}
	if boot, owners := v.Past.Reboot(); boot.Unclean != "" && v.Within(time.Hour, boot.FoundAt) && !v.NodeCleared() && !v.Options.Work.Maintenance.Covers(boot.Time) {
		r.Add(model.Finding{Evidence: boot.Unclean, Start: boot.Time, Owners: owners})
	}
}

var secondIncidentCheck = &health.Check{
	Name: "second_incident", Summary: "part has failed twice",
	Category: health.Hardware, Severity: model.Advice, Needs: []health.Need{health.History},
	Run: checkSecondIncidents,
	Meaning: "The same GPU or port has had two hardware incidents within the last 30 days, so a third would make it a `repeated_fault` (`repeats` in the " +
		"configuration). The node stays in service.",
	Confirm: "`gpu_node_exporter history ADDRESS`.",
	Remedies: []health.Remedy{{Action: action.Investigate, Advice: "Read `gpu_node_exporter history ADDRESS`, and have a spare card or cable ready. " +
		"After a repair that keeps the card, run `gpu_node_exporter clear --repaired ADDRESS`."}},
}

var diagFailedCheck = &health.Check{
	Name: "diag_failed", Summary: "part failed a test under load",
	Category: health.Hardware, Severity: model.Critical, Needs: []health.Need{health.History}, PersistsAcrossReboot: true,
	Run: checkDiag,
	Meaning: "The GPU, port or node has failed a test of [`diag`](diag.md) under load. The finding stays through reboots until that test passes on it in a " +
		"run that is at least as long, or the part is cleared or replaced, and follows a card to another slot.",
	Confirm: "`gpu_node_exporter history ADDRESS`, then `gpu_node_exporter diag --tests=TEST` on the drained node.",
	Remedies: []health.Remedy{
		{Action: action.ContactVendor, Advice: "Keep the node drained. For a slow link, reseat the card; for wrong data, send the vendor the output of " +
			"`gpu_node_exporter history ADDRESS`. After the repair, run `gpu_node_exporter diag` with the test that failed."},
		{Action: action.CheckCable, Advice: "Swap the cable, then try another switch port. Afterwards run `gpu_node_exporter diag --tests=rdma`."},
		{Action: action.Investigate, Advice: "An all-reduce names no GPU. Keep the node drained, and run `gpu_node_exporter diag --tests=all_reduce` " +
			"with `--gpus` on halves of the GPUs to find it."},
	},
}

func checkRepeats(v *health.View, r *health.Report) {
	noteUnreadHistory(v, r)
	for _, t := range v.Past.RepeatCandidates() {
		series := v.Past.Series(t)
		if len(series) == 0 {
			continue
		}
		f := model.Finding{Evidence: describeSeries(series)}
		if last := series[len(series)-1].Start; last.After(v.Time) && last.Sub(v.Time) <= time.Minute { // the kernel logged it during this reading
			f.Start = last
		}
		switch {
		case series[0].Check == model.CheckUncleanReboot:
			f.Action = action.Investigate
		case t.IsNode():
			f.Action = action.FixDriver
		case t.Port != "":
			f.Action = action.CheckCable
			if !carriesJobs(v, t) {
				f.Severity = model.Warning
			}
		}
		reportPast(v, r, t, series[0].Part.UUID, f)
	}
}

func checkSecondIncidents(v *health.View, r *health.Report) {
	noteUnreadHistory(v, r)
	for _, t := range v.Past.GPUsAndPorts() {
		if recent := v.Past.RecentHardwareFaults(t); len(recent) >= 2 && v.Past.Series(t) == nil {
			reportPast(v, r, t, recent[0].Part.UUID, model.Finding{Evidence: describeSeries(recent)})
		}
	}
}

func checkDiag(v *health.View, r *health.Report) {
	noteUnreadHistory(v, r)
	for _, t := range append(v.Past.GPUsAndPorts(), model.Target{}) {
		if failures := v.Past.FailedTests(t); len(failures) > 0 {
			f := model.Finding{Evidence: describeFailures(failures)}
			if t.Port != "" {
				f.Action = action.CheckCable
			} else if t.IsNode() {
				f.Action = action.Investigate
			}
			reportPast(v, r, t, failures[0].UUID, f)
		}
	}
}

func noteUnreadHistory(v *health.View, r *health.Report) {
	if failure := v.Past.Failure(); failure != nil {
		r.AllUnknown(failure.Reason)
	}
	if failure := v.Options.RequestsFailure; failure != nil { // which may hold a result of diag
		r.Incomplete(failure.Reason)
	}
}

// reportPast reports a fault that the history has for the card with some UUID, which was matched with a target.
func reportPast(v *health.View, r *health.Report, t model.Target, uuid string, f model.Finding) {
	f.Device, f.PCIAddress = model.PCIDeviceAt(t.Part.Address), t.Part.Address
	if t.Port != "" {
		f.Device = model.PortOf(cmp.Or(strings.Join(t.Part.RDMANames, ""), t.Part.Address), t.Port)
	}
	switch g := v.GPUAt(t.Part.Address); {
	case t.Part.UUID != "" || uuid == "" || g == nil:
		r.Add(f)
	// That card was in this slot, and the card that is there now has not reported its UUID.
	case !g.PassedThrough():
		r.Unknown(f.Device, cmp.Or(v.UnavailableReason(g), model.Unreadable))
	}
}

// carriesJobs is false for a port that is there for storage or management.
func carriesJobs(v *health.View, t model.Target) bool {
	ports := v.KnownPorts()
	at := slices.IndexFunc(ports, func(k inventory.KnownPort) bool {
		return k.Address == t.Part.Address && k.Number == t.Port && (k.Address != "" || slices.Contains(t.Part.RDMANames, k.RDMAName))
	})
	return at >= 0 && (ports[at].InfiniBand || !slices.ContainsFunc(ports, func(k inventory.KnownPort) bool { return k.InfiniBand }))
}

func describeSeries(series []model.Incident) string {
	var each []string
	for _, i := range series {
		each = append(each, i.Summary+" at "+i.Start.UTC().Format(time.RFC3339))
	}
	kind := "hardware incidents"
	if !series[0].Hardware {
		kind = "incidents that came back after a reset or a reboot"
	}
	return fmt.Sprintf("it has had %d %s: %s", len(series), kind, strings.Join(each, "; "))
}

func describeFailures(failures []model.DiagFailure) string {
	var each []string
	for _, f := range failures {
		test := f.Test
		if f.Seconds > 0 {
			test += " of " + time.Duration(f.Seconds*float64(time.Second)).String()
		}
		each = append(each, fmt.Sprintf("%s at %s (%s)", test, f.At.UTC().Format(time.RFC3339), f.Reason))
	}
	return "it failed " + strings.Join(each, " and ")
}
