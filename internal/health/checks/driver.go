package checks

import (
	"slices"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
)

var gpuBARUnassignedCheck = &health.Check{
	Name: "gpu_bar_unassigned", Summary: "GPU has no address range",
	Category: health.Driver, Severity: model.Critical, MakesGPUUnusable: true,
	Run:      failedStart(kernlog.BARUnassigned),
	HiddenBy: []health.Cause{sameDevice.By(gpuOffBusCheck, gpuMissingCheck)},
	Meaning:  "The firmware gave the GPU no address range, so the driver refused it.",
	Confirm:  "`lspci -vs ADDRESS` shows a region that is unassigned or ignored.",
	Remedies: []health.Remedy{{Action: action.FixConfig, Advice: "Turn on Above 4G Decoding and widen the MMIO window, in the firmware or the VM's settings, " +
		"or boot with `pci=realloc`."}},
}

var gpuFirmwareMissingCheck = &health.Check{
	Name: "gpu_firmware_missing", Summary: "GPU firmware missing",
	Category: health.Driver, Severity: model.Critical, MakesGPUUnusable: true,
	Run:      failedStart(kernlog.FirmwareLoadFailed),
	HiddenBy: []health.Cause{sameDevice.By(gpuOffBusCheck, gpuMissingCheck, gpuBARUnassignedCheck)},
	Meaning:  "The driver could not load its GSP firmware, and the GPU does not work.",
	Confirm:  "`ls /lib/firmware/nvidia/$(cat /sys/module/nvidia/version)` lacks the file in the evidence.",
	Remedies: []health.Remedy{{Action: action.FixDriver, Advice: "Install the firmware package of the driver's exact version, rebuild the initramfs and " +
		"reboot."}},
}

var gpuInitFailedCheck = &health.Check{
	Name: "gpu_init_failed", Summary: "GPU failed to start",
	Category: health.Driver, Severity: model.Critical, CanRecur: true, MakesGPUUnusable: true,
	Run:      failedStart(kernlog.InitFailed, kernlog.ProbeFailed),
	HiddenBy: []health.Cause{sameDevice.By(gpuOffBusCheck, gpuMissingCheck, gpuBARUnassignedCheck, gpuFirmwareMissingCheck)},
	Meaning:  "The driver failed to probe or start the GPU, and it has not answered since.",
	Confirm:  "`nvidia-smi -L` leaves it out, and `dmesg` has `RmInitAdapter failed` or a probe error.",
	Remedies: []health.Remedy{
		{Action: action.PowerCycle, Advice: "Power the node off and on; a warm reboot is often not enough. If the fault returns, give the vendor the numbers in the " +
			"kernel's line."},
		{Action: action.FixDriver, Advice: "The driver does not support this GPU. `dmesg | gpu_node_exporter logs -` says whether it needs the open kernel modules, the " +
			"proprietary ones, another release or its firmware."},
		{Action: action.FixConfig, Advice: "If the IOMMU refused the GPU's accesses, boot with `iommu=pt` or turn ACS off. " +
			"If it has no address range, turn on Above 4G Decoding."},
	},
}

var gpuDriverMissingCheck = &health.Check{
	Name: "gpu_driver_missing", Summary: "GPU has no NVIDIA driver",
	Category: health.Driver, Severity: model.Critical, Needs: []health.Need{health.PCIBus}, MakesGPUUnusable: true,
	Run:      checkGPUDriver,
	HiddenBy: []health.Cause{sameDevice.By(gpuOffBusCheck, gpuMissingCheck, gpuBARUnassignedCheck, gpuFirmwareMissingCheck, gpuInitFailedCheck)},
	Meaning:  "The GPU has no driver, or one such as nouveau. A GPU on vfio-pci is fine.",
	Confirm:  "`lspci -ks ADDRESS`.",
	Remedies: []health.Remedy{{Action: action.FixDriver, Advice: "Run `modprobe nvidia` and read its error; after a kernel update the module is often not " +
		"built or not signed. Blacklist nouveau."}},
}

var driverVersionMismatchCheck = &health.Check{
	Name: "driver_version_mismatch", Summary: "NVIDIA library and kernel module differ in version",
	Category: health.Driver, Severity: model.Critical, Needs: []health.Need{health.NVML},
	Run:     checkDriverVersion,
	Meaning: "NVML's library and the loaded kernel module differ in version, as after an upgrade without a reboot.",
	Confirm: "`nvidia-smi` says so. Compare `/sys/module/nvidia/version` with the version in `libnvidia-ml.so`'s file name.",
	Remedies: []health.Remedy{{Action: action.FixDriver, Advice: "Reboot, or unload and load the NVIDIA modules. If the fault stays, remove the packages of the " +
		"other version."}},
}

// silentOnBus returns the GPUs that are on the bus and should answer, but do not.
func silentOnBus(v *health.View) []*inventory.GPU {
	return slices.DeleteFunc(v.ManagedGPUs(), func(g *inventory.GPU) bool { return g.Answering() || g.Bus == nil })
}

func checkGPUDriver(v *health.View, r *health.Report) {
	for _, g := range silentOnBus(v) {
		switch driver := g.Bus.Driver; {
		case v.Released(): // as for an upgrade, which unloads the driver
			r.Skip(g.Device())
		case g.Bus.Failure != nil:
			r.Unknown(g.Device(), model.Unreadable)
		case driver == "":
			r.Fault(g.Address, "it is on the bus, and no driver is bound to it")
		case driver != health.NVIDIADriver:
			r.Fault(g.Address, "it is bound to "+driver+", not to NVIDIA's driver")
		}
	}
}

func checkDriverVersion(v *health.View, r *health.Report) {
	logged := v.ActiveFaults(kernlog.APIMismatch)
	switch state := v.GPU.State; {
	case state == model.NVMLMismatch:
		r.Fault("", model.OrZero(v.GPU.Failure).Text)
	case state == model.NVMLAttached || state == model.NVMLNoDriver || len(v.ManagedGPUs()) == 0:
		// Then a mismatch in the log came from some container's own library.
	case state == model.NVMLNoLibrary && len(logged) > 0:
		r.Add(loggedFinding("", logged[0]))
	default:
		r.Unknown(model.WholeNode, state.Reason())
	}
}

// failedStart blames the log's faults only for a GPU that never came up: the driver survives some.
func failedStart(kinds ...kernlog.Kind) func(*health.View, *health.Report) {
	return func(v *health.View, r *health.Report) {
		for _, g := range silentOnBus(v) {
			if reason := v.UnavailableReason(g); v.Events == nil || reason == health.Skipped || reason == model.Starting || reason == model.Released {
				r.Skip(g.Device())
				continue
			}
			for _, entry := range startFaults(v, g, kinds...) {
				// The driver can do without its firmware, so that alone is not blamed where NVML cannot tell.
				if entry.Kind != kernlog.FirmwareLoadFailed || v.UnavailableReason(g) == model.NoAnswer ||
					len(startFaults(v, g, kernlog.InitFailed, kernlog.ProbeFailed)) > 0 {
					f := loggedFinding(g.Address, entry)
					f.Summary, f.Action = "", entry.Active.Action // the check's own summary is clearer
					r.Add(f)
				}
			}
		}
	}
}

func startFaults(v *health.View, g *inventory.GPU, kinds ...kernlog.Kind) (faults []model.LoggedFault) {
	if g.NVML != nil && (g.NVML.Status != model.GPUUnlisted || v.GPU.State != model.NVMLAttached) {
		return nil // it did come up
	}
	for _, kind := range kinds {
		for _, entry := range v.ActiveFaults(kind) {
			// Old drivers do not say which GPU failed.
			if (entry.Address == g.Address || entry.Address == "" && v.UnavailableReason(g) == model.NoAnswer) && v.NotAnsweredSince(entry) {
				faults = append(faults, entry)
			}
		}
	}
	return faults
}
