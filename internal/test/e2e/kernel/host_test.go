//go:build kernel

package kernel

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"gpu_node_exporter/internal/test/harness"
)

// hostMachine has a BMC, two drives, and a store for the record of a panic. It reboots after one.
// QEMU 7.2 crashes if the BMC is connected before its device exists, which reconnect avoids.
const hostMachine = `-machine q35 -accel tcg -m 512 -nodefaults -display none -serial stdio -device e1000,netdev=net,romfile=,addr=5
	-chardev socket,id=c,host=127.0.0.1,port=PORT,reconnect=1 -device ipmi-bmc-extern,id=b,chardev=c -device isa-ipmi-kcs,bmc=b
	-drive file=DIR/state,if=none,id=d0,format=raw -device nvme,id=state,drive=d0,serial=STATE,addr=6
	-drive file=DIR/scratch,if=none,id=d1,format=raw -device nvme,id=scratch,drive=d1,serial=SCRATCH,addr=7
	-object memory-backend-file,id=e,mem-path=DIR/erst,size=0x10000,share=on -device acpi-erst,memdev=e,addr=8`

const scratchDrive = "0000:00:07.0"

// sensorRecord gives ipmi_sim a sensor, and a full record for a threshold or a compact one for any other.
func sensorRecord(number, kind, readingType byte, name string) string {
	record := make([]byte, 32)
	if record[3] = 2; readingType == 1 {
		record = append(record, make([]byte, 16)...)
		record[3] = 1
	}
	record[2], record[4], record[5], record[7], record[12], record[13] = 0x51, byte(len(record)+len(name)-5), 0x20, number, kind, readingType
	record[len(record)-1] = 0xc0 | byte(len(name))
	commands := fmt.Sprintf("main_sdr_add 0x20 % #x\nsensor_add 0x20 0 %d %d %d\n", append(record, name...), number, kind, readingType)
	if readingType == 1 {
		commands += fmt.Sprintf("sensor_set_threshold 0x20 0 %d settable 111111 120 110 100 3 5 7\nsensor_set_value 0x20 0 %[1]d 50 0\n", number)
	}
	return commands + fmt.Sprintf("sensor_set_event_support 0x20 0 %d enable scanning per-state%s\n", number, strings.Repeat(" 000111111111111", 4))
}

type bmcSimulator struct {
	*harness.Process
	console io.Writer
	port    string
}

func startBMC(t *testing.T, dir string) bmcSimulator {
	_, port, _ := strings.Cut(harness.FreeAddress(t), ":")
	harness.Check(t, os.WriteFile(dir+"/bmc.conf", []byte("name \"t\"\nset_working_mc 0x20\nserial 15 127.0.0.1 "+port+" codec VM\n"), 0o644))
	harness.Check(t, os.WriteFile(dir+"/bmc.emu", []byte("mc_setbmc 0x20\nmc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02\nsel_enable 0x20 1000 0x0a\n"+
		sensorRecord(1, 4, 1, "FAN1")+sensorRecord(2, 1, 1, "Inlet Temp")+sensorRecord(3, 8, 0x6f, "PS1 Status")+sensorRecord(4, 8, 0x6f, "PS2 Status")+
		sensorRecord(5, 8, 0x6f, "Empty Bay")+sensorRecord(6, 8, 0x0b, "PS Redundancy")+
		"sensor_set_bit 0x20 0 3 0 1 0\nsensor_set_bit 0x20 0 4 0 1 0\nsensor_set_bit 0x20 0 6 0 1 0\nmc_enable 0x20\n"), 0o644))
	command := exec.Command("ipmi_sim", "-c", dir+"/bmc.conf", "-f", dir+"/bmc.emu", "-s", dir)
	console := harness.Must(command.StdinPipe())(t)
	b := bmcSimulator{harness.Spawn(t, command), console, port}
	harness.Eventually(t, func() error {
		if !strings.Contains(b.Output(), ">") {
			return fmt.Errorf("ipmi_sim has printed no prompt: %s", b.Output())
		}
		return nil
	})
	return b
}

// says wants words from check, which unlike serve does not wait for the next poll.
func (g *guest) says(words ...string) {
	g.t.Helper()
	harness.Eventually(g.t, func() error {
		output := strings.Join(strings.Fields(g.run("gpu_node_exporter check --timeout=50s || true")), " ")
		for _, want := range words {
			if !strings.Contains(output, want) {
				return fmt.Errorf("check does not say %q: %s", want, output)
			}
		}
		return nil
	})
}

// startHost mounts the drives by their addresses, since their numbers vary.
const startHost = `mkdir -p /var/lib/gpu_node_exporter /scratch /shared /etc/gpu_node_exporter; mount -t pstore pstore /sys/fs/pstore
	disk() { basename /sys/bus/pci/devices/0000:00:0$1.0/nvme/*/nvme*n1; }
	mount -t ext4 -o sync /dev/$(disk 6) /var/lib/gpu_node_exporter; mount -t ext4 -o errors=remount-ro /dev/$(disk 7) /scratch; disk 7 >/tmp/scratch
	echo 'expect: {mounts: [{path: /scratch, min_free_ratio: 0.2}]}' >/etc/gpu_node_exporter/config.yml
	gpu_node_exporter >/dev/console 2>&1 &`

func TestTheHostsPartsOnARealKernel(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, drive := range []string{"/state", "/scratch"} {
		if got := harness.RunCommand(t, exec.Command("/usr/sbin/mke2fs", "-q", "-t", "ext4", dir+drive, "16M")); got.Code != 0 {
			t.Fatal(got)
		}
	}
	bmc := startBMC(t, dir)
	g := boot(t, strings.NewReplacer("DIR", dir, "PORT", bmc.port).Replace(hostMachine))
	g.run(startHost)
	g.await(harness.Healthy, harness.Counts(1, "gpunode_poll_age_seconds", "source", "bmc"))
	g.says("OK: ")

	fmt.Fprint(bmc.console, "sensor_set_value 0x20 0 1 4 1\nsensor_set_value 0x20 0 2 125 1\nsensor_set_bit 0x20 0 3 1 1 1\nsensor_set_bit 0x20 0 4 0 0 1\n")
	g.says("critical host_temperature Inlet Temp", "warning fan_failed FAN1", "critically slow; see record", "PS1 Status: the BMC says: failed; see record",
		"PS2 Status: it was there before")
	fmt.Fprint(bmc.console, "sensor_set_value 0x20 0 1 50 1\nsensor_set_value 0x20 0 2 50 1\nsensor_set_bit 0x20 0 3 1 0 1\nsensor_set_bit 0x20 0 4 0 1 1\n")
	g.says("OK: ")
	harness.Check(t, syscall.Kill(bmc.Cmd.Process.Pid, syscall.SIGSTOP))
	g.says("UNKNOWN: ", "bmc_silent")
	harness.Check(t, syscall.Kill(bmc.Cmd.Process.Pid, syscall.SIGCONT))

	g.command("qom-set /machine/peripheral/scratch smart_critical_warning 8")
	g.says("critical disk_failed "+scratchDrive, "serial SCRATCH: it has made itself read-only")
	g.command("qom-set /machine/peripheral/scratch smart_critical_warning 0")
	g.run("dd if=/dev/zero of=/scratch/big bs=1M count=12 2>/dev/null || true; sync")
	g.says("critical mount_unavailable /scratch", "of its bytes are free")
	g.run("rm /scratch/big; sync; echo test >/sys/fs/ext4/$(cat /tmp/scratch)/trigger_fs_error")
	g.says("CRITICAL: filesystem_failed")
	g.run("umount /scratch; mount -t ext4 /dev/$(cat /tmp/scratch) /scratch")
	g.says("OK: ")

	// A FUSE mount whose server never answers hangs as a dead NFS server does.
	g.run(`(exec 3<>/dev/fuse; mount -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0 dead /shared; exec sleep 600) >/dev/null 2>&1 &
		until grep -q /shared /proc/mounts; do sleep 1; done
		echo 'expect: {mounts: [{path: /shared}]}' >/etc/gpu_node_exporter/config.yml; killall -HUP gpu_node_exporter`)
	g.await(harness.Has(1, "gpunode_finding", "check", "mount_unavailable", "device", "/shared", "severity", "warning"))
	g.run("umount /scratch; echo 1 >/sys/bus/pci/devices/" + scratchDrive + "/remove")
	g.await(harness.Has(1, "gpunode_finding", "check", "disk_failed", "device", scratchDrive))

	_, _ = g.shell.Try("echo c >/proc/sysrq-trigger", 5*time.Second)
	g.shell.AwaitBoot(t)
	g.run(startHost)
	g.await(harness.Finds("unclean_reboot"))
}

// The guest has no GPU, so its diag proves nothing, and the node must stay out.
func TestARepairOutlastsARealReboot(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, drive := range []string{"/state", "/scratch"} {
		harness.Check(t, exec.Command("/usr/sbin/mke2fs", "-q", "-t", "ext4", dir+drive, "16M").Run())
	}
	g := boot(t, strings.NewReplacer("DIR", dir, "PORT", startBMC(t, dir).port).Replace(hostMachine))
	g.run(startHost)
	g.await(harness.Healthy)
	g.run(`echo 'NVRM: nvGpuOpsReportFatalError: uvm encountered global fatal error 0x60, requiring os reboot to recover.' >/dev/kmsg
		printf '#!/applets/sh\n[ "$1" = reboot ] && (sleep 3; reboot -f) >/dev/null 2>&1 &\n' >/bin/systemctl; chmod +x /bin/systemctl`)
	const repair = "gpu_node_exporter repair --kernlog.include-userspace --allow=reset,reboot 2>&1 || true"
	before := g.run("cat /proc/sys/kernel/random/boot_id")
	if output := g.run(repair); !strings.Contains(output, "about to reboot") {
		t.Fatal(output)
	}
	harness.Eventually(t, func() error {
		if now, err := g.shell.Try("cat /proc/sys/kernel/random/boot_id", 5*time.Second); err != nil || strings.TrimSpace(now) == strings.TrimSpace(before) || now == "" {
			return fmt.Errorf("no reboot yet: %w", err)
		}
		return nil
	})
	g.run(startHost)
	g.await(harness.Finds("repair_unfinished"))
	if output := strings.Join(strings.Fields(g.run(repair)), " "); !strings.Contains(output, "done reboot_node") || !strings.Contains(output, "failed diag") {
		t.Error(output)
	}
	g.await(harness.Finds("repair_failed"))
}
