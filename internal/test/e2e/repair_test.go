package e2e

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor/state"
	"gpu_node_exporter/internal/repair"
	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

const (
	wholeReset  = "done release_nvml, done persistence_off, done reset_gpu, done restore, done wait_for_fabric, done check, done diag"
	beforeReset = "done release_nvml, done persistence_off, "
)

// workshop is an idle node with a running exporter, and a systemctl that only notes its calls.
type workshop struct {
	t *testing.T
	*simnode.Node
	exporter *harness.Exporter
}

func newWorkshop(t *testing.T) *workshop {
	t.Parallel()
	w := &workshop{t: t, Node: stressNode(t)}
	w.InstallSMI()
	w.Write("systemctl", "#!/bin/sh\necho \"$*\" >>"+w.Path("smi/calls"))
	harness.Check(t, os.Chmod(w.Path("systemctl"), 0o755))
	w.serve()
	return w
}

func (w *workshop) serve() { w.exporter = harness.Serve(w.t, w.Node, diagState(w.Node)) }

func (w *workshop) command(words ...string) *exec.Cmd {
	return exec.Command(harness.Binary(w.t), append(words, harness.Flags(w.Node, diagState(w.Node))...)...)
}

func (w *workshop) run(words ...string) harness.Outcome {
	return harness.RunCommand(w.t, w.command(words...))
}

func (w *workshop) repairCommand(flags ...string) *exec.Cmd {
	return w.command(append([]string{"repair", "--format=json", "--scheduler=none", "--nvidia-smi=" + w.Path("smi/nvidia-smi"), "--systemctl=" + w.Path("systemctl"), "--diag.tests=memory"}, flags...)...)
}

// repair wants an exit code and the steps, each as "STATUS NAME". It returns all that was printed.
func (w *workshop) repair(code int, steps string, flags ...string) string {
	w.t.Helper()
	outcome := harness.RunCommand(w.t, w.repairCommand(flags...))
	var result repair.Result
	var got []string
	_ = json.Unmarshal([]byte(outcome.Stdout), &result) // an error is printed in its place
	for _, s := range result.Steps {
		got = append(got, fmt.Sprint(s.Status, " ", s.Name))
	}
	if outcome.Code != code || strings.Join(got, ", ") != steps {
		w.t.Fatalf("exit %d with %q, want %d with %q: %s\n%s", outcome.Code, strings.Join(got, ", "), code, steps, result.Summary, outcome.Stderr)
	}
	return outcome.Stdout + outcome.Stderr
}

func (w *workshop) breakGPU(fault string) {
	w.Break(fault, 3)
	w.exporter.Await(func(s *harness.Scrape) error {
		if len(s.Select("gpunode_finding", "device", faultyGPU))+len(s.Select("gpunode_finding", "device", "")) == 0 {
			return errors.New("no finding yet")
		}
		return nil
	})
}

func (w *workshop) expectRestored() {
	w.t.Helper()
	if _, err := os.Stat(w.Path("release")); err == nil || w.SettingsOf(w.GPUs[3])["persistence"] != "1" {
		w.t.Errorf("NVML or persistence mode was not restored, after:\n%s", w.Read("smi/calls"))
	}
}

func (w *workshop) has(check string) harness.Condition {
	return harness.Counts(1, "gpunode_finding", "check", check, "severity", "critical")
}

func TestRepairResetsOneGPUAndStopsAfterTwoAttempts(t *testing.T) {
	w := newWorkshop(t)
	w.repair(0, "")
	w.breakGPU("xid-double-bit")
	w.repair(2, "planned pause_clients, "+strings.ReplaceAll(wholeReset, "done", "planned"), "--dry-run", "--pause=dcgm")
	if _, err := os.Stat(w.Path("state/repair.json")); err == nil || w.Read("smi/calls") != "is-active -- dcgm" {
		t.Errorf("a dry run has changed something: %s", w.Read("smi/calls"))
	}

	w.Write("smi/calls", "")
	w.repair(0, "done pause_clients, "+wholeReset, "--pause=dcgm")
	uuid := w.SettingsOf(w.GPUs[3])["uuid"]
	stressExpect(t, w.Read("smi/calls"), strings.ReplaceAll("stop -- dcgm\n-pm 0 -i U\n--gpu-reset -i U\n-pm 1 -i U\nstart -- dcgm$", "U", uuid))
	w.exporter.Await(harness.Healthy, harness.Has(1, "gpunode_repairs_total", "result", "repaired"), harness.Counts(1, "gpunode_last_repair_start_timestamp_seconds", "remedy", "reset_gpu"))

	w.breakGPU("xid-gsp-timeout")
	w.repair(0, wholeReset)
	w.exporter.Await(harness.NoFault)
	w.breakGPU("remap-pending")
	stressExpect(t, w.repair(2, strings.Replace(strings.ReplaceAll(wholeReset, "done", "planned"), "planned reset_gpu", "refused reset_gpu", 1)), "2 attempts within three days")
	listed := w.run("history").Stdout
	stressExpect(t, listed, `(?s)repaired +xid 0000:5d:00.0: reset_gpu.*repaired +xid`)
	if strings.Contains(listed, "cleared") {
		t.Errorf("a repair has lowered the count of repeats:\n%s", listed)
	}
	stressExpect(t, harness.Run(t, "fleet", "history", "--nodes="+w.exporter.Address).Stdout, `Repairs:\n.*\n.*repaired +xid`)
}

func TestRepairRefuses(t *testing.T) {
	for name, c := range map[string]struct {
		change      func(*workshop)
		allow, says string
	}{
		"a job": {func(w *workshop) {
			w.Run(simnode.Process{PID: 4242, Name: "python", Cgroup: simnode.StepCgroup("job_7071") + "/user/task_0"})
			w.Set("3.pids", "4242:1024")
		}, "reset", "job 7071 holds it"},
		"a process on another GPU, for a reboot": {func(w *workshop) {
			w.Run(simnode.Process{PID: 4242, Name: "python"})
			w.Set("5.pids", "4242:1024")
			w.Break("driver-hung", 0)
		}, "reset,reboot", `process 4242 \(python\) holds it`},
		"a program that has it open": {func(w *workshop) {
			w.Write("proc/77/comm", "dcgm-exporter")
			harness.Check(t, errors.Join(os.Mkdir(w.Path("proc/77/fd"), 0o755), os.Symlink("/dev/nvidia"+w.SettingsOf(w.GPUs[3])["minor"], w.Path("proc/77/fd/5"))))
		}, "reset", `process 77 \(dcgm-exporter\) has it open`},
		"MIG": {func(w *workshop) {
			w.Set("3.mig", "1", "3.mig_pending", "1")
			w.AddMIGInstance(w.GPUs[3], 0, 1, "1g.10gb", 10)
		}, "reset", "would lose its MIG instances"},
		"a reboot without the flag": {func(w *workshop) { w.Break("driver-hung", 0) }, "reset", "takes --allow=reset,reboot"},
		"what no reset fixes":       {func(w *workshop) { w.Break("remap-failed", 5) }, "reset,reboot", `"step": "contact_vendor"`},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkshop(t)
			w.breakGPU("xid-gsp-timeout")
			c.change(w)
			outcome := harness.RunCommand(t, w.repairCommand("--allow="+c.allow))
			if stressExpect(t, outcome.Stdout, c.says, `"status": "refused"`); outcome.Code != 2 || w.Read("smi/calls") != "" {
				t.Errorf("exit %d, after %q", outcome.Code, w.Read("smi/calls"))
			}
			w.exporter.Await(harness.Lacks("gpunode_repairs_total"))
			harness.RunCommand(t, w.repairCommand("--allow="+c.allow, "--unattended"))
			w.exporter.Await(w.has("repair_failed"))
		})
	}
}

func TestRepairLeavesAJobOnAnotherGPUAlone(t *testing.T) {
	w := newWorkshop(t)
	w.Set("5.pids", "4242:1024")
	w.breakGPU("xid-gsp-timeout")
	if w.repair(0, wholeReset); w.Copied(w.GPUs[5]) != [2]uint64{} || w.Copied(w.GPUs[3]) == [2]uint64{} {
		t.Error("diag has loaded the wrong GPU")
	}
}

func TestAFailedResetGivesWayToARebootOrAPerson(t *testing.T) {
	const thenReboot = ", planned reboot_node, planned wait_for_fabric, planned check, planned diag"
	for fault, c := range map[string]struct{ steps, says string }{
		"in-use":        {beforeReset + "refused reset_gpu, done restore", "In use by another client"},
		"no-permission": {beforeReset + "refused reset_gpu, done restore", "Insufficient Permissions"},
		"unsupported":   {beforeReset + "failed reset_gpu, done restore" + thenReboot, "is not supported"},
		"off-bus":       {beforeReset + "failed reset_gpu, done restore" + thenReboot, "exit status 15"},
		"unknown":       {beforeReset + "failed reset_gpu, done restore" + thenReboot, "Unknown Error"},
		"hang":          {beforeReset + "failed reset_gpu, done restore" + thenReboot, "did not end in time"},
		"useless":       {beforeReset + "done reset_gpu, done restore, done wait_for_fabric, failed check" + thenReboot, "the node still has"},
	} {
		t.Run(fault, func(t *testing.T) {
			w := newWorkshop(t)
			w.Write("smi/fault", fault)
			w.breakGPU("xid-double-bit")
			flags := []string{"--allow=reset,reboot", map[bool]string{true: "--reset-timeout=8s", false: "--reset-timeout=5m"}[fault == "hang"]}
			reboots := strings.HasSuffix(c.steps, thenReboot)
			stressExpect(t, w.repair(map[bool]int{true: 3, false: 2}[reboots], c.steps, flags...), c.says)
			if w.expectRestored(); strings.HasSuffix(w.Read("smi/calls"), "reboot") != reboots {
				t.Errorf("the calls were:\n%s", w.Read("smi/calls"))
			}
			if !reboots {
				w.exporter.Await(w.has("repair_failed"), harness.Has(1, "gpunode_repairs_total", "result", "gave_up"))
				return
			}
			w.exporter.Stop()
			if fault != "useless" {
				w.Repair()
				w.VacateAll()
			}
			w.Reboot()
			w.serve()
			w.exporter.Await(w.has("repair_unfinished"))
			if fault == "useless" {
				w.repair(2, strings.TrimSuffix(c.steps, thenReboot)+", done reboot_node, done wait_for_fabric, failed check", flags...)
				w.exporter.Await(w.has("repair_failed"))
				return
			}
			w.repair(0, strings.ReplaceAll(c.steps, "planned", "done"))
			w.exporter.Await(harness.NoFault)
		})
	}
}

func TestANodeReturnsOnlyWhenDiagPasses(t *testing.T) {
	w := newWorkshop(t)
	w.breakGPU("xid-gsp-timeout")
	w.Set("cuda.cuInit", "!802")
	w.repair(2, strings.Replace(wholeReset, "done diag", "failed diag", 1), "--allow=reset,reboot")
	w.exporter.Await(harness.Finds("repair_failed"))
	stressExpect(t, w.repair(2, "refused check", "--unattended"), "an earlier repair gave up")

	w.Set("cuda.cuInit", "")
	runDiag(t, w.Node, "--tests=memory").expect(t, 2)
	runDiag(t, w.Node, "--perftest="+w.InstallPerftest(t.TempDir())).expect(t, 0)
	w.exporter.Await(harness.Healthy)

	w.Write("state/repair.json", `{"version": 1, "attempts": [{"id": 7, "result": "gave_up"}]}`)
	w.repair(0, "done wait_for_fabric, done check, done diag")
	w.Write("state/repair.json", `{"version": 1, "attempts": [{"id": 9, "result": "gave_up"}]}`)
	w.exporter.Await(w.has("repair_failed"))
	w.run("clear", "node")
	w.exporter.Await(harness.Healthy)

	w.Write("state/repair.json", `{"version": 1, "attempts": [{"id": 9, "resu`)
	w.exporter.Await(harness.Has(1, "gpunode_check_unknown", "check", "repair_unfinished", "reason", "unreadable"))
	stressExpect(t, w.repair(3, ""), "repair.json")
}

// startUntil returns a repair that has just announced a step.
func (w *workshop) startUntil(step model.StepName) *exec.Cmd {
	command := w.repairCommand()
	lines := bufio.NewScanner(harness.Must(command.StderrPipe())(w.t))
	harness.Check(w.t, command.Start())
	for lines.Scan() {
		if strings.Contains(lines.Text(), " "+string(step)) {
			return command
		}
	}
	w.t.Fatalf("it never came to %s: %v", step, command.Wait())
	return nil
}

func (w *workshop) awaitUnlocked() {
	harness.Eventually(w.t, func() error {
		lock, err := state.LockRepairs(w.Path("state"))
		if err != nil {
			return err
		}
		return lock.Close()
	})
}

func TestRepairSurvivesAKillAtEveryStep(t *testing.T) {
	for _, step := range strings.Split(strings.ReplaceAll(wholeReset, "done ", ""), ", ") {
		t.Run(step, func(t *testing.T) {
			w := newWorkshop(t)
			w.breakGPU("xid-double-bit")
			command := w.startUntil(model.StepName(step))
			harness.Check(t, command.Process.Kill())
			_ = command.Wait()
			w.exporter.Await(w.has("repair_unfinished"))
			w.awaitUnlocked()
			w.repair(0, wholeReset)
			w.expectRestored()
			if w.exporter.Await(harness.NoFault, harness.Has(1, "gpunode_repairs_total", "result", "repaired")); strings.Count(w.Read("smi/calls"), "--gpu-reset") > 2 {
				t.Errorf("the calls were:\n%s", w.Read("smi/calls"))
			}
		})
	}
}

func TestAResetThatIsUnderWayKeepsOtherRepairsOutAndIsNotCutShort(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGINT} {
		t.Run(signal.String(), func(t *testing.T) {
			w := newWorkshop(t)
			w.Write("smi/fault", "hang")
			w.breakGPU("xid-double-bit")
			command := w.startUntil(model.StepReset)
			harness.Eventually(t, func() error {
				if !strings.Contains(w.Read("smi/calls"), "--gpu-reset") {
					return errors.New("no reset yet")
				}
				return nil
			})
			harness.Check(t, command.Process.Signal(signal))
			stressExpect(t, w.repair(3, ""), "another repair is running")
			w.Remove("smi/fault")
			if _ = command.Wait(); signal == syscall.SIGINT {
				w.expectRestored()
			}
			w.awaitUnlocked()
			w.repair(0, wholeReset)
			w.expectRestored()
		})
	}
}

func TestMaintenance(t *testing.T) {
	w := newWorkshop(t)
	const ends = "gpunode_maintenance_end_timestamp_seconds"
	flap := func() {
		for range 3 {
			w.Break("port-down", 1)
			w.exporter.Await(harness.Counts(1, "gpunode_finding", "check", "rdma_port_down"))
			w.Repair()
			w.exporter.Await(harness.Lacks("gpunode_finding", "check", "rdma_port_down"))
		}
	}
	w.run("maintenance", "start", "--for=2h", "--reason=new \x1b[2Jcable")
	w.exporter.Await(harness.Between(float64(time.Now().Unix()), float64(time.Now().Unix()+7201), ends))
	stressExpect(t, w.run("check").Stdout, `in maintenance until .* UTC: new \\x1b\[2Jcable`)
	if hook := w.run("hook", "node-problem-detector", "--url="); hook.Code != 2 {
		t.Errorf("a node in maintenance would return to service: %+v", hook)
	}
	flap()
	w.breakGPU("xid-gsp-timeout")
	stressExpect(t, w.repair(2, "refused check", "--unattended"), "in maintenance")

	w.run("maintenance", "end")
	w.exporter.Await(harness.Lacks(ends), harness.Finds("xid "+faultyGPU))
	harness.Eventually(t, func() error {
		if listed := w.run("history").Stdout; strings.Count(listed, "(during maintenance)") != 3 {
			return errors.New("want only the port's incidents to be planned: " + listed)
		}
		return nil
	})

	w.run("maintenance", "start", "--for=1s")
	w.exporter.Await(harness.Lacks(ends))
	for _, flag := range []string{"--for=0s", "--for=31d", "--reason=x"} {
		if outcome := w.run("maintenance", "start", flag); outcome.Code != 3 || !strings.Contains(outcome.Stderr, "--for") {
			t.Errorf("%s: %+v", flag, outcome)
		}
	}
}
