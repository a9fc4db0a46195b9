package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

func TestSIGHUPReloadsTheConfigurationAndABadOneChangesNothing(t *testing.T) {
	t.Parallel()
	const reloaded = "gpunode_config_last_reload_successful"
	node := harness.NewHGX(t)
	flag, address := "--config.file="+node.Path("config.yml"), node.Break("pcie-narrow", 3)
	node.Write("config.yml", "")
	exporter := harness.Serve(t, node, flag)
	reload := func(content string, conditions ...harness.Condition) {
		t.Helper()
		node.Write("config.yml", content)
		harness.Check(t, exporter.Cmd.Process.Signal(syscall.SIGHUP))
		exporter.Await(conditions...)
	}
	as := func(severity string) harness.Condition {
		return harness.Has(1, "gpunode_finding", "device", address, "severity", severity)
	}
	start := exporter.Await(as("warning"), harness.Has(1, reloaded)).Value("gpunode_finding_start_timestamp_seconds")

	reload("checks: {pcie_link_degraded: critical}", as("critical"), harness.Has(start, "gpunode_finding_start_timestamp_seconds"))
	runCheck(t, node, flag).expect(t, 2, "pcie_link_degraded "+address)

	reload("checks:\n  pcie_link_degrade: ignore", harness.Has(0, reloaded), as("critical"))
	awaitOutput(t, exporter, "line 2")
	for command, code := range map[string]int{"check": 3, "serve": 2, "--config.check": 2} {
		if outcome := harness.Run(t, harness.Flags(node, command, flag)...); outcome.Code != code || !strings.Contains(outcome.Stderr, `config.yml: line 2: "pcie_link_degrade" is not a check`) {
			t.Errorf("%s: %+v", command, outcome)
		}
	}

	reload("accept: [{check: pcie_link_degraded, device: '1650000000003', reason: wired x8, until: 2999-01-01}]", harness.Has(1, reloaded), as("advice"))
	j := runCheck(t, node, flag)
	j.expect(t, 0, "pcie_link_degraded "+address)
	mustContain(t, j.Stdout, "accepted until 2999-01-01: wired x8")
	reload("accept: [{check: pcie_link_degraded, until: 2020-01-01}]", as("warning"))
	reload("checks: {pcie_link_degraded: ignore}", harness.Healthy)
}

func TestFlagsWinOverTheConfigurationAndASnapshotKeepsIt(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	node.Write("config.yml", "expect:\n  gpus: 9\n  driver_version: 575.57.08\n  rdma: [{devices: mlx5_bond_0, ports: 1, gbps: 200}]")
	flag, snapshot := "--config.file="+node.Path("config.yml"), node.Path("node.json")
	runCheck(t, node, flag).expect(t, 2, "gpu_missing", "unexpected_setting", "rdma_port_slow mlx5_bond_0/1")
	runCheck(t, node, flag, "--expect.gpus=8", "--expect.rdma-rate=400").expect(t, 1, "unexpected_setting")
	harness.Run(t, harness.Flags(node, "snapshot", flag, "-o", snapshot)...)
	runCheck(t, node, "--from="+snapshot).expect(t, 2, "gpu_missing", "unexpected_setting", "rdma_port_slow mlx5_bond_0/1")
	runCheck(t, node, "--from="+snapshot, "--config.file="+os.DevNull).expect(t, 0)
	if outcome := harness.Run(t, harness.Flags(node, "check", "--config.file=/no/such.yml")...); outcome.Code != 3 || !strings.Contains(outcome.Stderr, "no such file") {
		t.Errorf("%+v", outcome)
	}
}

func TestTheExamplesFitTheirNodes(t *testing.T) {
	t.Parallel()
	example := func(name string) string {
		return "--config.file=" + filepath.Join(simnode.Repository(), "deploy/config", name)
	}
	node := harness.NewHGX(t)
	runCheck(t, node, example("training-cluster.yml")).expect(t, 0)
	for fault, check := range map[string]string{"nvlink-down": "nvlink_down", "pcie-narrow": "pcie_link_degraded"} {
		device := node.Break(fault, 2)
		runCheck(t, node, example("training-cluster.yml")).expect(t, 2, check+" "+device)
		node.Repair()
	}
	workstation := harness.NewNode(t, simnode.Spec{Kind: "rtx3090"})
	workstation.Break("persistence-off", 0)
	runCheck(t, workstation, example("workstation.yml")).expect(t, 0)
}
