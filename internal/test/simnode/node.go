// Package simnode builds simulated nodes: a sysfs and procfs tree, a kernel log file,
// and the stand-in for NVML in fixtures/nvml. The shipped binary holds none of it.
//
// It is for tests and demonstrations, so whatever fails in it panics.
package simnode

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// BootTime is when every simulated node booted.
var BootTime = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// Spec says which node to build.
type Spec struct {
	// Kind is a key of Kinds.
	Kind string
	// Serial tells one machine's UUIDs and GUIDs from another's.
	Serial int
	// Trays multiplies the devices of an HGX node, and VFs adds host VFs to its first NIC.
	Trays, VFs int
}

// Node is a simulated node in a directory. One process at a time may change it.
type Node struct {
	Spec
	Root string
	// GPUs and NICs are in the order of their indexes.
	GPUs []GPU
	NICs []NIC
	// Fabric answers the packets that a device writes to its umad file, in place of the simulated switches. Set it before Start.
	Fabric func(device string, umad *os.File)

	nvml settings
	// keepCounters is set while repairing, so that traffic does not go back.
	keepCounters bool
	// unseen is set while New builds the node. Nobody reads its files yet, so they need not appear in one step.
	unseen bool
}

// New builds a healthy node in an empty directory.
func New(root string, spec Spec) *Node {
	n := &Node{Spec: spec, Root: root, unseen: true}
	defer func() { n.unseen = false }()
	n.Write("spec.json", string(must(json.Marshal(spec))))
	n.Write("proc/sys/kernel/random/boot_id", fmt.Sprintf("00000000-0000-4000-8000-%012x", time.Now().UnixMicro()&(1<<48-1)))
	n.write("dev/kmsg", nil)
	n.build()
	n.Log("Linux version 6.8.0-60-generic")
	return n
}

// Open takes up a node that another process built, without changing it.
func Open(root string) (*Node, error) {
	n := &Node{Root: root}
	content, err := os.ReadFile(n.Path("spec.json"))
	if err != nil {
		return nil, fmt.Errorf("no simulated node here: %w", err)
	}
	var parts struct {
		GPUs []GPU
		NICs []NIC
	}
	err = errors.Join(json.Unmarshal(content, &n.Spec), json.Unmarshal([]byte(n.Read("parts.json")), &parts))
	n.GPUs, n.NICs = parts.GPUs, parts.NICs
	return n, err
}

func (n *Node) build() {
	n.GPUs, n.NICs, n.nvml = nil, nil, settings{}
	n.Write("proc/stat", fmt.Sprintf("cpu  1 2 3 4\nintr 0\nbtime %d", BootTime.Unix()))
	n.Write("proc/sys/kernel/osrelease", "6.8.0-60-generic")
	n.Write("proc/cpuinfo", "processor\t: 0\nflags\t\t: fpu sse2 avx512f")
	n.Run(Process{PID: 1, Name: "systemd", Cgroup: "/init.scope", Root: true})
	n.Write("sys/class/dmi/id/sys_vendor", "Simulated")
	n.Write("sys/class/dmi/id/chassis_serial", fmt.Sprintf("CH%05d", n.Serial))
	n.mkdir("sys/bus/pci/devices")
	Kinds[n.Kind](n)
	n.installNVML()
	n.Write("parts.json", fmt.Sprintf(`{"GPUs":%s,"NICs":%s}`, must(json.Marshal(n.GPUs)), must(json.Marshal(n.NICs))))
}

// Repair undoes every fault, and logs that the drivers and cables are back.
func (n *Node) Repair() {
	n.keepCounters = true
	n.build()
	n.keepCounters = false
	for _, nic := range n.NICs {
		n.Log("mlx5_core "+nic.Address+": firmware version: 28.39.1002", "mlx5_core "+nic.Address+": Port module event: module 0, Cable plugged")
	}
	// The first ends what stood before; the second, what had come up as the driver probed.
	n.Log("NVRM: loading NVIDIA UNIX Open Kernel Module for x86_64", "NVRM: loading NVIDIA UNIX Open Kernel Module for x86_64")
}

// Reboot gives the node a new boot id and an empty log. Its hardware stays as it is.
func (n *Node) Reboot() {
	n.Write("proc/sys/kernel/random/boot_id", n.Read("proc/sys/kernel/random/boot_id")+"0")
	n.write("dev/kmsg", nil)
	n.Log("Linux version 6.8.0-60-generic")
}

// Flags point the exporter at this node.
func (n *Node) Flags() []string {
	return []string{
		"--path.sysfs=" + n.Path("sys"), "--path.procfs=" + n.Path("proc"), "--path.devfs=" + n.Path("dev"),
		"--path.kmsg=" + n.Path("dev/kmsg"), "--nvml.library=" + n.Library(), "--nvml.release-file=" + n.Path("release"),
	}
}

// Path is the full path of a file of the node.
func (n *Node) Path(name string) string { return filepath.Join(n.Root, name) }

// Read returns a file's content, trimmed.
func (n *Node) Read(name string) string {
	return strings.TrimSpace(string(must(os.ReadFile(n.Path(name)))))
}

// Write replaces a file in one step, adding the newline that sysfs does.
func (n *Node) Write(name, content string) { n.write(name, []byte(content+"\n")) }

func (n *Node) write(name string, content []byte) {
	path := n.Path(name)
	if n.unseen && createFile(path, content) == nil {
		return
	}
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		n.mkdir(filepath.Dir(name))
	case info.Mode().IsRegular():
		if bytes.Equal(must(os.ReadFile(path)), content) {
			return
		}
	case info.Mode()&fs.ModeNamedPipe != 0:
		// Whoever is blocked on it gets its answer at last.
		pipe := must(os.OpenFile(path, os.O_RDWR, 0))
		defer func() {
			must(pipe.Write(content))
			check(pipe.Close())
		}()
	}
	n.replace(name, func(temporary string) error { return os.WriteFile(temporary, content, 0o644) })
}

// replace makes the new file outside the tree, where no reader could list it.
func (n *Node) replace(name string, create func(path string) error) {
	temporary := n.Path(".new-" + rand.Text())
	check(create(temporary))
	check(os.Rename(temporary, n.Path(name)))
}

// Remove takes files or directories away.
func (n *Node) Remove(names ...string) {
	for _, name := range names {
		check(os.RemoveAll(n.Path(name)))
	}
}

// Block makes reads of a file hang until it is written again.
func (n *Node) Block(name string) {
	n.replace(name, func(path string) error { return unix.Mkfifo(path, 0o644) })
}

// Refuse makes reads of a file fail with EINVAL, as a driver's can.
func (n *Node) Refuse(name string) {
	n.replace(name, func(path string) error { return os.Symlink("/proc/self/ns/net", path) })
}

// Link makes name a relative symlink to target. Both are given from the node's root.
func (n *Node) Link(name, target string) {
	n.mkdir(filepath.Dir(name))
	dir := must(filepath.Rel(must(filepath.EvalSymlinks(n.Root)), must(filepath.EvalSymlinks(n.Path(filepath.Dir(name))))))
	relative := must(filepath.Rel(dir, target))
	if old, _ := os.Readlink(n.Path(name)); old != relative {
		n.replace(name, func(path string) error { return os.Symlink(relative, path) })
	}
}

// createFile fails if the file exists, or its directory does not.
func createFile(path string, content []byte) error {
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o644)
	if err != nil {
		return err
	}
	_, err = unix.Write(fd, content)
	return errors.Join(err, unix.Close(fd))
}

func (n *Node) mkdir(name string) { check(os.MkdirAll(n.Path(name), 0o755)) }

func (n *Node) writeAll(dir string, files map[string]string) {
	for name, content := range files {
		n.Write(dir+"/"+name, content)
	}
}

func check(err error) {
	if err != nil {
		panic(fmt.Errorf("simulated node: %w", err))
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
