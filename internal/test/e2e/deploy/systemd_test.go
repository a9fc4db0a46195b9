//go:build deploy

package deploy

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

func TestUnitPassesSystemdAnalyze(t *testing.T) {
	t.Parallel()
	unit := install(t) + "/lib/systemd/system/gpu_node_exporter.service"
	// verify only warns of a misspelt setting.
	if outcome := harness.RunCommand(t, exec.Command("systemd-analyze", "verify", unit)); outcome.Code != 0 || strings.Contains(outcome.Stderr, "gpu_node_exporter") {
		t.Errorf("%+v", outcome)
	}
	run(t, "systemd-analyze", "security", "--offline=true", "--threshold=30", unit)
}

// guestInit leaves the initramfs, in which no service or container could have mounts of its own. The command to run follows it.
const guestInit = `#!/guest/bin/busybox sh
b=/guest/bin/busybox
$b mkdir /new && $b mount -t tmpfs -o mode=755 none /new && $b cp -a /guest/. /new
$b chroot /new /bin/busybox --install -s /bin
exec $b switch_root /new `

// buildGuest makes an initramfs of this machine's systemd and dpkg, a deb of the usual build, and the node.
func buildGuest(t *testing.T, node *simnode.Node) (initramfs string) {
	dir := t.TempDir()
	root := dir + "/guest"
	write(t, dir+"/init", guestInit+"/lib/systemd/systemd --unit=guest.service\n", 0o755)
	flags := strings.Join(harness.Flags(node, "--path.kmsg=/dev/kmsg", "--kernlog.include-userspace"), " ")
	flags = strings.NewReplacer("--path.state=", "", "--nvml.release-file="+node.Path("release"), "", node.Root, "/node").Replace(flags)
	for name, content := range map[string]string{
		"etc/os-release": "ID=guest\n", "etc/machine-id": "", "var/tmp/.keep": "", "var/lib/dpkg/status": "",
		"etc/passwd": "root:x:0:0::/:/bin/sh\n", "etc/group": "root:x:0:\n",
		"etc/default/gpu_node_exporter":     `NODE_FLAGS="` + flags + "\"\n",
		"etc/systemd/system.conf":           "[Manager]\nDefaultStandardOutput=tty\n",
		"etc/systemd/system/sysinit.target": "[Unit]\n",
		"etc/systemd/system/guest.service":  "[Service]\nExecStart=/bin/sh /guest.sh\n",
		// This stands for a slurmd that starts a job at once.
		"etc/systemd/system/slurmd.service": "[Service]\nType=oneshot\nExecStart=/bin/wget -q -O /slurmd.verdict http://127.0.0.1:10940/-/verdict?wait=1ms\n",
		// Unlike NVML, the stand-in writes beside itself.
		"etc/systemd/system/gpu_node_exporter.service.d/standin.conf": "[Service]\nReadWritePaths=/node/nvidia\n",
		"guest.sh": read(t, "testdata/guest.sh"),
		"xid":      simnode.XidLine(node.GPUs[2].Address, 119, "Timeout") + "\n",
	} {
		write(t, filepath.Join(root, name), content, 0o644)
	}
	run(t, "bash", "-ec", `cd "$0"; mkdir -p bin proc sys dev run tmp; cp "$1/root/bin/busybox" bin; cp -a "$2" node
		programs="/lib/systemd/systemd $(ls /lib/systemd/systemd-executor 2>/dev/null || true) $(echo /usr/bin/{systemctl,dpkg,dpkg-deb,dpkg-split,tar,perl})"
		cp -L --parents $programs /usr/bin/deb-systemd-{helper,invoke} $(ldd $programs "$3" | grep -o '/[^ ]* (' | cut -d' ' -f1 | sort -u) .
		cp -a --parents /usr/lib/*/perl-base /usr/share/dpkg/*table .
		(cd "$4" && SOURCE_DATE_EPOCH=1800000000 MAINTAINER=test deploy/release/package.sh amd64 "$3" v1.0.0 "$0/.."); mv ../*.deb exporter.deb
		chmod 755 . node; cd ..; find init guest | cpio --quiet -o -H newc >initramfs`,
		root, harness.Tool(t, "guest-kernel"), node.Root, harness.Binary(t), simnode.Repository())
	return dir + "/initramfs"
}

// bootGuest returns what testdata/guest.sh has observed, by name.
func bootGuest(t *testing.T, initramfs string) map[string]string {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	output := t.TempDir() + "/observed"
	console := harness.RunCommand(t, exec.CommandContext(ctx, "qemu-system-x86_64", "-machine", "q35", "-accel", "tcg", "-m", "768", "-nodefaults",
		"-display", "none", "-no-reboot", "-serial", "stdio", "-serial", "file:"+output, "-device", "pcie-root-port,chassis=1,addr=1",
		"-kernel", harness.Tool(t, "guest-kernel")+"/vmlinuz", "-initrd", initramfs, "-append", "console=ttyS0 quiet panic=-1 no_timer_check"))
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the console:\n%s%s", console.Stdout, console.Stderr)
		}
	})
	observed := map[string]string{}
	for section := range strings.SplitSeq(strings.ReplaceAll(read(t, output), "\r", ""), "== ") {
		name, content, _ := strings.Cut(section, "\n")
		observed[name] = content
	}
	if _, ok := observed["end"]; !ok {
		t.Fatalf("the guest did not get to the end: %q", observed)
	}
	return observed
}

// The kernel log and one port's configuration space are the guest kernel's own, and guarded by it.
// It runs alone: emulation needs all the CPU that it can get.
func TestUnitUnderRealSystemd(t *testing.T) {
	node := harness.NewHGX(t)
	config := simnode.Device(node.PCIPath(node.NICs[0].Address)[2]) + "/config"
	node.Remove(config)
	harness.Check(t, os.Symlink("/sys/bus/pci/devices/0000:00:01.0/config", node.Path(config)))
	management := node.NICs[7]
	node.Remove(simnode.Device(management.Address) + "/vpd")
	write(t, node.Path(simnode.Device(management.Address)+"/vpd"), "SMDL=SW_MNG", 0o600)

	observed := bootGuest(t, buildGuest(t, node))
	wantText(t, observed["process"], "CapEff:\t0000000400200004", "NoNewPrivs:\t1", "Seccomp:\t2")
	if strings.Contains(observed["process"], "Uid:\t0\t") {
		t.Error("it runs as root")
	}
	wantText(t, observed["installed"], "ActiveState=active\n", "UnitFileState=enabled\n")
	wantText(t, observed["purged"], "ActiveState=inactive\n", "LoadState=not-found\n", "left: .\n")
	if verdict := observed["slurmd"]; !strings.Contains(verdict, `"check":"xid"`) || strings.Contains(verdict, `"starting"`) {
		t.Errorf("slurmd started before the first verdict: %s", verdict)
	}
	wantText(t, observed["stopped"], "Result=success\n", "ExecMainStatus=0\n", "\n8\n")

	allGPUs := harness.Counts(8, "gpunode_gpu_temperature_celsius")
	nothingUnknown := harness.Lacks("gpunode_check_unknown")
	withheld := func(check string) harness.Condition {
		return harness.Has(1, "gpunode_check_unknown", "check", check, "reason", "no_privilege")
	}
	xidOnce := []harness.Condition{allGPUs, harness.Finds("xid " + node.GPUs[2].Address), harness.Has(1, "gpunode_gpu_xid_errors_total", "xid", "119")}
	for name, conditions := range map[string][]harness.Condition{
		"started":   {harness.Healthy, allGPUs, harness.Lacks("gpunode_rdma_port_info", "device", management.Name)},
		"released":  {harness.Lacks("gpunode_gpu_temperature_celsius"), harness.Finds()},
		"xid":       {harness.Finds("xid " + node.GPUs[2].Address)},
		"reloaded":  {harness.Has(1, "gpunode_finding", "check", "xid", "severity", "warning")},
		"restarted": xidOnce,
		"killed":    xidOnce,

		"without CAP_SYSLOG CAP_SYS_ADMIN": {allGPUs, withheld("xid"), harness.Finds()},
		"without CAP_SYS_ADMIN":            {allGPUs, withheld("acs_redirect"), harness.Finds("xid " + node.GPUs[2].Address)},
		"without CAP_DAC_READ_SEARCH":      {allGPUs, nothingUnknown, harness.Counts(1, "gpunode_rdma_port_info", "device", management.Name)},
	} {
		if err := harness.Must(harness.ParseScrape(observed[name]))(t).Meets(conditions...); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
