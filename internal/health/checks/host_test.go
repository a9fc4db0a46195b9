package checks

import (
	"slices"
	"testing"
	"time"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/kernlog"
)

// host gives the node a healthy machine, and then changes that.
func host(change func(*model.MachineReading)) func(*node) {
	return func(n *node) {
		n.options.Expect.Mounts = []health.ExpectedMount{{Path: "/scratch", MinFreeRatio: 0.05}, {Path: "/home"}}
		n.options.Scripts = []model.Script{{Name: "own"}, {Name: "strict", OneIsCritical: true}}
		roomy := func() *model.MountUsage {
			return &model.MountUsage{Bytes: 100, FreeBytes: 50, Inodes: 100, FreeInodes: 50}
		}
		n.Machine = &model.MachineReading{
			Size:    model.Size{MemoryBytes: 1000e9, Cores: 64},
			Drives:  []model.Drive{{Name: "nvme0", Address: "d0", Serial: "A", State: "live"}, {Name: "nvme1", Address: "d1", Serial: "B", State: "live"}},
			Mounts:  []model.Mount{{Path: "/scratch", Type: "xfs", Usage: roomy()}, {Path: "/home", Type: "nfs4", Usage: roomy()}},
			Scripts: []model.ScriptRun{{Name: "own"}, {Name: "strict"}},
			BMC:     &model.BMCReading{Log: &model.BMCLog{}},
		}
		change(n.Machine)
	}
}

type machine = model.MachineReading

var (
	wholeHost = host(func(*machine) {})
	driveGone = host(func(m *machine) { m.Drives = m.Drives[:1] })
	unmounted = host(func(m *machine) { m.Mounts[0] = model.Mount{Path: "/scratch"} })
	smaller   = host(func(m *machine) { m.MemoryBytes, m.Cores = 969e9, 63 })
	powerLost = host(func(m *machine) {
		m.BMC.Log.Events = []model.BMCEvent{{SensorID: model.SensorID{Type: 9, ReadingType: 0x6f}, State: 4}}
	})
)

func panics(records ...string) func(*node) {
	return host(func(m *machine) { m.LastBoot.Panics = records })
}
func exits(own, strict int) func(*node) {
	return host(func(m *machine) { m.Scripts[0].ExitCode, m.Scripts[1].ExitCode = own, strict })
}

func corrected(count uint64) func(*node) {
	return func(n *node) {
		host(func(m *machine) { m.MemoryErrors = &model.MemoryErrors{Corrected: count} })(n)
		n.Host.BootTime = bootTime.Add(-time.Hour)
	}
}

func imex(state string) func(*node) {
	return func(n *node) { n.options.Expect.IMEX, n.Machine = true, &machine{IMEX: &model.IMEX{State: state}} }
}

var hostScenarios = map[string]scenario{
	"a drive's own word": {
		is("disk_failed d0", host(func(m *machine) { m.Drives[0].State = "dead" }), logs(kernlog.NVMeDisabled, "", 0)),
		is("disk_failed d0 contact_vendor", host(func(m *machine) { m.Drives[0].Warnings = 9 })),
		is("disk_failed d1 warning check_cooling", host(func(m *machine) { m.Drives[1].Warnings = 2 })),
		is("", wholeHost), is("", host(func(m *machine) { m.Drives[0].State = "resetting" })),
	},
	"a drive that is gone":         {is("", wholeHost), is("disk_failed d1", driveGone), is("disk_failed d1", driveGone).rebooted(), is("", driveGone, forgets("B")), is("", driveGone)},
	"one that is replaced":         {is("", wholeHost), is("", host(func(m *machine) { m.Drives[1].Serial = "C" })), is("", host(func(m *machine) { m.Drives[1].Serial, m.Drives[1].Address = "C", "d2" }))},
	"one that a VM has":            {is("", wholeHost), is("", driveGone, func(n *node) { n.Machine.TakenDrives = []string{"d1"} })},
	"a drive hides its mount":      {is("", wholeHost), is("disk_failed d1", unmounted, func(n *node) { n.Machine.Drives[1].State = "dead" }, logs(kernlog.FileSystemFailed, "", 0))},
	"a file system":                {is("filesystem_failed", logs(kernlog.FileSystemFailed, "", 0)), is("filesystem_failed warning", logs(kernlog.VolumeFailed, "", 0))},
	"a mount that was never there": {is("mount_unavailable /scratch fix_config", unmounted), is("", wholeHost), is("mount_unavailable /scratch critical fix_config", unmounted).restarted()},
	"mounts that are full": {
		is("mount_unavailable /scratch critical fix_config", host(func(m *machine) { m.Mounts[0].Usage.FreeInodes, m.Mounts[1].Usage.FreeBytes = 4, 1 })),
		is("mount_unavailable /home fix_config", host(func(m *machine) { m.Mounts[1].Usage.FreeBytes = 0 })),
	},
	"a shared mount that hangs": {is("mount_unavailable /home", host(func(m *machine) { m.Mounts[1].Hung = true }), logs(kernlog.NFSNotResponding, "", 0))},
	"an automount":              {is("", host(func(m *machine) { m.Mounts[1] = model.Mount{Path: "/home", Type: "autofs"} }))},
	"a machine that has shrunk": {
		is("", wholeHost), is("", smaller), is("", host(func(m *machine) { m.MemoryBytes = 990e9 })).rebooted(),
		is("host_memory_missing, host_cpu_missing", smaller).rebooted(), is("", smaller, forgets("node")), is("", smaller).rebooted(),
	},
	"corrected errors": {
		is("", corrected(999)), is("", corrected(999)).after(25 * time.Hour), is("", corrected(1500)), is("host_memory_failing", corrected(2000)),
		is("host_memory_failing", corrected(2000)).after(50 * time.Hour), is("", corrected(2001)).after(75 * time.Hour),
	},
	"an uncorrected one": {is("host_memory_uncorrected", host(func(m *machine) { m.MemoryErrors = &model.MemoryErrors{Uncorrected: 1} }))},
	"scripts": {
		is("site_script strict, site_script own warning", exits(1, 1)), is("site_script own", exits(2, 0)),
		is("site_script own", exits(3, 0)), is("", wholeHost), is("site_script?script_failed", exits(127, 0)),
	},
	"IMEX":                         {is("", imex("READY")), is("imex_down warning", imex("WAITING_FOR_PEERS")), is("imex_down", imex(""))},
	"old signs of a crash":         {is("", panics("a")), is("", panics("a")).restarted(), is("", panics("a")).rebooted()},
	"a loss of power":              {is("", wholeHost), is("unclean_reboot", powerLost).rebooted(), is("", powerLost).after(2 * time.Hour), is("", powerLost).rebooted()},
	"one after a shutdown":         {is("", wholeHost), is("", powerLost, func(n *node) { n.Machine.LastBoot.Orderly = true }).rebooted()},
	"one that the node outlived":   {is("", wholeHost), is("", wholeHost).rebooted(), is("", powerLost), is("", powerLost).rebooted()},
	"a BMC that was not read then": {is("", noBMC), is("", powerLost).rebooted()},
	"the firmware's word":          {is("", wholeHost), is("unclean_reboot", wholeHost, logs(kernlog.LastBootCrashed, "", 0)).rebooted()},
	"three panics": {
		is("", wholeHost), is("unclean_reboot", panics("a")).rebooted(), is("unclean_reboot", panics("a", "b")).rebooted(), is("unclean_reboot", panics("c")).rebooted(),
		is("repeated_fault investigate, unclean_reboot", panics("c")), is("repeated_fault investigate", panics("c")).rebooted(), is("", panics("c"), repaired("node")),
	},
}

func TestAnUncleanRebootNamesTheJobsOfTheBootBefore(t *testing.T) {
	runs := func(id string) func(*node) {
		return func(n *node) { n.Owners = &model.OwnersReading{Jobs: []model.Job{{Address: "g1.0", ID: id}}} }
	}
	results := scenario{is("", wholeHost, runs("7")), is("unclean_reboot", panics("a"), runs("8")).rebooted(), is("unclean_reboot", panics("a"), runs("8")).restarted()}.run(t)
	if h := results[2].History; len(h.Incidents) != 1 || !slices.Equal(h.Incidents[0].Jobs, []string{"7"}) || len(h.Reboots(time.Time{})) != 1 {
		t.Errorf("got %+v", h)
	}
}
