package machine

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/test/harness"
)

func tree(t *testing.T, files map[string]string) *Source {
	root := t.TempDir() + "/[a]"
	for name, content := range files {
		harness.Check(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		harness.Check(t, os.WriteFile(filepath.Join(root, name), []byte(content), 0o755))
	}
	return &Source{Options: Options{Sysfs: root, Procfs: root, Rootfs: root}}
}

func TestTheSizeLeavesOutThreadsAndTheMemoryOfGPUs(t *testing.T) {
	const cpu, node = "devices/system/cpu/cpu", "devices/system/node/node"
	s := tree(t, map[string]string{
		cpu + "0/topology/thread_siblings_list": "0,2", cpu + "2/topology/thread_siblings_list": "0,2", cpu + "1/topology/thread_siblings_list": "1", cpu + "3/online": "0",
		node + "0/cpulist": "0-2", node + "0/meminfo": "Node 0 MemTotal:   8 kB\n", node + "1/cpulist": "\n", node + "1/meminfo": "Node 1 MemTotal:   99 kB\n",
	})
	if got := s.readSize(); got != (model.Size{MemoryBytes: 8192, Cores: 2}) {
		t.Errorf("got %+v", got)
	}
}

func TestOnlyTheNodesOwnDrivesAreListed(t *testing.T) {
	s := tree(t, map[string]string{
		"class/nvme/nvme0/address": "0000:c0:00.0\n", "class/nvme/nvme0/serial": "S1   \n", "class/nvme/nvme1/address": "traddr=192.0.2.1,trsvcid=4420",
		"class/nvme/nvme2/address": "0000:00:1f.0", "class/nvme/nvme2/model": "Amazon Elastic Block Store              ",
	})
	if got, err := s.listDrives(); err != nil || len(got) != 1 || got[0].Serial != "S1" {
		t.Errorf("got %+v and %v", got, err)
	}
}

func TestAPanicIsTheSameOnceSystemdHasMovedIt(t *testing.T) {
	const boot, shutdown = "~\x00~~\x00\x00reboot\x00\x00", "~\x00~~\x00\x00shutdown\x00"
	fresh := tree(t, map[string]string{"fs/pstore/dmesg-erst-1": "Panic#2 Part1\n", "fs/pstore/dmesg-erst-2": "Oops#1 Part1\n", "var/log/wtmp": shutdown + boot + boot}).readLastBoot()
	moved := tree(t, map[string]string{"var/lib/systemd/pstore/17/001/dmesg-erst-1": "Panic#2 Part1\n", "var/log/wtmp": boot + shutdown + boot}).readLastBoot()
	if len(fresh.Panics) != 1 || len(moved.Panics) != 1 || fresh.Panics[0] != moved.Panics[0] || fresh.Orderly || !moved.Orderly {
		t.Errorf("got %+v and %+v", fresh, moved)
	}
}

func TestTheTypeOfAMountIsThatOfTheTopmost(t *testing.T) {
	s := tree(t, map[string]string{"1/mountinfo": `1 0 8:1 / / rw - ext4 /dev/sda1 rw
2 1 0:2 / /home rw - autofs auto.home rw
3 2 0:3 / /home/ann rw - nfs4 a:/ann rw
4 1 0:4 / /my\040data rw - tmpfs none rw
5 4 0:5 / /my\040data rw shared:1 - lustre b:/c rw
`})
	for path, want := range map[string]string{"/home/ann": "nfs4", "/home/bob": "autofs", "/my data": "lustre", "/scratch": "", "/homes": ""} {
		if got, err := typeOfMount(s.Procfs, path); got != want || err != nil {
			t.Errorf("%s: got %q and %v", path, got, err)
		}
	}
}

func TestAScriptThatOthersCouldChangeIsRefused(t *testing.T) {
	root := tree(t, map[string]string{"good": "", "open": "", "group": "", "dir/file": "", "sticky/file": ""}).Rootfs
	for name, mode := range map[string]os.FileMode{"..": 0o755, "open": 0o757, "group": 0o775, "dir": 0o777, "sticky": 0o777 | os.ModeSticky} {
		harness.Check(t, os.Chmod(root+"/"+name, mode))
	}
	for name, target := range map[string]string{"link": "good", "to-open": "dir/file", "dir/to-good": root + "/good", "loop": "loop"} {
		harness.Check(t, os.Symlink(target, root+"/"+name))
	}
	for _, name := range strings.Fields("good sticky/file link -open -group -dir/file -to-open -dir/to-good -loop -absent") {
		file, refused := strings.CutPrefix(name, "-")
		if err := checkWriters(root + "/" + file); (err != nil) != refused {
			t.Errorf("%s: %v", file, err)
		}
	}
}
