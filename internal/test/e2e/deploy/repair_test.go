//go:build deploy

package deploy

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

// idleNode also returns the flags that repair needs there.
func idleNode(t *testing.T) (node *simnode.Node, flags []string) {
	node = harness.NewHGX(t)
	node.InstallCUDA()
	node.VacateAll()
	harness.Check(t, os.MkdirAll(node.Path("state"), 0o755))
	return node, []string{"--nvidia-smi=" + node.InstallSMI(), "--diag.tests=memory"}
}

func repairCommand(t *testing.T, node *simnode.Node, flags ...string) []string {
	return append([]string{harness.Binary(t), "repair"}, harness.Flags(node, append(flags, "--path.state="+node.Path("state"))...)...)
}

func TestSlurmRepairsANodeWithoutAPerson(t *testing.T) {
	t.Parallel()
	node, flags := idleNode(t)
	rebooted := node.Path("rebooted")
	s := startSlurm(t, node, "RebootProgram="+write(t, node.Path("reboot"), "#!/bin/sh\n: >"+rebooted+"\n", 0o755))
	t.Cleanup(func() {
		if log, _ := os.ReadFile(node.Path("state/repair.log")); t.Failed() {
			t.Logf("the last repair printed:\n%s", log)
		}
	})
	serve := func() *harness.Exporter {
		exporter := harness.Serve(t, node, "--path.state="+node.Path("state"))
		hookSettings{url: exporter.Address, resumeAfter: "1h", repairFlags: strings.Join(append(flags, "--allow=reset,reboot"), " ")}.write(t, s.dir+"/settings", node)
		return exporter
	}
	exporter := serve()
	s.expect(idle)

	// Slurm calls a job running while its prolog can still refuse it, so the job itself says when it has started.
	job := s.submit(": >" + s.dir + "/started; until [ -e " + s.dir + "/done ]; do sleep 0.1; done")
	harness.Eventually(t, func() error { _, err := os.Stat(s.dir + "/started"); return err })
	node.Break("xid-double-bit", 3)
	s.expect("draining gpu_node_exporter: CRITICAL: xid 0000:5d:00.0 (reset_gpu); GPU 3, slot 3, serial 1650000000003")
	if calls := node.Read("smi/calls"); calls != "" {
		t.Fatalf("with a job running: %s", calls)
	}
	write(t, s.dir+"/done", "", 0o644)
	ended := time.Now()
	s.await(s.state, idle)
	t.Logf("The node was back %s after its job, with a check every 2 s:\n%s", time.Since(ended), node.Read("state/repair.log"))
	s.await(job, "COMPLETED")
	s.expect(idle)

	node.Break("driver-hung", 0)
	harness.Eventually(t, func() error { _, err := os.Stat(rebooted); return err })
	exporter.Stop()
	s.slurmd.Stop()
	node.Reboot()
	exporter = serve()
	exporter.Scrape().Expect(t, harness.Finds("repair_unfinished"))
	harness.Spawn(t, s.command(s.slurmd.Cmd.Path, "-D", "-N", "gpu1", "-b")) // which reports a reboot
	s.await(s.state, idle)
	exporter.Await(harness.Has(2, "gpunode_repairs_total", "result", "repaired"))
	wantText(t, s.everyNode("Comment"), "(null)")

	run(t, harness.Binary(t), "maintenance", "start", "--for=1h", "--path.state="+node.Path("state"))
	node.Write("smi/calls", "")
	node.Write("smi/fault", "in-use")
	node.Break("xid-gsp-timeout", 5)
	if s.expect("drained gpu_node_exporter: CRITICAL: xid 0000:ab:00.0 (reset_gpu); GPU 5, slot 8, serial 1650000000005"); node.Read("smi/calls") != "" {
		t.Error("it has repaired itself during maintenance")
	}
	run(t, harness.Binary(t), "maintenance", "end", "--path.state="+node.Path("state"))
	exporter.Await(harness.Has(1, "gpunode_repairs_total", "result", "gave_up"))
	if s.expect("drained gpu_node_exporter: CRITICAL: xid 0000:ab:00.0 (reset_gpu) and 1 more; GPU 5, slot 8, serial 1650000000005"); strings.Count(node.Read("smi/calls"), "--gpu-reset") != 1 {
		t.Errorf("after giving up:\n%s", node.Read("smi/calls"))
	}
}

func TestSlurmNodesTakeTurnsToRepair(t *testing.T) {
	t.Parallel()
	s := startSlurm(t, harness.NewHGX(t), "HealthCheckInterval=0", moreNodes(t, "dgx[1-3]", "NodeAddr=127.0.0.1,127.0.0.1,127.0.0.1"))
	var nodes []*simnode.Node
	repair := func(i int, more ...string) *exec.Cmd {
		words := repairCommand(t, nodes[i], append(more, "--nvidia-smi="+nodes[i].Path("smi/nvidia-smi"), "--diag.tests=memory")...)
		command := s.command(words[0], words[1:]...)
		command.Env = append(command.Env, fmt.Sprint("SLURMD_NODENAME=dgx", i+1))
		return command
	}
	for range 3 {
		node, _ := idleNode(t)
		node.Break("xid-double-bit", 3)
		node.Write("smi/fault", "hang")
		nodes = append(nodes, node)
	}
	wantText(t, harness.RunCommand(t, repair(0)).Stdout, "could still get work from Slurm")
	succeed(t, s.command("scontrol", "update", "NodeName=dgx[1-3]", "State=DRAIN", "Reason=gpu_node_exporter: CRITICAL", "Comment=rack 7"))
	wantText(t, harness.RunCommand(t, repair(0, "--brake.nodes=2")).Stdout, "the drain brake holds, since 3 of 4 nodes are drained")

	codes := make(chan int)
	for i := range nodes {
		go func() { codes <- harness.RunCommand(t, repair(i)).Code }()
	}
	if first, second := <-codes, <-codes; first != 2 || second != 2 || strings.Count(s.everyNode("Comment:80"), "is repairing") != 1 {
		t.Errorf("exits %d and %d, with the comments:\n%s", first, second, s.everyNode("Comment:80"))
	}
	for _, node := range nodes {
		node.Remove("smi/fault")
	}
	if code, comments := <-codes, s.everyNode("Comment:80"); code != 0 || strings.Contains(comments, "is repairing") || strings.Count(comments, "rack 7") != 3 ||
		strings.Count(s.everyNode("StateComplete"), "drain") != 2 {
		t.Errorf("exit %d, with:\n%s", code, s.everyNode("NodeList,StateComplete,Comment:80"))
	}
}

// testRepairJob runs the Job's command with its own token, on a node that is named broken.
func testRepairJob(t *testing.T, c cluster) {
	manifest := strings.NewReplacer("NODE", "broken", "IMAGE", "image", "namespace: gpu-node-exporter", "namespace: default").Replace(read(t, inRepository("deploy/kubernetes/repair-job.yaml")))
	c.kubectl("create", "--filename="+write(t, t.TempDir()+"/job.yaml", manifest, 0o644))
	c.kubectl("create", "--dry-run=server", "--filename="+write(t, t.TempDir()+"/job.yaml", strings.ReplaceAll(read(t, inRepository("deploy/kubernetes/all-reduce-job.yaml")), "NODE", "node"), 0o644))
	credentials := t.TempDir()
	write(t, credentials+"/token", c.kubectl("create", "token", "gpu-node-repair"), 0o600)
	write(t, credentials+"/ca.crt", read(t, filepath.Dir(c.kubeconfig)+"/apiserver.crt"), 0o644)
	write(t, credentials+"/namespace", "default", 0o644)

	node, flags := idleNode(t)
	var arguments []string
	harness.Check(t, yaml.Unmarshal([]byte(c.kubectl("get", "job/gpu-node-repair-broken", "--output=jsonpath={.spec.template.spec.containers[0].args}")), &arguments))
	for _, flag := range arguments {
		if strings.HasPrefix(flag, "--kubernetes.") || flag == "--unattended" {
			flags = append(flags, flag)
		}
	}
	repair := func(more ...string) *exec.Cmd {
		words := repairCommand(t, node, append(append(more, flags...), "--kubernetes.credentials-dir="+credentials)...)
		command := exec.Command(words[0], words[1:]...)
		command.Env = []string{"KUBERNETES_SERVICE_HOST=127.0.0.1", "KUBERNETES_SERVICE_PORT=" + portOf(c.address)}
		return command
	}
	const label = `--output=jsonpath={.metadata.labels.nvidia\.com/gpu\.deploy\.dcgm-exporter} {.spec.unschedulable}`
	node.Break("xid-double-bit", 3)
	wantText(t, harness.RunCommand(t, repair()).Stdout, "run kubectl cordon broken")
	c.kubectl("cordon", "broken")
	c.kubectl("label", "node", "broken", "nvidia.com/gpu.deploy.dcgm-exporter=true")
	c.kubectl("create", "--filename="+write(t, t.TempDir()+"/lease.yaml", "{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: gpu-node-repair-0}, spec: {holderIdentity: other}}", 0o644))
	wantText(t, harness.RunCommand(t, repair()).Stdout, "it is the turn of other")

	c.kubectl("run", "web", "--image=image", `--overrides={"spec": {"nodeName": "broken"}}`)
	c.kubectl("patch", "pod/web", "--subresource=status", "--patch={\"status\": {\"phase\": \"Running\"}}")
	wantText(t, harness.RunCommand(t, repair("--allow=reboot", "--dry-run")).Stdout, "a reboot would end the pod default/web")
	c.kubectl("delete", "pod/web", "--force", "--wait=false")

	node.Write("smi/fault", "hang")
	killed := harness.Spawn(t, repair("--at-once=2"))
	harness.Eventually(t, func() error {
		if !strings.Contains(node.Read("smi/calls"), "--gpu-reset") {
			return errors.New("no reset yet: " + killed.Output())
		}
		return nil
	})
	wantText(t, c.kubectl("get", "node/broken", label)+" "+c.kubectl("get", "lease/gpu-node-repair-1", "--output=jsonpath={.spec.holderIdentity}"), "false true broken")
	harness.Check(t, killed.Cmd.Process.Signal(syscall.SIGKILL))
	node.Remove("smi/fault")
	harness.Eventually(t, func() error { return repair("--at-once=2").Run() })
	if got := c.kubectl("get", "node/broken", label) + " " + c.kubectl("get", "leases", "--output=name"); got != "true lease.coordination.k8s.io/gpu-node-repair-0" {
		t.Errorf("after the repair: %s", got)
	}
}
