package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"gpu_node_exporter/internal/health/checks"
	"gpu_node_exporter/internal/model"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
	"gpu_node_exporter/internal/verdict"
)

// checked is what check said.
type judged struct {
	verdict.Verdict
	harness.Outcome
}

func runCheck(t *testing.T, node *simnode.Node, flags ...string) judged {
	t.Helper()
	j := judged{Outcome: harness.Run(t, append([]string{"check", "--format=json"}, harness.Flags(node, flags...)...)...)}
	if err := json.Unmarshal([]byte(j.Stdout), &j.Verdict); err != nil {
		t.Fatalf("%v in %+v", err, j.Outcome)
	}
	return j
}

// expect wants an exit code and exactly these findings, each as "CHECK DEVICE".
func (j judged) expect(t *testing.T, code int, findings ...string) {
	t.Helper()
	var got []string
	for _, f := range j.Findings {
		got = append(got, strings.TrimSpace(f.Check+" "+f.Device.String()))
		if f.Evidence == "" || f.Action.Sentence() == "" {
			t.Errorf("no evidence or no action in %+v", f)
		}
	}
	if slices.Sort(got); j.Code != code || !slices.Equal(got, slices.Sorted(slices.Values(findings))) {
		t.Errorf("check: want exit code %d and %q, got %d and %s%s", code, findings, j.Code, j.Stdout, j.Stderr)
	}
}

func (j judged) unchecked() (all []model.Unknown) {
	for _, u := range j.Unknown {
		all = append(all, u.Unknown)
	}
	return all
}

func exitCodeFor(check string) int {
	for _, definition := range checks.All {
		if definition.Name == check {
			return map[model.Severity]int{model.Critical: 2, model.Warning: 1}[definition.Severity]
		}
	}
	return 0
}

func TestEachFaultGivesExactlyItsFindingUntilRepaired(t *testing.T) {
	t.Parallel()
	for _, fault := range simnode.Faults {
		t.Run(fault.Name, func(t *testing.T) {
			t.Parallel()
			node := harness.NewHGX(t)
			dir := t.TempDir()
			state := "--path.state=" + dir
			exporter := harness.Serve(t, node, state)
			exporter.Scrape().Expect(t, harness.Healthy)
			if fault.AtStart() {
				exporter.Stop()
			}
			var want []string
			if device := fault.Apply(node, 3); fault.Check != "" {
				want = []string{strings.TrimSpace(fault.Check + " " + device)}
			}
			if fault.AtStart() {
				exporter = harness.Serve(t, node, state)
			}
			exporter.Await(harness.Finds(want...))
			// A scrape does not wait for the disk, and check relies on what has been saved.
			awaitSaved(t, dir, fault.Check)
			verdict := runCheck(t, node, state, "--timeout=5s")
			verdict.expect(t, exitCodeFor(fault.Check), want...)
			expectPinned(t, node, fault.Name, verdict)
			saved := takeSnapshot(t, node, "snapshot.json", state, "--timeout=5s", "--redact")
			runCheck(t, node, "--from="+saved).expect(t, exitCodeFor(fault.Check), want...)
			exporter.Scrape().Expect(t, harness.Finds(want...))

			node.Repair()
			if fault.NeedsReboot() {
				exporter.Stop()
				node.Reboot()
				exporter = harness.Serve(t, node, state)
			}
			if fault.AtStart() { // and as it took a new driver to see it, so it does to see it gone
				node.Write("release", "")
				exporter.Await(harness.Has(1, "gpunode_nvml_state", "state", "released"))
				node.Remove("release")
			}
			exporter.Await(harness.Healthy, harness.Counts(8, "gpunode_gpu_temperature_celsius"))
		})
	}
}

func TestAFindingHoldsUntilAReadingDisprovesIt(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	g, nic := node.GPUs[2], node.NICs[4]
	exporter := harness.Serve(t, node)
	node.SetGPU(g, "ecc_volatile.1", "1")
	node.SetPortDown(nic)
	held := harness.Finds("gpu_ecc_uncorrectable "+g.Address, "rdma_port_down "+nic.Name+"/1")
	exporter.Await(held)

	node.SetGPU(g, "ecc_volatile.1", "!999")
	node.Refuse(nic.Port() + "/state")
	exporter.Scrape().Expect(t, held, harness.Lacks("gpunode_gpu_ecc_volatile_errors_total", "pci_address", g.Address, "type", "uncorrected"))
	node.Set("fault", simnode.Crash)
	exporter.Await(held, harness.Lacks("gpunode_gpu_power_watts"))
	node.Repair()
	exporter.Await(harness.Healthy)
}

func TestASlowGPULinkCountsOnlyUnderLoadAndThenHolds(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	g := node.GPUs[1]
	degraded := harness.Finds("pcie_link_degraded " + g.Address)
	node.Break("gpu-idle", 1)
	exporter := harness.Serve(t, node)
	exporter.Scrape().Expect(t, harness.Healthy)
	node.SetGPU(g, "utilization", "95", "pstate", "8")
	exporter.Scrape().Expect(t, harness.Healthy)
	node.SetGPU(g, "pstate", "0")
	exporter.Scrape().Expect(t, degraded)
	node.SetGPU(g, "utilization", "0")
	exporter.Scrape().Expect(t, degraded)
	node.TrainLink(g.Address, 5, 16)
	exporter.Scrape().Expect(t, harness.Healthy)
}

func TestAnXidHoldsUntilARecovery(t *testing.T) {
	t.Parallel()
	for name, recovery := range map[string]func(*simnode.Node, *harness.Exporter){
		"driver reload": func(n *simnode.Node, _ *harness.Exporter) {
			n.Log("NVRM: loading NVIDIA UNIX x86_64 Kernel Module  580.82.07")
		},
		"Xid 154": func(n *simnode.Node, _ *harness.Exporter) {
			n.Log(simnode.XidLine(n.GPUs[0].Address, 154, "GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)"))
		},
		"NVML's recovery action": func(n *simnode.Node, e *harness.Exporter) {
			n.SetGPU(n.GPUs[0], "field.230", "1")
			e.Await(harness.Has(1, "gpunode_gpu_recovery_action_info", "action", "gpu_reset"))
			n.SetGPU(n.GPUs[0], "field.230", "0")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node := harness.NewHGX(t)
			address := node.Break("xid-gsp-timeout", 0)
			exporter := harness.Serve(t, node)
			exporter.Scrape().Expect(t, harness.Has(1, "gpunode_gpu_up", "pci_address", address),
				harness.Has(1, "gpunode_finding", "check", "xid", "device", address, "pci_address", address, "severity", "critical", "action", "reset_gpu"))
			recovery(node, exporter)
			exporter.Await(harness.Healthy, harness.Has(1, "gpunode_gpu_xid_errors_total", "xid", "119"))
		})
	}
}

func TestOneFaultIsOneFinding(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	g, nic := node.GPUs[5], node.NICs[6]
	state, _ := learn(t, node)
	exporter := harness.Serve(t, node, state)
	node.SetAER(node.PCIPath(g.Address)[2], "fatal", 1)
	node.Break("xid-double-bit", 5)
	node.Break("gpu-off-bus", 5)
	node.Remove(simnode.Device(g.Address))
	node.Break("nic-bad-cable", 6)
	node.Break("port-down", 6)
	exporter.Await(harness.Finds("gpu_off_bus "+g.Address, "rdma_port_down "+nic.Name+"/1"), harness.Lacks("gpunode_check_unknown"))
	runCheck(t, node, state, "--expect.gpus=8").expect(t, 2, "gpu_off_bus "+g.Address, "rdma_port_down "+nic.Name+"/1")
}

func TestACSIsNoFaultWhereItIsNeededOrHarmless(t *testing.T) {
	t.Parallel()
	for name, setUp := range map[string]func(*simnode.Node){
		"in a virtual machine": func(n *simnode.Node) { n.Write("proc/cpuinfo", "flags\t: fpu hypervisor") },
		"above a GPU on vfio":  func(n *simnode.Node) { n.Break("gpu-on-vfio", 3) },
		"with redirects off":   func(n *simnode.Node) { n.SetControl(n.PCIPath(n.NICs[3].Address)[2], 0x11) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node := harness.NewHGX(t)
			node.SetControl(node.PCIPath(node.GPUs[0].Address)[0], 0x1d) // a root port is not on the way
			node.Break("acs-on", 3)
			setUp(node)
			runCheck(t, node).expect(t, 0)
		})
	}
}

func TestALackOfPrivilegePassesOnlyIfItHidesNothingCritical(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	port := node.Break("acs-on", 0)
	node.Write(simnode.Device(port)+"/config", strings.Repeat("\x00", 63)) // the 64 bytes that anyone gets
	j := runCheck(t, node)
	if j.expect(t, 0); !slices.Contains(j.unchecked(), model.Unknown{Check: "acs_redirect", Reason: model.NoPrivilege, Minor: true}) {
		t.Error(j.Stdout)
	}
	node.Set("init", "!4")
	j = runCheck(t, node)
	if j.expect(t, 3); !slices.Contains(j.unchecked(), model.Unknown{Check: "gpu_unresponsive", Reason: model.NoPrivilege}) {
		t.Error(j.Stdout)
	}
}

func TestACallThatIsRefusedForPrivilegeIsUnknown(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	node.SetGPU(node.GPUs[2], "remapped_corrected", "!4")
	j := runCheck(t, node)
	j.expect(t, 3)
	var want []model.Unknown
	for _, check := range []string{"gpu_row_remap_failed", "gpu_memory_failing", "gpu_row_remap_pending"} {
		want = append(want, model.Unknown{Check: check, Reason: model.NoPrivilege, Minor: check == "gpu_row_remap_pending"})
	}
	if !slices.Equal(j.unchecked(), want) {
		t.Error(j.Stdout)
	}
}

func TestExpectationsOverrideWhatWasLearned(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	runCheck(t, node, "--expect.gpus=8", "--expect.rdma-ports=8", "--expect.rdma-rate=400").expect(t, 0)
	runCheck(t, node, "--expect.gpus=9").expect(t, 2, "gpu_missing")
	runCheck(t, node, "--expect.rdma-ports=9").expect(t, 2, "rdma_port_down")
	var slow []string
	for _, nic := range node.NICs[:8] {
		slow = append(slow, fmt.Sprintf("rdma_port_slow %s/1", nic.Name))
	}
	runCheck(t, node, "--expect.rdma-rate=800").expect(t, 1, slow...)

	down := "rdma_port_down " + node.NICs[1].Name + "/1"
	node.SetPortDown(node.NICs[1])
	runCheck(t, node).expect(t, 1, down)
	runCheck(t, node, "--expect.rdma-ports=8").expect(t, 2, down)
	node.Add(node.NICs[1].Port()+"/counters/link_downed", 1)
	runCheck(t, node).expect(t, 1, down)
	runCheck(t, node, "--expect.rdma-ports=7").expect(t, 0)
}

func TestALinkThatRetrainsToWhatItsPortNowOffersIsHealthy(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	address := node.GPUs[0].Address
	exporter := harness.Serve(t, node)
	node.Write(simnode.Device(node.PCIPath(address)[2])+"/max_link_speed", "16.0 GT/s PCIe")
	node.TrainLink(address, 4, 16)
	exporter.Await(harness.Healthy, harness.Has(16e9, "gpunode_pcie_link_max_speed_transfers_per_second", "pci_address", address, "end", "upper"))
}
