package checks

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
)

func severity(check string, s model.Severity) func(*node) {
	return func(n *node) { n.options.Checks = map[string]model.Severity{check: s} }
}

func accepts(check, device string) func(*node) {
	return func(n *node) {
		n.options.Accept = []health.Acceptance{{Check: check, Device: device, Reason: "known", Until: bootTime.Add(day)}}
	}
}

func expects(e health.Expectations) func(*node) { return func(n *node) { n.options.Expect = e } }

func groups(list ...health.PortGroup) func(*node) { return expects(health.Expectations{RDMA: list}) }

var firstTwo, lastTwo = regexp.MustCompile("^mlx5_[01]$"), regexp.MustCompile("^mlx5_[23]$")

var policyScenarios = map[string]scenario{
	"a severity comes and goes, also while the reading fails": {
		is("gpu_row_remap_pending g1.0 critical", remapPending, severity("gpu_row_remap_pending", model.Critical)),
		is("many?released", detached(model.NVMLReleased), severity("gpu_row_remap_pending", health.Ignore)).restarted(),
		is("gpu_row_remap_pending g1.0, many?released", detached(model.NVMLReleased)),
	},
	"an ignored finding hides none":   {is("gpu_row_remap_pending g1.0", eccError, remapPending, severity(gpuECCUncorrectableCheck.Name, health.Ignore))},
	"nor does a milder one":           {is("gpu_row_remap_pending g1.0, gpu_ecc_uncorrectable g1.0 advice", eccError, remapPending, severity(gpuECCUncorrectableCheck.Name, model.Advice))},
	"nor does an accepted one":        {is("gpu_ecc_uncorrectable g1.0 advice, gpu_row_remap_pending g1.0 advice", eccError, remapPending, accepts(gpuECCUncorrectableCheck.Name, ""), severity("gpu_row_remap_pending", model.Advice))},
	"an ignored check is not unknown": {is("", func(n *node) { n.gpu(1).FailedTopics = map[model.Topic]model.Reason{model.TopicECC: model.Unreadable} }, severity(gpuECCUncorrectableCheck.Name, health.Ignore))},
	"accepted through its last day": {
		is("pcie_link_degraded g1.0 advice", narrowLink, accepts("pcie_link_degraded", "G1.0")).after(2*day - time.Minute),
		is("pcie_link_degraded g1.0", narrowLink, accepts("pcie_link_degraded", "G1.0")).after(2 * day),
	},
	"accepted by another name": {is("pcie_link_degraded g1.0 advice", narrowLink, accepts("pcie_link_degraded", "GPU 1")), is("rdma_port_down mlx5_1/1 advice", down(1), accepts(model.CheckPortDown, "mlx5_1"))},
	"accepted of another part": {is("pcie_link_degraded g1.0", narrowLink, accepts("pcie_link_degraded", "g2.0"))},

	"the driver": {
		is("", expects(health.Expectations{DriverVersion: "580.1"}), func(n *node) { n.GPU.DriverVersion = "580.1" }),
		is("unexpected_setting fix_driver", expects(health.Expectations{DriverVersion: "580.1"}), func(n *node) { n.GPU.DriverVersion = "580.10" }),
		is("unexpected_setting fix_driver, many?released", expects(health.Expectations{DriverVersion: "580.1"}), detached(model.NVMLReleased)),
	},
	"a VBIOS": {is("unexpected_setting g1.0 update_firmware, firmware_mixed g1.0", expects(health.Expectations{VBIOS: "96.1"}), func(n *node) { n.gpu(1).VBIOS = "95.0" })},
	"a power limit that is meant": {
		is("", expects(health.Expectations{PowerLimitWatts: 500}), everyGPU(func(v *model.GPUValues) { v.PowerLimitWatts, v.DefaultPowerLimitWatts = new(500.0), new(700.0) })),
		is("unexpected_setting g1.0", expects(health.Expectations{PowerLimitWatts: 500}), func(n *node) { n.values(1).PowerLimitWatts = new(700.0) }),
	},
	"ECC": {
		is("", expects(health.Expectations{ECC: new(false)}), everyGPU(func(v *model.GPUValues) { v.ECCMode = &model.Mode{} })),
		is("unexpected_setting g1.0", expects(health.Expectations{ECC: new(true)}), func(n *node) { n.values(1).ECCMode = &model.Mode{} }),
	},
	"NVLinks that no GPU ever had": {is("", expects(health.Expectations{NVLinks: 2})), is(onAll("nvlink_down g%d.0"), expects(health.Expectations{NVLinks: 3}))},
	"a NIC's firmware":             {is("unexpected_setting n2.0 update_firmware, unexpected_setting n3.0 update_firmware", groups(health.PortGroup{Devices: firstTwo, Firmware: "28.1"}, health.PortGroup{Devices: lastTwo, Firmware: "28.2"}))},
	"a pattern with a mistake in it": {
		is("unexpected_setting", groups(health.PortGroup{Devices: regexp.MustCompile("mxl5"), Rate: 1e12})),
		is("unexpected_setting", groups(health.PortGroup{Devices: regexp.MustCompile("mxl5"), Ports: nodeSize})),
		is("unexpected_setting", func(n *node) { n.RDMA.NoneIncluded = true }),
	},
	"one whose cards are gone": {
		is("rdma_port_down", unplugged("n0.0"), unplugged("n1.0"), groups(health.PortGroup{Devices: firstTwo, Ports: 2}, health.PortGroup{Devices: lastTwo, Ports: 2})),
	},
	"one group cannot stand in for another": {
		is("rdma_port_down mlx5_1/1", down(1), groups(health.PortGroup{Devices: firstTwo, Ports: 2}, health.PortGroup{Devices: lastTwo, Ports: 1})),
		is("", down(3), groups(health.PortGroup{Devices: firstTwo, Ports: 2}, health.PortGroup{Devices: lastTwo, Ports: 1})),
	},
	"a group that lacks a card": {is("rdma_port_down", groups(health.PortGroup{Devices: firstTwo, Ports: 3})), is("", groups(health.PortGroup{Devices: firstTwo, Ports: 3}), func(n *node) { n.options.ExpectRDMAPorts = 4 })},
	"a rate for each group": {
		is("", slowPort, groups(health.PortGroup{Devices: firstTwo, Rate: 1e9}, health.PortGroup{Devices: lastTwo, Rate: 50e9})),
		is("rdma_port_slow mlx5_2/1, rdma_port_slow mlx5_3/1", groups(health.PortGroup{Devices: lastTwo, Rate: 100e9})),
		is("", groups(health.PortGroup{Devices: lastTwo, Rate: 100e9}), func(n *node) { n.options.ExpectRDMARate = 50e9 }),
	},
}

func TestTheVerdictFollowsTheConfiguration(t *testing.T) {
	results := scenario{
		is("pcie_link_degraded g1.0 advice", narrowLink, accepts("pcie_link_degraded", "g1.0")),
		is("pcie_link_degraded g1.0 critical", narrowLink, severity("pcie_link_degraded", model.Critical)),
		is("", narrowLink, severity("pcie_link_degraded", health.Ignore)),
	}.run(t)
	accepted, raised, ignored := results[0], results[1], results[2]
	if accepted.Status != model.StatusOK || !strings.HasSuffix(accepted.Findings[0].Evidence, "; accepted until 2026-03-02: known") || len(accepted.History.Incidents) > 0 {
		t.Errorf("accepted: %+v", accepted)
	}
	if raised.Status != model.StatusCritical || raised.Transitions[0].Change != model.Changed || raised.History.Incidents[0].Severity != model.Critical {
		t.Errorf("raised: %+v", raised)
	}
	if ignored.Status != model.StatusOK || ignored.Transitions[0].Change != model.Ended || ignored.History.Incidents[0].Open() {
		t.Errorf("ignored: %+v", ignored)
	}
}
