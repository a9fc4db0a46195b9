package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
	"gpu_node_exporter/internal/tool/history"
)

const (
	incidentsTotal = "gpunode_incidents_total"
	historySaved   = "gpunode_history_write_successful"
	gpu3           = "GPU 3, slot 3, serial 1650000000003"
)

func listHistory(t *testing.T, arguments ...string) (listing history.Listing) {
	t.Helper()
	outcome := harness.Run(t, append([]string{"history", "--format=json"}, arguments...)...)
	if err := json.Unmarshal([]byte(outcome.Stdout), &listing); err != nil || outcome.Code != 0 {
		t.Fatalf("%v in %+v", err, outcome)
	}
	return listing
}

// awaitHistory waits until the history on disk has just these incidents, each as "CHECK DEVICE".
func awaitHistory(t *testing.T, state string, want ...string) {
	t.Helper()
	harness.Eventually(t, func() error {
		var got []string
		for _, i := range listHistory(t, state).Incidents {
			got = append(got, i.Check+" "+i.Device.String())
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("the history has %q", got)
		}
		return nil
	})
}

func mustContain(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in\n%s", want, text)
		}
	}
}

func TestAGPUThatFallsOffInThreeBootsStaysOutUntilCleared(t *testing.T) {
	t.Parallel()
	node, state := harness.NewHGX(t), "--path.state="+t.TempDir()
	node.Write("proc/sys/kernel/hostname", "rack4-node17")
	g := node.GPUs[3]
	offBus, repeated := "gpu_off_bus "+g.Address, "repeated_fault "+g.Address
	var recorded []string
	for boot := range 3 {
		node.Write("proc/10/cgroup", fmt.Sprintf("0::/system.slice/slurmstepd.scope/job_7%d/step_0", boot))
		node.SetGPU(g, "pids", "10")
		exporter := harness.Serve(t, node, state)
		notices := map[int][]string{2: {"second_incident " + g.Address}}[boot]
		exporter.Await(harness.NoFault, harness.Finds(notices...), harness.Between(1, 1e9, "gpunode_gpu_pcie_observed_seconds_total", "gpu", "3", "direction", "rx"))
		exporter.Scrape().Expect(t, harness.Has(float64(boot), incidentsTotal, "check", "gpu_off_bus", "device", g.Address), harness.Has(float64(boot), "gpunode_node_incidents_total"))
		node.Break("gpu-off-bus", 3)
		node.Remove("proc/10") // the fault kills its job
		exporter.Await(harness.Has(float64(boot+1), incidentsTotal, "check", "gpu_off_bus", "device", g.Address),
			harness.Has(1, "gpunode_finding_owner_info", "check", "gpu_off_bus", "hpc_job", fmt.Sprint(70+boot)),
			harness.Has(1, "gpunode_finding_info", "check", "gpu_off_bus", "part", gpu3), harness.Has(1, historySaved))
		if recorded = append(recorded, offBus); boot == 2 {
			recorded = append(recorded, repeated)
		}
		awaitHistory(t, state, recorded...)
		harness.Eventually(t, func() error {
			if listHistory(t, state, g.Address).Incidents[boot].LastMinute == nil {
				return fmt.Errorf("boot %d has no last minute", boot)
			}
			return nil
		})
		exporter.End(syscall.SIGKILL)
		node.Repair()
		node.Reboot()
	}
	runCheck(t, node, state).expect(t, 2, repeated)

	first := listHistory(t, state, "1650000000003").Incidents[0]
	if trace := first.LastMinute.Traffic["rx"]; len(trace.UnixMillis) < 10 || slices.Max(trace.BytesPerSecond) < 0.5e9 || *first.LastMinute.Readings[0].Values.PowerWatts != 612.5 {
		t.Errorf("the last minute is %+v", first.LastMinute)
	}
	mustContain(t, harness.Run(t, "history", state, "GPU", "3").Stdout, gpu3, "NVIDIA H100 80GB HBM3", "692-2330-0200-000", "CH00000", "rack4-node17", "VBIOS 96.00.99.00.01",
		"ecc_corrected 3", "4 incidents", "NVRM: Xid (PCI:0000:5d:00): 79", "612 W", "PCIe rx", " 72\n")

	snapshot := filepath.Join(t.TempDir(), "node.json.gz")
	harness.Run(t, harness.Flags(node, "snapshot", state, "--redact", "-o", snapshot)...)
	if outcome := harness.Run(t, "check", "--from", snapshot); outcome.Code != 2 || !strings.Contains(outcome.Stdout, repeated) {
		t.Errorf("from a snapshot: %+v", outcome)
	}
	redacted := harness.Run(t, "history", "--from", snapshot, "--format=json", g.Address).Stdout
	if mustContain(t, redacted, "end_unix_ms"); strings.Contains(redacted, "1650000000003") || strings.Contains(redacted, "CH00000") || strings.Contains(redacted, `"72"`) {
		t.Errorf("it is not redacted: %.3000s", redacted)
	}

	node.SetGPU(g, "uuid", "GPU-99999999-0000-4000-8000-000000000003", "serial", "999")
	runCheck(t, node, state).expect(t, 0)
	node.SetGPU(node.GPUs[5], "uuid", g.UUID, "serial", "1650000000003")
	runCheck(t, node, state).expect(t, 2, "repeated_fault "+node.GPUs[5].Address)
	node.Repair()

	mustContain(t, harness.Run(t, harness.Flags(node, "clear", state, "slot", "3")...).Stdout, "This fault is still active: repeated_fault")
	if outcome := harness.Run(t, harness.Flags(node, "clear", "--repaired", state, "slot", "3")...); outcome != (harness.Outcome{Stdout: "Cleared " + gpu3 + ".\n"}) {
		t.Errorf("clear: %+v", outcome)
	}
	runCheck(t, node, state).expect(t, 0)
	mustContain(t, harness.Run(t, "history", state).Stdout, "(cleared ")
	exporter := harness.Serve(t, node, state)
	exporter.Await(harness.Healthy, harness.Has(3, incidentsTotal, "check", "gpu_off_bus", "device", g.Address))
	exporter.Stop()
	if left := harness.Must(filepath.Glob(strings.TrimPrefix(state, "--path.state=") + "/request-*"))(t); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
	runCheck(t, node, state).expect(t, 0)
}

func TestFaultsThatHealAreRecordedWithNoScrapeAndOnlyOnce(t *testing.T) {
	t.Parallel()
	node, state := harness.NewHGX(t), "--path.state="+t.TempDir()
	exporter := harness.Serve(t, node, state)
	node.Log(simnode.XidLine(node.GPUs[0].Address, 31, "an application's"), simnode.XidLine(node.GPUs[1].Address, 94, "name=\x1b[2Jevil, Contained"))
	node.Add(node.NICs[2].Port()+"/counters/link_downed", 2)
	want := []string{"xid " + node.GPUs[1].Address, "rdma_link_lost " + node.NICs[2].Name + "/1"}
	awaitHistory(t, state, want...)
	exporter.End(syscall.SIGKILL)

	harness.Check(t, os.Remove(strings.TrimPrefix(state, "--path.state=")+"/state.json"))
	exporter = harness.Serve(t, node, state)
	exporter.Await(harness.Healthy, harness.Has(2, "gpunode_node_incidents_total"), harness.Has(1, incidentsTotal, "check", "xid", "device", node.GPUs[1].Address))
	exporter.Stop()
	awaitHistory(t, state, want...)
	mustContain(t, harness.Run(t, "history", state, node.GPUs[1].UUID).Stdout, `name=\x1b[2Jevil`)
	for since, count := range map[string]int{"1h": 2, "2020-01-01": 2, "2999-01-01T00:00:00Z": 0} {
		if got := listHistory(t, state, "--since", since).Incidents; len(got) != count {
			t.Errorf("since %s: %+v", since, got)
		}
	}
}

func TestALostPartKeepsItsNameAfterAReboot(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	state, _ := learn(t, node)
	gpu, port := node.Break("gpu-unplugged", 3), node.Break("nic-unplugged", 1)
	bridge := node.PCIPath(node.GPUs[5].Address)[1]
	node.TrainLink(bridge, 5, 8)
	node.Reboot()
	harness.Serve(t, node, state).Await(harness.Counts(17, "gpunode_part_info"),
		harness.Has(1, "gpunode_part_info", "pci_address", gpu, "kind", "gpu", "serial", "1650000000003", "UUID", node.GPUs[3].UUID, "slot", "3"),
		harness.Has(1, "gpunode_finding_info", "device", gpu, "part", "former "+gpu3),
		harness.Has(1, "gpunode_finding_info", "device", port, "part", "NIC mlx5_3, slot 32, serial MT2400X00001"),
		harness.Has(1, "gpunode_finding_info", "device", bridge, "part", "bridge to GPU 4, slot 8, serial 1650000000005"))
}

func TestClearAndForgetTakeEveryNameAndRefuseOthers(t *testing.T) {
	t.Parallel()
	node, dir := harness.NewHGX(t), t.TempDir()
	state := "--path.state=" + dir
	exporter := harness.Serve(t, node, state)
	run := func(arguments ...string) harness.Outcome {
		return harness.Run(t, append(harness.Flags(node, state), arguments...)...)
	}
	for _, name := range []string{"0000:5d:00.0", "00000000:5D:00.0", "5d:00", "GPU 3", node.GPUs[3].UUID, "1650000000003", gpu3} {
		exporter.Await(harness.Finds("xid " + node.Break("xid-gsp-timeout", 3)))
		if outcome := run("clear", "--repaired", name); outcome != (harness.Outcome{Stdout: "Cleared " + gpu3 + ".\n"}) {
			t.Errorf("%s: %+v", name, outcome)
		}
		exporter.Scrape().Expect(t, harness.Healthy)
	}
	gone := []string{"gpu_missing " + node.Break("gpu-unplugged", 7), "rdma_port_down " + node.Break("nic-unplugged", 1)}
	exporter.Await(harness.Finds(gone...))
	for _, arguments := range [][]string{{"clear", "0000:ff:00.0"}, {"clear", "all"}, {"forget", "mlx5_3/2"}, {"forget", "mlx5_3/1", "GPU", "9"}, {"forget", ""}, {"history", "slot"}} {
		if outcome := run(arguments...); outcome.Code != 2 || !strings.Contains(outcome.Stderr, "no part of this node is named") {
			t.Errorf("%q: %+v", arguments, outcome)
		}
	}
	mustContain(t, run("clear", "mlx5_3/1").Stdout, "This fault is still active: rdma_port_down")
	exporter.Scrape().Expect(t, harness.Finds(gone...))
	exporter.Stop()

	if outcome := run("forget", "mlx5_3/1", "GPU", "7"); outcome.Code != 0 || strings.Contains(outcome.Stdout, "still") {
		t.Errorf("%+v", outcome)
	}
	runCheck(t, node, state).expect(t, 0)
	harness.Serve(t, node, state).Await(harness.Healthy, harness.Counts(15, "gpunode_part_info"))
}

func TestASecondExporterWritesNoHistoryUntilTheFirstHasGone(t *testing.T) {
	t.Parallel()
	node, state := harness.NewHGX(t), "--path.state="+t.TempDir()
	first := harness.Serve(t, node, state)
	second := harness.Serve(t, node, state)
	awaitOutput(t, second, "has locked the state directory")
	lost := "gpu_off_bus " + node.Break("gpu-off-bus", 3)
	second.Await(harness.Finds(lost), harness.Has(0, historySaved))
	first.Await(harness.Finds(lost), harness.Has(1, historySaved))
	first.Stop()
	second.Await(harness.Has(1, historySaved))
	down := "rdma_port_down " + node.Break("port-down", 1)
	second.Await(harness.Finds(lost, down))
	awaitHistory(t, state, lost, down)
}

func TestAHistoryThatCannotBeUsedIsKeptAndCostsOnlyItself(t *testing.T) {
	t.Parallel()
	for content, cause := range map[string]string{`{"version":1,"inci`: "damaged", `{"version":2}`: "newer release", `{"version":1,"incidents":[{}]}`: "lacks a valid id"} {
		node, dir := harness.NewNode(t, simnode.Spec{Kind: "rtx3090"}), t.TempDir()
		harness.Check(t, os.WriteFile(dir+"/history.json", []byte(content), 0o644))
		exporter := harness.Serve(t, node, "--path.state="+dir)
		exporter.Await(harness.Finds("xid "+node.Break("xid-gsp-timeout", 0)), harness.Has(0, historySaved), harness.Has(1, "gpunode_check_unknown", "check", "repeated_fault"))
		exporter.Stop()
		outcome := harness.Run(t, "history", "--path.state="+dir)
		mustContain(t, outcome.Stderr, cause)
		mustContain(t, readFile(t, dir+"/state.json"), node.GPUs[0].UUID)
		if outcome.Code != 1 || readFile(t, dir+"/history.json") != content {
			t.Errorf("%s was overwritten, or listed: %+v", content, outcome)
		}
	}
}

func TestTheHistoryIsKeptOnAFullDisk(t *testing.T) {
	t.Parallel()
	if err := exec.Command("unshare", "--map-root-user", "--mount", "mount", "-t", "tmpfs", "none", t.TempDir()).Run(); err != nil {
		t.Skip("this machine lets us mount no small file system:", err)
	}
	node, dir, address := harness.NewHGX(t), t.TempDir(), harness.FreeAddress(t)
	arguments := append([]string{"--map-root-user", "--mount", "sh", "-c", `mount -t tmpfs -o size=1m none "$0" && exec "$@"`, dir, harness.Binary(t)},
		harness.Flags(node, "--path.state="+dir, "--web.listen-address="+address)...)
	process := harness.Spawn(t, exec.Command("unshare", arguments...))
	inside := fmt.Sprintf("/proc/%d/root%s", process.Cmd.Process.Pid, dir)
	awaitSaved(t, inside, node.GPUs[7].UUID)
	var recorded []string
	for i := range 3 {
		if os.WriteFile(fmt.Sprint(inside, "/filler", i), make([]byte, 1<<20), 0o644) == nil {
			t.Fatal("the disk has room")
		}
		recorded = append(recorded, "xid "+node.Break("xid-gsp-timeout", i))
		harness.Eventually(t, func() error {
			return harness.Must(harness.TryScrape("http://" + address + "/metrics"))(t).Meets(harness.Finds(recorded...))
		})
		awaitHistory(t, "--path.state="+inside, recorded...)
	}
	harness.Check(t, os.Remove(inside+"/filler0"))
	harness.Eventually(t, func() error {
		if listHistory(t, "--path.state="+inside, "GPU 2").Incidents[0].LastMinute == nil {
			return fmt.Errorf("the last minute was not saved once there was room")
		}
		return nil
	})
}
