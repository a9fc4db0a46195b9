//go:build deploy

package deploy

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

// buildah is the command line of a buildah with a store of its own.
type buildah []string

func newBuildah(t *testing.T) buildah {
	store := t.TempDir()
	return buildah{"buildah", "--root=" + store + "/root", "--runroot=" + store + "/run", "--storage-driver=vfs"}
}

func (b buildah) command(arguments ...string) *exec.Cmd {
	return exec.Command(b[0], slices.Concat(b[1:], arguments)...)
}

// buildImage needs no registry: this machine's Debian and Go are mounted into an empty image, in place of golang's.
func buildImage(t *testing.T) (b buildah, container string) {
	b, base := newBuildah(t), t.TempDir()
	for _, name := range []string{"bin", "lib", "lib64"} {
		harness.Check(t, os.Symlink("usr/"+name, filepath.Join(base, name)))
	}
	harness.Check(t, os.Mkdir(base+"/tmp", 0o777))
	goEnv := strings.Fields(run(t, "go", "env", "GOROOT", "GOMODCACHE", "GOCACHE"))
	builder := succeed(t, b.command("from", "scratch"))
	succeed(t, b.command("add", builder, base, "/"))
	succeed(t, b.command("config", "--env=PATH=/usr/bin:"+goEnv[0]+"/bin", "--env=GOMODCACHE="+goEnv[1], "--env=GOCACHE="+goEnv[2],
		"--env=GOPROXY=off", "--env=GOTOOLCHAIN=local", builder))
	succeed(t, b.command("commit", "--rm", builder, "localhost/builder"))

	flags := fmt.Sprintf("--isolation=chroot --pull-never --build-arg=BUILD_IMAGE=localhost/builder -v %s:%[1]s", goEnv[2])
	for _, directory := range []string{"/usr", "/var/lib/dpkg", goEnv[0], goEnv[1]} {
		flags += fmt.Sprintf(" -v %s:%[1]s:ro", directory)
	}
	run(t, "make", "-C", simnode.Repository(), "image", "VERSION=v4.5.6", "IMAGE=localhost/exporter", "IMAGE_BUILDER="+strings.Join(b, " "), "IMAGE_FLAGS="+flags)
	return b, succeed(t, b.command("from", "--pull-never", "localhost/exporter"))
}

func TestImage(t *testing.T) {
	t.Parallel()
	b, container := buildImage(t)
	var image struct {
		OCIv1 struct {
			Config struct {
				User       string
				Entrypoint []string
			}
		}
	}
	harness.Check(t, json.Unmarshal([]byte(succeed(t, b.command("inspect", container))), &image))
	entrypoint := image.OCIv1.Config.Entrypoint[0]

	root := succeed(t, b.command("mount", container))

	t.Run("content", func(t *testing.T) {
		files := run(t, "find", root, "-type", "f", "-printf", "%P\n")
		if strings.Contains(files, "libnvidia") || strings.Contains(files, "libcuda") || strings.Contains(files, "bin/sh") {
			t.Errorf("want no NVIDIA library and no shell, got:\n%s", files)
		}
		t.Log("size:", run(t, "du", "-sh", root))
		wantText(t, succeed(t, b.command("run", "--isolation=chroot", container, entrypoint, "--version")), "version v4.5.6")
	})
	t.Run("check without root", func(t *testing.T) {
		wantText(t, image.OCIv1.Config.User, "65534")
		node := harness.NewHGX(t)
		wantHealthyCheck(t, node, b.command("run", "--isolation=chroot", "-v", node.Root+":"+node.Root, container, entrypoint).Args...)
	})
	t.Run("as the chart's pod", func(t *testing.T) { testPod(t, root, entrypoint) })
}

// operatorLibraries is where the GPU Operator's driver container puts NVML.
const operatorLibraries = "run/nvidia/driver/usr/lib64"

// testPod runs the image with the chart's own arguments and mounts, the simulated node being the host.
// buildah would insist on this machine's /dev, so the mounts are made here.
func testPod(t *testing.T, root, entrypoint string) {
	node, address := harness.NewHGX(t), harness.FreeAddress(t)
	node.Remove("nvidia/libnvidia-ml.so.1", "sys/module/nvidia", "proc/driver/nvidia", "dev/nvidiactl")
	for _, g := range node.GPUs {
		node.Bind(g.Address, "")
	}
	harness.Check(t, os.MkdirAll(node.Path(operatorLibraries), 0o755))
	// The container's own /dev, as a runtime makes it.
	harness.Check(t, os.MkdirAll(node.Path("own-dev"), 0o755))
	harness.Check(t, unix.Mknod(node.Path("own-dev/null"), unix.S_IFCHR|0o666, int(unix.Mkdev(1, 3))))
	harness.Check(t, os.Symlink("pts/ptmx", node.Path("own-dev/ptmx")))

	pod := renderPod(t, "--set=port="+portOf(address))
	var script string
	bind := func(source, target string, readOnly bool) {
		script += fmt.Sprintf("mkdir -p %[1]q %[2]q; mount --bind -o %[3]s %[1]q %[2]q; ", source, root+target, map[bool]string{true: "ro", false: "rw"}[readOnly])
	}
	bind(node.Path("own-dev"), "/dev", false)
	for _, mount := range pod.Containers[0].VolumeMounts {
		if pod.hostPath(mount.Name) == "/dev" {
			t.Error("NVML would make its device nodes in the host's /dev")
		}
		bind(node.Path(pod.hostPath(mount.Name)), mount.MountPath, mount.ReadOnly)
	}
	bind(node.Path("nvidia"), "/host/"+operatorLibraries, false) // unlike NVML, the stand-in writes beside itself
	bind("/proc", "/proc", false)
	script += `exec chroot "$0" "$@"`
	harness.Spawn(t, exec.Command("unshare", append([]string{"--mount", "sh", "-ec", script, root, entrypoint}, pod.Containers[0].Args...)...))
	await := func(conditions ...harness.Condition) {
		t.Helper()
		harness.AwaitAt(t, address, conditions...)
	}

	await(harness.Counts(8, "gpunode_finding", "check", "gpu_driver_missing"), harness.Counts(9, "gpunode_rdma_port_transmit_bytes_total"))
	if status, _, err := harness.Get("http://"+address+pod.Containers[0].LivenessProbe.HTTPGet.Path, nil); status != 200 {
		t.Errorf("the liveness probe fails without a driver: %d, %v", status, err)
	}
	node.Repair()
	// The Operator's driver container has the device nodes, and the host has none.
	harness.Check(t, os.MkdirAll(node.Path("run/nvidia/driver/dev"), 0o755))
	run(t, "sh", "-c", `mv "$0"/dev/nvidia* "$0"/run/nvidia/driver/dev`, node.Root)
	await(harness.Healthy, harness.Counts(8, "gpunode_gpu_temperature_celsius"))
	node.Write("run/gpu_node_exporter.release", "")
	await(harness.Lacks("gpunode_gpu_temperature_celsius"), harness.Has(1, "gpunode_check_unknown", "check", "gpu_ecc_uncorrectable", "reason", "released"))
	// A GPU that the next attachment lacks is at fault, and not one that the pod was denied.
	node.Unlist(node.GPUs[5])
	node.Remove("run/gpu_node_exporter.release")
	await(harness.Finds("gpu_unresponsive " + node.GPUs[5].Address))
	node.Repair()
	await(harness.Healthy)
	await(harness.Finds("xid " + node.Break("xid-gsp-timeout", 2)))
	wantText(t, read(t, node.Path("var/lib/gpu_node_exporter/state.json")), node.GPUs[0].Address)
}
