package health

import (
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
)

const (
	repeatedFault  = "repeated_fault"
	secondIncident = "second_incident"
	diagFailed     = "diag_failed"
)

// siteChecks go by the site's configuration and the node's history.
var siteChecks = []Check{
	{
		Name: repeatedFault, Category: Hardware, Severity: model.Critical, Needs: []Need{History},
		OutlastsReboot: true,
		Summary:        "part keeps failing",
		judge:          judgeRepeats,
		Meaning: "The same GPU or port has had three incidents of hardware within 30 days (`repeats` in the configuration), or a fault of " +
			"a driver or of firmware has come five times, in spite of resets and reboots. For an Ethernet port beside InfiniBand it is a " +
			"warning. It holds until the part is replaced or cleared as repaired, and follows a card to another slot.",
		Confirm: "`gpu_node_exporter history ADDRESS`.",
		Remedies: []Remedy{
			{action.ContactVendor, "Keep the node drained, and send the vendor the output of `gpu_node_exporter history ADDRESS`. After a " +
				"repair that keeps the card, run `gpu_node_exporter clear --repaired ADDRESS`."},
			{action.CheckCable, "Swap the cable, then try another switch port. Afterwards run `gpu_node_exporter clear --repaired ADDRESS`."},
			{action.FixDriver, "Keep the node drained, and change the driver's version. Afterwards run `gpu_node_exporter clear --repaired node`."},
		},
	},
	{
		Name: secondIncident, Category: Hardware, Severity: model.Advice, Needs: []Need{History},
		Summary: "part has failed twice",
		judge:   judgeSecondIncidents,
		Meaning: "The same GPU or port has had two incidents of hardware within the last 30 days, so a third would make it a " +
			"`repeated_fault` (`repeats` in the configuration). The node stays in service.",
		Confirm: "`gpu_node_exporter history ADDRESS`.",
		Remedies: []Remedy{{action.Investigate, "Read `gpu_node_exporter history ADDRESS`, and have a spare card or cable ready. After a " +
			"repair that keeps the card, run `gpu_node_exporter clear --repaired ADDRESS`."}},
	},
	{
		Name: diagFailed, Category: Hardware, Severity: model.Critical, Needs: []Need{History},
		OutlastsReboot: true,
		Summary:        "part failed a test under load",
		judge:          judgeDiag,
		Meaning: "The GPU or port has failed a test of [`diag`](diag.md) under load. It holds through reboots until that test passes on it in a run that is at least as long, or " +
			"the part is cleared or replaced, and follows a card to another slot.",
		Confirm: "`gpu_node_exporter history ADDRESS`, then `gpu_node_exporter diag --tests=TEST` on the drained node.",
		Remedies: []Remedy{
			{action.ContactVendor, "Keep the node drained. For a slow link, reseat the card; for wrong data, send the vendor the output of " +
				"`gpu_node_exporter history ADDRESS`. After the repair, run `gpu_node_exporter diag` with the test that failed."},
			{action.CheckCable, "Swap the cable, then try another switch port. Afterwards run `gpu_node_exporter diag --tests=rdma`."},
		},
	},
	{
		Name: "unexpected_setting", Category: Hardware, Severity: model.Warning,
		Summary:  "setting differs from what is expected",
		judge:    judgeSettings,
		HiddenBy: []Cause{sameDevice.by(outOfReach...)},
		Meaning: "The driver's version, a GPU's VBIOS, power limit or ECC mode, or a NIC's firmware differs from `expect` in the configuration. " +
			"Or a pattern for RDMA devices matches none, so that it checks nothing.",
		Confirm: "`nvidia-smi --query-gpu=driver_version,vbios_version,power.limit,ecc.mode.current --format=csv`, and `ibstat`.",
		Remedies: []Remedy{
			{action.FixConfig, "Set the power limit with `nvidia-smi -pl WATTS -i ADDRESS`, or ECC with `nvidia-smi -e` and a reset, or correct the configuration."},
			{action.FixDriver, "Install the expected driver and reboot, or correct the configuration."},
			{action.UpdateFirmware, "Install the expected firmware, or correct the configuration."},
		},
	},
}
