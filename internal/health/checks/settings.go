package checks

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
)

var unexpectedSettingCheck = &health.Check{
	Name: "unexpected_setting", Summary: "setting differs from what is expected",
	Category: health.Hardware, Severity: model.Warning,
	Run:      checkSettings,
	HiddenBy: []health.Cause{sameDevice.By(unusable...)},
	Meaning: "The driver's version, a GPU's VBIOS, power limit or ECC mode, or a NIC's firmware differs from `expect` in the configuration. " +
		"Or a pattern for RDMA devices matches none, so that it checks nothing.",
	Confirm: "`nvidia-smi --query-gpu=driver_version,vbios_version,power.limit,ecc.mode.current --format=csv`, and `ibstat`.",
	Remedies: []health.Remedy{
		{Action: action.FixConfig, Advice: "Set the power limit with `nvidia-smi -pl WATTS -i ADDRESS`, or ECC with `nvidia-smi -e` and a reset, or correct the " +
			"configuration."},
		{Action: action.FixDriver, Advice: "Install the expected driver and reboot, or correct the configuration."},
		{Action: action.UpdateFirmware, Advice: "Install the expected firmware, or correct the configuration."},
	},
}

func checkSettings(v *health.View, r *health.Report) {
	if v.UnknownKind != "" {
		r.AllUnknown(v.UnknownKind)
	}
	want := v.Options.Expect
	if gpus := v.ManagedGPUs(); want.DriverVersion != "" && len(gpus) > 0 {
		if version := model.OrZero(v.GPU).DriverVersion; version == "" || v.GPU.State != model.NVMLAttached {
			r.Unknown(model.WholeNode, v.NoDriverDataReason())
		} else if version != want.DriverVersion {
			r.Add(model.Finding{Action: action.FixDriver, Evidence: differs("the driver", version, want.DriverVersion)})
		}
	}
	var topics []model.Topic
	if want.PowerLimitWatts > 0 {
		topics = append(topics, model.TopicPower)
	}
	if want.ECC != nil {
		topics = append(topics, model.TopicModes)
	}
	if len(topics) > 0 || want.VBIOS != "" {
		eachGPU(func(_ *health.View, d *model.GPU) *model.Finding {
			if want.VBIOS != "" && d.VBIOS == "" {
				r.Unknown(model.PCIDeviceAt(d.Address), model.Unreadable)
			}
			return unexpectedOfGPU(want, d)
		}, topics...)(v, r)
	}
	checkNICFirmware(v, r)
	checkSelectors(v, r)
}

// checkSelectors reports a pattern by which nothing is checked.
func checkSelectors(v *health.View, r *health.Report) {
	if v.RDMA == nil {
		if len(v.Options.Expect.RDMA) > 0 {
			r.Skip(model.WholeNode)
		}
		return
	}
	if v.RDMA.NoneIncluded {
		r.Fault("", "--rdma.device-include matches none of the node's RDMA devices, so that none is checked")
	}
	for i, group := range v.Options.Expect.RDMA {
		if selectsNothing(v, i) {
			r.Fault("", fmt.Sprintf("the pattern %s in expect.rdma matches no RDMA device, while the node has some that are in no group", group.Devices))
		}
	}
}

// selectsNothing tells a mistake in a group's pattern from cards that are gone: the ports that it must have meant are there.
func selectsNothing(v *health.View, group int) bool {
	want := v.Options.Expect
	inGroup := func(k inventory.KnownPort) bool { return want.GroupIndex(k.RDMAName) == group }
	ungrouped := 0
	for _, p := range v.Ports {
		if inGroup(p.Known) {
			return false
		}
		if want.GroupIndex(p.Known.RDMAName) < 0 && p.Active() {
			ungrouped++
		}
	}
	return ungrouped >= max(want.RDMA[group].Ports, 1) && !anyPortUnread(v) && len(takenByPods(v)) == 0 && !slices.ContainsFunc(v.KnownPorts(), inGroup)
}

func unexpectedOfGPU(want health.Expectations, d *model.GPU) *model.Finding {
	var differences []string
	todo := action.FixConfig
	// NVML counts milliwatts, and a limit is set in whole watts.
	if limit := d.Values.PowerLimitWatts; want.PowerLimitWatts > 0 && limit != nil && math.Abs(*limit-want.PowerLimitWatts) >= 1 {
		differences = append(differences, differs("its power limit", fmt.Sprintf("%g W", *limit), fmt.Sprintf("%g W", want.PowerLimitWatts)))
	}
	_, modesUnread := d.FailedTopics[model.TopicModes]
	if ecc := d.Values.ECCMode; want.ECC != nil && (ecc != nil || !modesUnread) && model.OrZero(ecc).Current != *want.ECC {
		word := map[bool]string{true: "on", false: "off"}
		differences = append(differences, differs("ECC", word[!*want.ECC], word[*want.ECC]))
	}
	if want.VBIOS != "" && d.VBIOS != "" && !strings.EqualFold(d.VBIOS, want.VBIOS) {
		differences, todo = append(differences, differs("its VBIOS", d.VBIOS, want.VBIOS)), action.UpdateFirmware
	}
	if len(differences) == 0 {
		return nil
	}
	return &model.Finding{Action: todo, Evidence: strings.Join(differences, "; ")}
}

func checkNICFirmware(v *health.View, r *health.Report) {
	want := v.Options.Expect
	if !slices.ContainsFunc(want.RDMA, func(g health.PortGroup) bool { return g.Firmware != "" }) {
		return
	}
	for _, nic := range v.PCI.Of(model.KindNIC) {
		if v.RDMA == nil {
			r.Skip(model.PCIDeviceAt(nic.Address))
		} else if v.RDMAUnlistable() || slices.Contains(unreadCards(v), nic.Address) {
			r.Unknown(model.PCIDeviceAt(nic.Address), model.Unreadable)
		}
	}
	for _, d := range model.OrZero(v.RDMA).Devices {
		switch version := want.Group(d.Name).Firmware; {
		case version == "" || d.HostVF || d.PCIAddress == "":
		case d.Firmware == "":
			r.Unknown(model.PCIDeviceAt(d.PCIAddress), model.Unreadable)
		case d.Firmware != version:
			r.Add(model.Finding{Device: model.PCIDeviceAt(d.PCIAddress), PCIAddress: d.PCIAddress, Action: action.UpdateFirmware, Evidence: differs("its firmware", d.Firmware, version)})
		}
	}
}

func differs(what, is, want string) string {
	return what + " is " + is + ", and " + want + " is expected"
}

var firmwareMixedCheck = &health.Check{
	Name: "firmware_mixed", Summary: "firmware differs from that of comparable cards",
	Category: health.Hardware, Severity: model.Advice,
	Run:      checkFirmware,
	HiddenBy: []health.Cause{sameDevice.By(unusable...)},
	Meaning:  "A GPU or NIC has different firmware from most cards of its model on the node.",
	Confirm:  "The labels of `gpunode_gpu_info` and `gpunode_rdma_device_info`.",
	Remedies: []health.Remedy{{Action: action.UpdateFirmware, Advice: "Bring the cards of one model to the same firmware version."}},
}

// firmware is a version for one model of card.
type firmware struct{ model, version string }

func checkFirmware(v *health.View, r *health.Report) {
	type card struct {
		address string
		firmware
	}
	var cards []card
	for _, g := range v.ManagedGPUs() {
		identity := model.OrZero(g.NVML).GPUIdentity
		cards = append(cards, card{g.Address, firmware{identity.Model, identity.VBIOS}})
	}
	if v.RDMA == nil || v.RDMA.Failure != nil {
		r.AllUnknown(health.Skipped)
	}
	for _, d := range model.OrZero(v.RDMA).Devices {
		if !d.HostVF && d.PCIAddress != "" {
			cards = append(cards, card{d.PCIAddress, firmware{d.BoardID, d.Firmware}})
		}
	}
	unread := map[string]bool{}
	cards = slices.DeleteFunc(cards, func(c card) bool {
		if c.model == "" || c.version == "" {
			unread[c.model] = true
			r.Skip(model.PCIDeviceAt(c.address))
		}
		return c.model == "" || c.version == ""
	})
	counts := map[firmware]int{}
	for _, c := range cards {
		counts[c.firmware]++
	}
	for _, c := range cards {
		usual := c.firmware
		for other, count := range counts {
			if other.model == c.model && (count > counts[usual] || count == counts[usual] && other.version > usual.version) {
				usual = other
			}
		}
		if unread[c.model] {
			r.Skip(model.PCIDeviceAt(c.address))
		} else if usual != c.firmware {
			r.Fault(c.address, fmt.Sprintf("it has firmware %s, and other cards of the model %s have %s", c.version, c.model, usual.version))
		}
	}
}
