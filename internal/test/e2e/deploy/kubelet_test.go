//go:build deploy && kubelet

package deploy

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

// serviceAddress is where pods look for the API server. With no kube-proxy, QEMU forwards it.
const serviceAddress = "10.96.0.1:443"

// saveImages writes the exporter's image, and one whose process only sleeps, for sandboxes and for other pods.
func saveImages(t *testing.T, dir string) {
	b, _ := buildImage(t)
	pause := succeed(t, b.command("from", "scratch"))
	succeed(t, b.command("add", pause, harness.Tool(t, "guest-kernel")+"/root/bin/busybox", "/busybox"))
	succeed(t, b.command("config", `--entrypoint=["/busybox", "sleep", "1d"]`, pause))
	succeed(t, b.command("commit", pause, "localhost/pause"))
	harness.Check(t, os.MkdirAll(dir, 0o755))
	for _, name := range []string{"exporter", "pause"} {
		succeed(t, b.command("push", "localhost/"+name, fmt.Sprintf("docker-archive:%s/%s.tar:localhost/%[2]s:test", dir, name)))
	}
}

// bootKubelet joins a guest to the cluster as the node "sound", and returns the address of its port 10940.
func bootKubelet(t *testing.T, c cluster, node *simnode.Node) (shell harness.GuestShell, metrics string) {
	dir, kernel, credentials := t.TempDir(), harness.Tool(t, "guest-kernel"), filepath.Dir(c.kubeconfig)
	root := dir + "/guest"
	write(t, dir+"/init", guestInit+"/kubelet.sh\n", 0o755)
	write(t, root+"/kubelet.sh", read(t, "testdata/kubelet.sh"), 0o755)
	write(t, root+"/kubeconfig", strings.NewReplacer(c.address, serviceAddress, credentials, "").Replace(read(t, c.kubeconfig)), 0o600)
	write(t, root+"/apiserver.crt", read(t, credentials+"/apiserver.crt"), 0o644)
	saveImages(t, root+"/images")
	run(t, "env", "CGO_ENABLED=0", "go", "build", "-buildvcs=false", "-o", root+"/bin/deviceplugin", "./testdata/deviceplugin")
	run(t, "bash", "-ec", `cd "$0"; cp -a "$1/root/." "$2/." .; cp -L "$3" bin; cp -a "$4" node; mkdir -p run
		cp -Ln --parents $(ldd bin/{kubelet,containerd,ctr} opt/cni/bin/* | grep -o '/[^ ]* (' | cut -d' ' -f1 | sort -u) . || true
		chmod 755 . node; cd ..; find init guest | cpio --quiet -o -H newc >initramfs`,
		root, kernel, harness.Tool(t, "container-runtime"), kubernetesTool(t, "kubelet"), node.Root)

	shell, metrics = harness.GuestShell(harness.FreeAddress(t)), harness.FreeAddress(t)
	harness.Spawn(t, exec.Command("qemu-system-x86_64", "-machine", "q35", "-accel", "tcg", "-cpu", "max", "-m", "3072", "-nodefaults", "-display", "none",
		"-no-reboot", "-serial", "stdio", "-kernel", kernel+"/vmlinuz", "-initrd", dir+"/initramfs", "-append", "console=ttyS0 quiet panic=-1 no_timer_check",
		"-device", "e1000,netdev=net,romfile=", "-netdev", fmt.Sprintf(
			"user,id=net,restrict=on,net=10.96.0.0/24,hostfwd=tcp:%s-:23,hostfwd=tcp:%s-:10940,guestfwd=tcp:%s-cmd:%s/root/bin/busybox nc 127.0.0.1 %s",
			shell, metrics, serviceAddress, kernel, portOf(c.address))))
	shell.AwaitBoot(t)
	t.Cleanup(func() {
		if t.Failed() {
			log, _ := shell.Try("tail -n 60 /var/log/node.log /var/log/pods/*/*/*.log", harness.WaitTimeout)
			t.Logf("%s\n%s", log, c.kubectl("describe", "pods"))
		}
	})
	c.kubectl("wait", "--for=create", "--timeout=5m", "node/sound")
	c.kubectl("wait", "--for=condition=Ready", "--timeout=5m", "node/sound")
	return shell, metrics
}

// startPod runs one that sleeps, with some GPUs. Its volume is a mount that the exporter's view of the host must not keep busy.
func (c cluster) startPod(name string, gpus int) {
	c.t.Helper()
	c.kubectl("create", "--filename="+write(c.t, c.t.TempDir()+"/pod.yaml", fmt.Sprintf(`apiVersion: v1
kind: Pod
metadata: {name: %s}
spec:
  nodeName: sound
  terminationGracePeriodSeconds: 1
  containers: [{name: main, image: "localhost/pause:test", resources: {limits: {nvidia.com/gpu: %d}}, volumeMounts: [{name: shm, mountPath: /shm}]}]
  volumes: [{name: shm, emptyDir: {medium: Memory}}]`, name, gpus), 0o644))
	c.kubectl("wait", "--for=condition=Ready", "--timeout=5m", "pod/"+name)
}

func TestChartUnderARealKubelet(t *testing.T) {
	c, node := startCluster(t), harness.NewHGX(t)
	shell, metrics := bootKubelet(t, c, node)
	shell.Run(t, "deviceplugin "+node.GPUs[0].UUID+" >>/var/log/node.log 2>&1 &")
	c.kubectl("wait", `--for=jsonpath={.status.allocatable.nvidia\.com/gpu}=1`, "--timeout=2m", "node/sound")
	c.startPod("bystander", 0)
	c.startPod("training", 1)
	devices := shell.Run(t, "find /dev")

	c.installChart("nodeConditions.enabled=true,extraArgs={--kernlog.include-userspace}")
	c.kubectl("rollout", "status", "--timeout=5m", "daemonset/gpu-node-exporter")
	prometheus := harness.StartPrometheus(t, fmt.Sprintf("scrape_configs: [{job_name: gpu, scrape_interval: 10s, static_configs: [{targets: [%q]}]}]", metrics))
	prometheus.AwaitEach("count(gpunode_gpu_temperature_celsius) == 8", synced+" == 1", "absent(gpunode_check_unknown) and on () up == 1",
		fmt.Sprintf(`gpunode_gpu_pod_info{pod_name="training", pci_address=%q}`, node.GPUs[0].Address))
	c.awaitConditions()

	// The fault is on another GPU than the pod's, so the reboot waits for that pod.
	shell.Run(t, fmt.Sprintf("echo '%s' >/dev/kmsg", simnode.XidLine(node.GPUs[5].Address, 119, "Timeout")))
	c.awaitConditions("GPUNodeHardwareFault=True", "GPUNodeUnhealthy=True")
	wantText(t, c.kubectl("describe", "node/sound"), "WaitingForJobs")
	c.kubectl("delete", "pod", "training", "--timeout=2m")
	c.awaitConditions("GPUNodeHardwareFault=True", "GPUNodeRebootNeeded=True", "GPUNodeUnhealthy=True")

	c.startPod("latecomer", 1)
	if restarts := c.kubectl("get", "pods", "--output=jsonpath={.items[*].status.containerStatuses[*].restartCount}"); restarts != "0 0 0" {
		t.Errorf("the pods have restarted %s times", restarts)
	}
	if after := shell.Run(t, "find /dev"); after != devices {
		t.Errorf("the host's devices were\n%s\nand are now\n%s", devices, after)
	}
	wantText(t, shell.Run(t, "cat /var/lib/gpu_node_exporter/history.json"), "Xid 119")

	succeed(t, c.command("helm", "uninstall", "gpu-node-exporter"))
	harness.Eventually(t, func() error {
		left, err := shell.Try("! grep -l libnvidia-ml /proc/[0-9]*/maps", harness.WaitTimeout)
		if err != nil {
			return fmt.Errorf("NVML is still held: %s", left)
		}
		return nil
	})
	wantText(t, c.kubectl("get", "pods", "bystander", "latecomer", "--output=jsonpath={.items[*].status.containerStatuses[*].ready}"), "true true")
}
