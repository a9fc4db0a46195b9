package checks

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
)

var nvlinkDownCheck = &health.Check{
	Name: "nvlink_down", Summary: "NVLink down",
	Category: health.Fabric, Severity: model.Critical, Needs: []health.Need{health.NVML, health.State},
	Forgettable: true, IsHardwareFault: true, PersistsAcrossReboot: true,
	Run: eachGPU(missingNVLinks, model.TopicNVLink, model.TopicMIG),
	HiddenBy: []health.Cause{
		sameDevice.By(unusable...), sameDevice.By(xidCheck, fabricFailedCheck, fabricNotStartedCheck), wholeNode.By(fabricManagerDownCheck),
		linkedGPU.By(unusable...), health.InAlerts.By(gpuOffBusCheck, gpuMissingCheck, sxidCheck),
	},
	Meaning: "A link that was up is down. Or the GPU has fewer links up than most GPUs of its model on the node, or fewer than that model should have to its " +
		"NVSwitches. For a PCIe card with a bridge it is a warning. MIG and `NVreg_NvLinkDisable`, which take links down, give no finding.",
	Confirm: "`nvidia-smi nvlink -s -i ADDRESS`.",
	Remedies: []health.Remedy{{Action: action.ResetGPU, Advice: "Reset the GPUs or reboot. If the fault stays, contact the vendor. " +
		"If a bridge was removed on purpose, forget the GPU.",
		InRack: "If other trays of the rack have lost links too, check its switch trays, which no reset fixes. Otherwise reset the GPUs or reboot, then have the tray and its cable cartridge checked."}},
}

var nvlinkBitErrorsCheck = &health.Check{
	Name: "nvlink_bit_errors", Summary: "NVLink has bit errors",
	Category: health.Fabric, Severity: model.Warning, Needs: []health.Need{health.NVML}, IsHardwareFault: true, Slows: true,
	Run:      eachGPU(nvlinkBitErrors, model.TopicBitErrors),
	HiddenBy: []health.Cause{sameDevice.By(unusable...), sameDevice.By(xidCheck, nvlinkDownCheck)},
	Meaning:  "An NVLink has more than one wrong bit in 10¹², after error correction. NVLink 5 and later report this.",
	Confirm:  "`nvidia-smi nvlink -e -i ADDRESS`.",
	Remedies: []health.Remedy{{Action: action.ContactVendor, Advice: "Run `nvidia-bug-report.sh` and have the vendor check the tray and its cable cartridge."}},
}

var c2cLinkDownCheck = &health.Check{
	Name: "c2c_link_down", Summary: "link from GPU to CPU down",
	Category: health.Hardware, Severity: model.Warning, Needs: []health.Need{health.NVML}, IsHardwareFault: true, PersistsAcrossReboot: true, Slows: true,
	Run:      checkC2C,
	HiddenBy: []health.Cause{sameDevice.By(unusable...), sameDevice.By(xidCheck)},
	Meaning:  "On Grace, the GPU has fewer links to its CPU up than most comparable GPUs on the node, or on a GB200 or GB300 fewer than five.",
	Confirm:  "`nvidia-smi c2c -s -i ADDRESS`.",
	Remedies: []health.Remedy{{Action: action.PowerCycle, Advice: "Drain the node and power it off and on. If the fault stays, contact the vendor."}},
}

// maxBitErrorRatio is where DCGM fails a link.
const maxBitErrorRatio = 1e-12

// switchedLinks is how many links each model has to the NVSwitches. Others, such as the H800, are built with fewer.
var switchedLinks = map[string]int{"V100": 6, "A100": 12, "H100": 18, "H200": 18, "B200": 18, "B300": 18, "GB200": 18, "GB300": 18}

// missingNVLinks is critical for a GPU on a board, whose jobs count on every link, and a warning for a card with a bridge.
func missingNVLinks(v *health.View, d *model.GPU) *model.Finding {
	g := v.GPUAt(d.Address)
	_, linksUnread := d.FailedTopics[model.TopicNVLink]
	_, migUnread := d.FailedTopics[model.TopicMIG]
	if linksUnread || migUnread || g.UnderMIG() || v.Host.NVLinkDisabled { // both take the links down
		return nil
	}
	shortfall := nvlinkShortfall(v, g)
	if shortfall == "" {
		return nil
	}
	f := &model.Finding{Evidence: fmt.Sprintf("%d of its NVLinks are up%s", len(g.NVLinksUp()), shortfall)}
	if !v.OnNVLinkBoard(d) && !isGraceBlackwell(v, d) {
		f.Severity = model.Warning
	}
	return f
}

// nvlinkShortfall is based on what this GPU had before, on what it should have, or else on what most comparable GPUs have. It is empty if there is none.
func nvlinkShortfall(v *health.View, g *inventory.GPU) string {
	up := len(g.NVLinksUp())
	var lost []string
	for _, link := range v.LostNVLinks(g) {
		lost = append(lost, strconv.Itoa(link))
	}
	if len(lost) > 0 {
		return "; these links were up before and are down now: " + strings.Join(lost, ", ")
	}
	if want := cmp.Or(v.Options.Expect.NVLinks, linksToSwitches(v, g.NVML)); up < want {
		return fmt.Sprintf(", and %d are expected", want)
	}
	var counts []float64
	for _, other := range v.GPUsOfModel(g.NVML) {
		// The links that a GPU has had count if it cannot be read now.
		counts = append(counts, float64(max(len(other.NVLinksUp()), len(v.KnownGPUAt(other.Address).NVLinks))))
	}
	// A PCIe card with no link up may just have no bridge.
	if usual := reachedByMost(counts); float64(up) < usual && (up > 0 || v.OnNVLinkBoard(g.NVML)) {
		return fmt.Sprintf(", and most comparable GPUs have %g", usual)
	}
	return ""
}

// linksToSwitches is the least that a GPU must have up, whatever the others have. A host takes the links of a guest's only GPU down.
func linksToSwitches(v *health.View, d *model.GPU) int {
	switched := len(v.PCI.NVSwitches) > 0 && inventory.IsSXM(d) || d.Values.Fabric != nil || isGraceBlackwell(v, d)
	if !switched || len(v.GPUsOfModel(d)) < 2 || d.Virtualization == model.VGPUGuest || d.Virtualization == model.VGPUHost {
		return 0
	}
	if isGraceBlackwell(v, d) {
		return switchedLinks["GB200"]
	}
	for word := range strings.FieldsFuncSeq(d.Model, func(r rune) bool { return r == ' ' || r == '-' }) {
		if count := switchedLinks[word]; count > 0 {
			return count
		}
	}
	return 1
}

// isGraceBlackwell goes by the PCI ids of the GB200 and the GB300, whose name can be "NVIDIA Graphics Device".
func isGraceBlackwell(v *health.View, d *model.GPU) bool {
	return slices.Contains([]string{"10de:2941", "10de:31c2"}, v.PCI.Endpoint(d.Address).ID)
}

// graceBlackwellC2CLinks is how many such a GPU has up. It may list spare ones too.
const graceBlackwellC2CLinks = 5

func nvlinkBitErrors(_ *health.View, d *model.GPU) *model.Finding {
	ratio := d.Values.Wear.BitErrorRatio[model.BitErrorsEffective]
	return findingIf(ratio > maxBitErrorRatio, fmt.Sprintf("its worst NVLink has a bit error ratio of %.2g after correction", ratio))
}

// checkC2C compares GPUs of one model, since a module may be built with links to spare.
func checkC2C(v *health.View, r *health.Report) {
	eachGPU(func(v *health.View, d *model.GPU) *model.Finding {
		var peers peerValues
		for _, g := range v.GPUsOfModel(d) {
			peers.add(c2cLinksUp(g))
		}
		up := c2cLinksUp(v.GPUAt(d.Address))
		if up == nil || len(d.Values.C2CLinks) == 0 {
			return nil
		}
		if isGraceBlackwell(v, d) && *up < graceBlackwellC2CLinks {
			return &model.Finding{Evidence: fmt.Sprintf("%g of its links to the CPU are up, and its model has %d", *up, graceBlackwellC2CLinks)}
		}
		usual := peers.usual(r, model.PCIDeviceAt(d.Address), *up)
		return findingIf(*up < usual, fmt.Sprintf("%g of its links to the CPU are up, and most comparable GPUs have %g", *up, usual))
	}, model.TopicC2C)(v, r)
}

// c2cLinksUp is nil if they could not be read.
func c2cLinksUp(g *inventory.GPU) *float64 {
	if _, failed := g.NVML.FailedTopics[model.TopicC2C]; failed || !g.Answering() {
		return nil
	}
	return new(float64(len(slices.DeleteFunc(slices.Clone(g.NVML.Values.C2CLinks), func(link model.C2CLink) bool { return !link.Up }))))
}
