package checks

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/sys/text"
)

var gpuRowRemapFailedCheck = &health.Check{
	Name: "gpu_row_remap_failed", Summary: "bad GPU memory could not be remapped",
	Category: health.Hardware, Severity: model.Critical, Needs: []health.Need{health.NVML}, IsHardwareFault: true, PersistsAcrossReboot: true,
	Run:      eachGPU(rowRemapFailed, model.TopicRemapping),
	HiddenBy: []health.Cause{sameDevice.By(unusable...), sameDevice.By(xidCheck, gpuRecoveryActionCheck)},
	Meaning:  "A bad memory row could not be replaced. The flag never clears.",
	Confirm:  "`nvidia-smi -q -d ROW_REMAPPER -i ADDRESS`.",
	Remedies: []health.Remedy{{Action: action.ContactVendor, Advice: "Have the vendor replace the GPU."}},
}

var gpuMemoryFailingCheck = &health.Check{
	Name: "gpu_memory_failing", Summary: "GPU memory is worn out",
	Category: health.Hardware, Severity: model.Critical, Needs: []health.Need{health.NVML}, IsHardwareFault: true, PersistsAcrossReboot: true,
	Run:      eachGPU(memoryFailing, model.TopicWear, model.TopicRemapping),
	HiddenBy: []health.Cause{sameDevice.By(unusable...), sameDevice.By(gpuRowRemapFailedCheck)},
	Meaning: "The GPU is past its SRAM error threshold, has memory that cannot be repaired, or has 512 rows remapped for uncorrectable errors or 63 pages retired. " +
		"No reset clears that.",
	Confirm:  "`nvidia-smi -q -d ECC,ROW_REMAPPER,PAGE_RETIREMENT -i ADDRESS`.",
	Remedies: []health.Remedy{{Action: action.ContactVendor, Advice: "Drain the node, run `nvidia-bug-report.sh` and have the vendor replace the GPU."}},
}

var gpuECCUncorrectableCheck = &health.Check{
	Name: "gpu_ecc_uncorrectable", Summary: "uncorrectable GPU memory error",
	Category: health.Hardware, Severity: model.Critical, Needs: []health.Need{health.NVML}, IsHardwareFault: true,
	Run:      eachGPU(eccUncorrectable, model.TopicECC),
	HiddenBy: []health.Cause{sameDevice.By(unusable...), sameDevice.By(xidCheck, gpuRecoveryActionCheck, gpuRowRemapFailedCheck)},
	Meaning:  "The GPU has had an uncorrectable memory error since its last reset.",
	Confirm:  "`nvidia-smi -q -d ECC -i ADDRESS`, under Volatile.",
	Remedies: []health.Remedy{{Action: action.ResetGPU, Advice: "Drain the GPU and reset it with `nvidia-smi -r -i ADDRESS`, which takes the bad memory out " +
		"of use. Restart the job from a checkpoint made before the error."}},
}

var gpuRowRemapPendingCheck = &health.Check{
	Name: "gpu_row_remap_pending", Summary: "GPU repair waits for a reset",
	Category: health.Hardware, Severity: model.Warning, Needs: []health.Need{health.NVML}, IsHardwareFault: true,
	Run:      eachGPU(repairPending, model.TopicRemapping, model.TopicWear),
	HiddenBy: []health.Cause{sameDevice.By(unusable...), sameDevice.By(xidCheck, gpuRecoveryActionCheck, gpuRowRemapFailedCheck, gpuECCUncorrectableCheck)},
	Meaning:  "A bad memory row, page, bank or channel, or a bad TPC, stays in use until the next reset.",
	Confirm:  "`nvidia-smi -q -d ROW_REMAPPER,PAGE_RETIREMENT -i ADDRESS`.",
	Remedies: []health.Remedy{{Action: action.ResetGPU, Advice: "Reset the GPU with `nvidia-smi -r -i ADDRESS` once its job has ended."}},
}

var gpuInfoROMCorruptCheck = &health.Check{
	Name: "gpu_inforom_corrupt", Summary: "GPU InfoROM corrupt",
	Category: health.Hardware, Severity: model.Warning, Needs: []health.Need{health.NVML}, IsHardwareFault: true, PersistsAcrossReboot: true,
	Run:      eachGPU(infoROMCorrupt, model.TopicInfoROM),
	HiddenBy: []health.Cause{sameDevice.By(unusable...)},
	Meaning:  "The InfoROM, which keeps the GPU's repairs and error counts, fails its checksum. It is checked hourly.",
	Confirm:  "`nvidia-smi` warns of it.",
	Remedies: []health.Remedy{{Action: action.ContactVendor, Advice: "Run `nvidia-bug-report.sh` and contact the vendor."}},
}

var eccDisabledCheck = &health.Check{
	Name: "ecc_disabled", Summary: "ECC off",
	Category: health.Hardware, Severity: model.Advice, Needs: []health.Need{health.NVML},
	Run:      eachGPU(eccOff, model.TopicModes),
	HiddenBy: []health.Cause{sameDevice.By(unusable...)},
	Meaning:  "The GPU has ECC and it is off, so memory errors corrupt results without being noticed.",
	Confirm:  "`nvidia-smi --query-gpu=ecc.mode.current --format=csv`.",
	Remedies: []health.Remedy{{Action: action.FixConfig, Advice: "Run `nvidia-smi -e 1 -i ADDRESS`, and reset the GPU."}},
}

// DCGM fails a GPU from these on (common/DcgmGPUHardwareLimits.h).
const maxUncorrectableRows, maxRetiredPages = 512, 63

func rowRemapFailed(_ *health.View, d *model.GPU) *model.Finding {
	return findingIf(model.OrZero(d.Values.RowRemapFailed), "a bad memory row could not be remapped")
}

func memoryFailing(_ *health.View, d *model.GPU) *model.Finding {
	rows, pages := d.Values.RemappedRows[model.Uncorrected], d.Values.RetiredPages[model.Corrected]+d.Values.RetiredPages[model.Uncorrected]
	return cmp.Or(
		findingIf(model.OrZero(d.Values.Wear.SRAMThresholdExceeded), "its SRAM has had more uncorrectable errors than NVIDIA allows"),
		findingIf(model.OrZero(d.Values.Wear.Unrepairable), "the driver says that its memory cannot be repaired"),
		findingIf(rows >= maxUncorrectableRows, fmt.Sprintf("%g memory rows have been remapped for uncorrectable errors", rows)),
		findingIf(pages >= maxRetiredPages, fmt.Sprintf("%g memory pages have been retired", pages)),
	)
}

func eccUncorrectable(_ *health.View, d *model.GPU) *model.Finding {
	count := d.Values.VolatileECC[model.Uncorrected]
	if count == 0 {
		return nil
	}
	// The driver ends the work that the error has reached. One that it could not contain gives an Xid too.
	return &model.Finding{Evidence: text.Count(count, "uncorrectable ECC error") + " since the last reset", JobsCanFinish: true}
}

func repairPending(_ *health.View, d *model.GPU) *model.Finding {
	for _, part := range slices.Sorted(maps.Keys(d.Values.Wear.RepairPending)) {
		if d.Values.Wear.RepairPending[part] > 0 {
			return &model.Finding{Evidence: "a bad " + part + " stays in use until the next reset"}
		}
	}
	return cmp.Or(
		findingIf(model.OrZero(d.Values.RowRemapPending), "a bad memory row stays in use until the next reset"),
		findingIf(model.OrZero(d.Values.PageRetirementPending), "a bad memory page stays in use until the next reset"),
	)
}

func infoROMCorrupt(_ *health.View, d *model.GPU) *model.Finding {
	return findingIf(isFalse(d.Values.InfoROMValid), "its InfoROM fails its checksum")
}

func eccOff(v *health.View, d *model.GPU) *model.Finding {
	mode := d.Values.ECCMode
	return findingIf(v.Options.Expect.ECC == nil && mode != nil && !mode.Current && !mode.Pending, "ECC is off, so memory errors corrupt results without being noticed")
}
