//go:build kernel

// Package kernel tests the real binary on a real Linux kernel, in QEMU.
package kernel

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/harness"
)

// The addresses that the devices below get.
const (
	lonePort, switchPort = "0000:00:01.0", "0000:00:02.0"
	loneGPU, switchedGPU = "0000:01:00.0", "0000:04:00.0"
	card                 = "0000:05:00.0"
)

const gpuMachine = `-machine q35 -accel tcg -m 512 -nodefaults -display none -no-reboot -serial stdio
	-global ICH9-LPC.acpi-pci-hotplug-with-bridge-support=off
	-device pcie-root-port,id=rp1,chassis=1,addr=1,x-speed=16,x-width=16
	-blockdev null-co,node-name=n0 -device virtio-blk-pci,id=gpu0,bus=rp1,drive=n0,class=0x0302,aer=on
	-device pcie-root-port,id=rp2,chassis=2,addr=2,x-speed=8,x-width=8
	-device x3130-upstream,id=up,bus=rp2
	-device xio3130-downstream,id=dn1,bus=up,chassis=3,addr=0 -device xio3130-downstream,id=dn2,bus=up,chassis=4,addr=1
	-blockdev null-co,node-name=n1 -device virtio-blk-pci,id=gpu1,bus=dn1,drive=n1,class=0x0302,aer=on
	-blockdev null-co,node-name=n2 -device virtio-blk-pci,id=hca0,bus=dn2,drive=n2,class=0x0207,aer=on
	-device e1000,netdev=net,romfile=,addr=5
	-netdev user,id=roce,restrict=on,net=10.0.3.0/24,ipv6=off -device e1000,netdev=roce,romfile=,addr=6`

// No emulated device takes a vendor id, so the GPUs get theirs from a bind mount.
const initScript = `#!/bin/busybox sh
/bin/busybox mkdir -p /applets
/bin/busybox --install -s /applets
export PATH=/bin:/applets
mount -t proc proc /proc; mount -t sysfs sysfs /sys; mount -t devtmpfs dev /dev
for module in /modules/*; do insmod $module; done
echo 0x10de > /tmp/vendor
for gpu in ` + loneGPU + " " + switchedGPU + `; do mount -o bind /tmp/vendor /sys/bus/pci/devices/$gpu/vendor; done
echo nobody:x:65534:65534::/:/applets/sh > /etc/passwd
chmod 755 /
/bin/ip link set lo up; /bin/ip addr add 10.0.2.15/24 dev eth0; /bin/ip link set eth0 up
exec nc -ll -p 23 -e /applets/sh
`

type guest struct {
	t                *testing.T
	shell            harness.GuestShell
	metrics, monitor string
}

func boot(t *testing.T, machine string) *guest {
	t.Helper()
	parts, dir := harness.Tool(t, "guest-kernel"), t.TempDir()
	g := &guest{t: t, shell: harness.GuestShell(harness.FreeAddress(t)), metrics: harness.FreeAddress(t), monitor: filepath.Join(dir, "monitor")}
	harness.Check(t, os.WriteFile(dir+"/init", []byte(initScript), 0o755))
	pack := exec.Command("sh", "-ec", `cp -a "$1/root" root; cp init root/; cp "$2" root/bin/
		cp -Ln --parents $(ldd "$2" | grep -o '/[^ ]*') root/ || true
		cd root; find . | cpio --quiet -o -H newc -R 0:0 > ../initrd`, "pack", parts, harness.Binary(t))
	if pack.Dir = dir; harness.RunCommand(t, pack).Code != 0 {
		t.Fatal("the initramfs could not be packed")
	}
	harness.Spawn(t, exec.Command("qemu-system-x86_64", append(strings.Fields(machine),
		"-kernel", parts+"/vmlinuz", "-initrd", dir+"/initrd", "-append", "console=ttyS0 loglevel=1 panic=-1 printk.devkmsg=on",
		"-monitor", "unix:"+g.monitor+",server=on,wait=off",
		"-netdev", fmt.Sprintf("user,id=net,restrict=on,hostfwd=tcp:%s-:23,hostfwd=tcp:%s-:10940", g.shell, g.metrics))...))
	g.shell.AwaitBoot(t)
	return g
}

// run runs a shell script in the guest.
func (g *guest) run(script string) string {
	g.t.Helper()
	return g.shell.Run(g.t, script)
}

// command gives QEMU's monitor a command.
func (g *guest) command(line string) {
	g.t.Helper()
	connection := harness.Must(net.Dial("unix", g.monitor))(g.t)
	defer func() { _ = connection.Close() }()
	fmt.Fprintln(connection, line)
	// The second prompt comes once the command has run.
	for answer, prompts := bufio.NewReader(connection), 0; prompts < 2; {
		if strings.HasSuffix(harness.Must(answer.ReadString(')'))(g.t), "(qemu)") {
			prompts++
		}
	}
}

func (g *guest) await(conditions ...harness.Condition) *harness.Scrape {
	g.t.Helper()
	return harness.AwaitAt(g.t, g.metrics, conditions...)
}

// verdict wants these findings, each as "CHECK DEVICE", from the metric and from check.
func (g *guest) verdict(status string, findings ...string) {
	g.t.Helper()
	g.await(harness.Finds(findings...))
	output := strings.Join(strings.Fields(g.run("gpu_node_exporter check || true")), " ")
	for _, want := range append(findings, status+": ") {
		if !strings.Contains(output, want) {
			g.t.Errorf("check does not say %q: %s", want, output)
		}
	}
}
