package e2e

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
	"gpu_node_exporter/internal/tool/logs"
)

func TestCheckTheAlertsAndTheRunbookGiveTheSameFirstStep(t *testing.T) {
	t.Parallel()
	runbook := readFile(t, filepath.Join(simnode.Repository(), "docs/runbook.md"))
	for fault, step := range map[string]string{
		"gpu-off-bus": "Drain the node and power it off and on", "gpu-init-failed": "Power the node off and on",
		"pcie-narrow": "Drain the node and power it off and on", "gpu-unplugged": "Drain the node and power it off and on",
		"gpu-no-bar": "Turn on Above 4G Decoding", "acs-on": "Turn ACS off", "persistence-off": "Enable and start `nvidia-persistenced`",
		"verbs-unloaded": "Run `modprobe ib_uverbs`", "library-mismatch": "Reboot, or unload and load the NVIDIA modules",
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			node := harness.NewHGX(t)
			node.Break(fault, 3)
			findings := runCheck(t, node, "--expect.gpus=8").Findings
			if len(findings) != 1 || !strings.HasPrefix(findings[0].Advice, step) {
				t.Fatalf("want %q, got %+v", step, findings)
			}
			f := findings[0]
			if f.Severity != model.Advice { // which raises no alert
				harness.Serve(t, node, "--expect.gpus=8").Await(harness.Has(1, "gpunode_finding_advice_info", "check", f.Check, "advice", f.Advice))
			}
			if f.PCIAddress != "" {
				f.Advice = strings.ReplaceAll(f.Advice, f.PCIAddress, health.AddressPlaceholder)
			}
			_, entry, _ := strings.Cut(runbook, "\n## "+f.Check+"\n")
			if entry, _, _ = strings.Cut(entry, "\n## "); !strings.Contains(entry, "(`"+string(f.Action)+"`): "+f.Advice) {
				t.Errorf("check says %q, and the runbook %s", f.Advice, entry)
			}
		})
	}
}

func TestLogsGivesTheRunbooksFirstStep(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t, simnode.Spec{Kind: "empty"})
	const gpu = "0000:5d:00.0"
	for line, step := range map[string]string{
		simnode.XidLine(gpu, 79, "GPU has fallen off the bus."):                                            "power it off and on",
		"NVRM: API mismatch: the client has the version 580.1, but":                                        "unload and load the NVIDIA modules",
		"NVRM: BAR1 is 0M @ 0x0 (PCI:" + gpu + ")":                                                         "Above 4G Decoding",
		"nvidia " + gpu + ": Direct firmware load for nvidia/580.82.07/gsp_ga10x.bin failed with error -2": "Install the firmware",
	} {
		node.Write("log", "[1.0] "+line)
		var summary logs.Summary
		harness.Check(t, json.Unmarshal([]byte(harness.Run(t, "logs", "--format=json", node.Path("log")).Stdout), &summary))
		if len(summary.Faults) == 0 || !strings.Contains(summary.Faults[0].Advice, step) {
			t.Errorf("%s: want %q, got %+v", line, step, summary.Faults)
		}
	}
	node.Write("log", simnode.XidLine(gpu, 79, "GPU has fallen off the bus.")+"\n"+
		simnode.XidLine(gpu, 154, "GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)"))
	if got := harness.Run(t, "logs", node.Path("log")).Stdout; strings.Count(got, " do: ") != strings.Count(got, " power_cycle: ") || !strings.Contains(got, "power_cycle") {
		t.Errorf("want only a power cycle, got\n%s", got)
	}
}
