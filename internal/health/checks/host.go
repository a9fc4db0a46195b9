package checks

import (
	"fmt"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/sys/text"
)

var hostMemoryUncorrectedCheck = &health.Check{
	Name: "host_memory_uncorrected", Summary: "uncorrected error in host memory",
	Category: health.Hardware, Severity: model.Critical, Needs: []health.Need{health.KernelLog},
	Run:      checkUncorrectedMemory,
	Meaning:  "The host's own memory has had an error that ECC could not correct. The finding stays until a reboot.",
	Confirm:  "`grep . /sys/devices/system/edac/mc/mc*/ue_count`, and the BMC's event log, which names the DIMM.",
	Remedies: []health.Remedy{{Action: action.ContactVendor, Advice: "Drain the node and have the DIMM replaced."}},
}

var hostMemoryFailingCheck = &health.Check{
	Name: "host_memory_failing", Summary: "storm of corrected errors in host memory",
	Category: health.Hardware, Severity: model.Warning, Needs: []health.Need{health.KernelLog}, Slows: true,
	Run:      checkCorrectedMemory,
	HiddenBy: []health.Cause{wholeNode.By(hostMemoryUncorrectedCheck)},
	Meaning: "Within the last day the kernel reported 100 or more corrected errors of the host's memory at once or a storm of them, or EDAC counted 1,000. " +
		"No data is lost yet, but a DIMM is failing, and the errors slow the host.",
	Confirm:  "`grep . /sys/devices/system/edac/mc/mc*/dimm*/dimm_ce_count`.",
	Remedies: []health.Remedy{{Action: action.ContactVendor, Advice: "Have the DIMM replaced."}},
}

var hostMemoryMissingCheck = &health.Check{
	Name: "host_memory_missing", Summary: "host has lost memory",
	Category: health.Hardware, Severity: model.Critical, Needs: []health.Need{health.Machine, health.State}, PersistsAcrossReboot: true,
	Run:      checkSize(func(s model.Size) float64 { return s.MemoryBytes / (1 << 30) }, memoryTolerance, "it has %.1f GiB of memory, and had %.1f in an earlier boot"),
	Meaning:  "The host has over 1.5 % less memory than in an earlier boot, as when the firmware has switched a DIMM off. The memory of GPUs is not counted.",
	Confirm:  "`dmidecode -t memory`, and the BMC's event log.",
	Remedies: []health.Remedy{{Action: action.Reseat, Advice: "Drain the node, and reseat or replace the DIMM. If the machine was resized on purpose, run `gpu_node_exporter forget node`."}},
}

var hostCPUMissingCheck = &health.Check{
	Name: "host_cpu_missing", Summary: "host has lost CPU cores",
	Category: health.Hardware, Severity: model.Critical, Needs: []health.Need{health.Machine, health.State}, PersistsAcrossReboot: true,
	Run:      checkSize(func(s model.Size) float64 { return float64(s.Cores) }, 0, "it has %.0f cores online, and had %.0f in an earlier boot"),
	Meaning:  "The host has fewer cores online than in an earlier boot. Switching threads off gives no finding.",
	Confirm:  "`lscpu`, and the BMC's event log.",
	Remedies: []health.Remedy{{Action: action.PowerCycle, Advice: "Drain the node and power it off and on. If the machine was resized on purpose, run `gpu_node_exporter forget node`."}},
}

// memoryTolerance is more than a new kernel or its reserve for a crash takes, and less than one DIMM of 32.
const memoryTolerance = 0.015

func checkSize(of func(model.Size) float64, tolerance float64, evidence string) func(*health.View, *health.Report) {
	return func(v *health.View, r *health.Report) {
		known, recognized := v.KnownMachine()
		switch now, before := of(known.BootSize), of(known.Size); {
		case now == 0 && before > 0:
			r.Unknown(model.WholeNode, model.Unreadable)
		case now == 0 || !recognized:
			r.Skip(model.WholeNode)
		case now < before*(1-tolerance):
			r.Fault("", fmt.Sprintf(evidence, now, before))
		}
	}
}

func checkUncorrectedMemory(v *health.View, r *health.Report) {
	loggedByNode(kernlog.HostMemoryUncorrected)(v, r)
	if v.Machine == nil || v.Machine.Failure != nil {
		r.Skip(model.WholeNode)
	} else if count := model.OrZero(v.Machine.MemoryErrors).Uncorrected; count > 0 && !v.NodeCleared() {
		r.Fault("", "its memory controllers have counted "+text.Count(count, "uncorrected error"))
	}
}

func checkCorrectedMemory(v *health.View, r *health.Report) {
	loggedByNode(kernlog.HostMemoryCorrected)(v, r)
	if count := v.ManyCorrectedErrors(); count > 0 {
		r.Fault("", fmt.Sprintf("its memory controllers have corrected %d errors or more in a day", count))
	}
}
