package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
	"gpu_node_exporter/internal/tool/fleet"
)

// withScripts writes each as a shell script, and returns the flag for a configuration that runs them often.
func withScripts(t *testing.T, node *simnode.Node, timeout string, scripts map[string]string) string {
	config := "scripts:\n"
	for name, body := range scripts {
		node.Write(name, body)
		harness.Check(t, os.Chmod(node.Path(name), 0o644))
		config += fmt.Sprintf("  - {name: %s, command: [/bin/sh, %q], interval: 200ms, timeout: %s}\n", name, node.Path(name), timeout)
	}
	node.Write("config.yml", config)
	return "--config.file=" + node.Path("config.yml")
}

func TestASitesScriptIsAFindingWhoseOutputStaysText(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	node.Write("code", "0")
	config := withScripts(t, node, "30s", map[string]string{
		"secret-check": `printf 'disk \033[2J<b>is\377 slow|time=5s\n'; head -c 3000000 /dev/zero; exit $(cat ` + node.Path("code") + ")",
		"privileges":   `grep -q 'CapEff:.0*$' /proc/self/status && grep -q 'CapAmb:.0*$' /proc/self/status && [ -z "$SECRET" ] || exit 2`,
	})
	state := "--path.state=" + t.TempDir()
	exporter := harness.StartWith(t, []string{"SECRET=1"}, node, config, state)
	exporter.Await(harness.Healthy, harness.Counts(2, "gpunode_poll_age_seconds", "source", "script"))
	node.Write("code", "2")
	exporter.Await(harness.Finds("site_script secret-check"), harness.Has(1, "gpunode_incidents_total", "check", "site_script"))
	awaitSaved(t, strings.TrimPrefix(state, "--path.state="), "site_script")
	verdict := runCheck(t, node, config, state)
	if verdict.expect(t, 2, "site_script secret-check"); len(verdict.Findings) > 0 && verdict.Findings[0].Evidence != `disk \x1b[2J<b>is\xff slow` {
		t.Errorf("got %q", verdict.Findings[0].Evidence)
	}
	if _, page, _ := harness.Get(exporter.URL("/"), nil); !strings.Contains(page, "Script secret-check") || strings.Contains(page, "<b>is") {
		t.Errorf("the page is %s", page)
	}
	saved := takeSnapshot(t, node, "redacted.json", config, state, "--redact")
	if j := runCheck(t, node, "--from="+saved); j.Code != 2 || len(j.Findings) != 1 || strings.Contains(readFile(t, saved), "secret") {
		t.Errorf("got %+v from %s", j, readFile(t, saved))
	}

	node.Write("code", "0")
	exporter.Await(harness.Healthy)
	harness.Check(t, os.Chmod(node.Path("secret-check"), 0o666))
	exporter.Await(harness.Has(1, "gpunode_check_unknown", "check", "site_script", "reason", "script_failed"))
	node.Write("config.yml", "")
	harness.Check(t, syscall.Kill(exporter.Cmd.Process.Pid, syscall.SIGHUP))
	exporter.Await(harness.Healthy, harness.Lacks("gpunode_poll_age_seconds"))
}

func TestAScriptThatHangsIsUnknownAndLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	node.Write("held", "")
	config := withScripts(t, node, "1s", map[string]string{"hangs": "trap '' TERM; sleep 600 <" + node.Path("held") + " & wait"})
	exporter := harness.Serve(t, node, config)
	exporter.Await(harness.Finds(), harness.Has(1, "gpunode_check_unknown", "check", "site_script"))
	runCheck(t, node, config).expect(t, 3)
	exporter.Stop()
	harness.Eventually(t, func() error {
		if pids := simnode.Holders(node.Path("held")); len(pids) > 0 {
			return fmt.Errorf("%v are still running", pids)
		}
		return nil
	})
}

func TestMountsAreMeasuredAndRedacted(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	node.Write("root/secret-a/file", "")
	node.Write("root/secret-b/file", "")
	node.Write("proc/1/mountinfo", "1 0 8:1 / /secret-a rw - xfs /dev/md0 rw\n2 0 0:9 / /secret-b rw - nfs4 a:/b rw")
	node.Write("config.yml", "expect: {mounts: [{path: /secret-a/, min_free_ratio: 0.9999999}, {path: /secret-b}, {path: /secret-c}]}")
	flags := []string{"--config.file=" + node.Path("config.yml"), "--path.rootfs=" + node.Path("root")}
	runCheck(t, node, flags...).expect(t, 2, "mount_unavailable /secret-a", "mount_unavailable /secret-c")
	saved := takeSnapshot(t, node, "redacted.json", append(flags, "--redact")...)
	if j := runCheck(t, node, "--from="+saved); j.Code != 2 || len(j.Findings) != 2 || strings.Contains(readFile(t, saved), "secret") {
		t.Errorf("got %+v", j)
	}
}

func TestAPanicAndALostDIMMShowAfterTheReboot(t *testing.T) {
	t.Parallel()
	n := newJobNode(t)
	n.run("3", "7")
	harness.Eventually(t, func() error {
		if saved, _ := os.ReadFile(n.Path("state/history.json")); !strings.Contains(string(saved), `"7"`) {
			return fmt.Errorf("the history is %s", saved)
		}
		_, err := os.Stat(n.Path("state/jobs.jsonl"))
		return err
	})
	n.exporter.End(syscall.SIGKILL)
	n.serve(t) // which is no reboot
	n.exporter.Scrape().Expect(t, harness.Healthy)
	n.exporter.End(syscall.SIGKILL)

	n.Remove("jobs/3")
	n.Reboot()
	n.Write("proc/stat", fmt.Sprint("btime ", time.Now().Unix()+1))
	n.Write("sys/fs/pstore/dmesg-erst-1", "Panic#1 Part1")
	n.SetMemory(1, 960)
	n.serve(t)
	n.exporter.Await(harness.Finds("host_memory_missing", "unclean_reboot"), harness.Has(1, "gpunode_finding_owner_info", "check", "unclean_reboot", "hpc_job", "7"))
	explainJob(t, "7", "--nodes="+n.exporter.Address).expect(t, 2, "hardware", n.exporter.Address, "")
	harness.Run(t, harness.Flags(n.Node, "forget", "node", "--path.state="+n.Path("state"))...)
	n.exporter.Await(harness.Finds())
	n.exporter.Stop()
	if got := harness.Run(t, "history", "--path.state="+n.Path("state")).Stdout; strings.Count(got, "a record of a panic") != 2 {
		t.Errorf("want one incident and one reboot, got %s", got)
	}
}

func TestIMEXIsAskedOnlyWhereTheSiteExpectsIt(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t, simnode.Spec{Kind: simnode.NVL72})
	node.Write("answer", "echo Failed to connect >&2; exit 1")
	harness.Check(t, os.WriteFile(node.Path("stand-in"), []byte("#!/bin/sh\n[ \"$*\" = -q ] && . "+node.Path("answer")), 0o644))
	harness.Check(t, exec.Command("install", "-D", node.Path("stand-in"), node.Path("bin/nvidia-imex-ctl")).Run())
	run := func(config string) string {
		node.Write("config.yml", config)
		command := exec.Command(harness.Binary(t), harness.Flags(node, "check", "--config.file="+node.Path("config.yml"))...)
		command.Env = []string{"PATH=" + node.Path("bin")}
		headline, _, _ := strings.Cut(harness.RunCommand(t, command).Stdout, " (")
		return headline
	}
	without, down := run(""), run("expect: {imex: true}")
	node.Write("answer", "echo READY")
	if ready := run("expect: {imex: true}"); !strings.HasPrefix(without, "OK") || down != "CRITICAL: imex_down" || !strings.HasPrefix(ready, "OK") {
		t.Errorf("got %q, %q and %q", without, down, ready)
	}
}

func TestFleetCountsEachRacksWholeTrays(t *testing.T) {
	t.Parallel()
	var addresses []string
	for i, serial := range []int{0, 1, 2, simnode.TraysInRack} {
		node := harness.NewNode(t, simnode.Spec{Kind: simnode.NVL72, Serial: serial})
		if i == 1 { // it has never joined, and so knows only its chassis
			node.Set("0.fabric_state", "1", "1.fabric_state", "1", "2.fabric_state", "1", "3.fabric_state", "1")
		}
		addresses = append(addresses, harness.Serve(t, node).Address)
	}
	racks := runFleet[fleet.Status](t, 2, "status", "--nodes="+strings.Join(addresses, ",")).Racks
	if len(racks) != 2 || racks[0].WholeTrays != 1 || racks[1].WholeTrays != 2 || len(racks[1].Targets) != 3 {
		t.Errorf("got %+v", racks)
	}
}
