package checks

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/cause"
	"gpu_node_exporter/internal/model/kernlog"
)

var diskFailedCheck = &health.Check{
	Name: "disk_failed", Summary: "NVMe drive failed",
	Category: health.Hardware, Severity: model.Critical, Needs: []health.Need{health.KernelLog}, Forgettable: true,
	Run: checkDisks,
	Meaning: "An NVMe drive is dead or has made itself read-only, or one that was there before is gone. It is a warning while the kernel is still resetting the drive, " +
		"and for the other warnings of its SMART log. A cloud's network volumes, and a drive that a VM or SPDK has taken, give no finding.",
	Confirm: "`nvme list`, `nvme smart-log /dev/nvmeN`, and `dmesg | grep nvme`.",
	Remedies: []health.Remedy{
		{Action: action.PowerCycle, Advice: "Drain the node and power it off and on. If the drive is still missing or fails again, have it replaced. If it was removed on purpose, forget it."},
		{Action: action.ContactVendor, Advice: "Copy what is needed from the drive, and have it replaced."},
		{Action: action.CheckCooling, Advice: "Check the fans and the airflow over the drive."},
		{Action: action.Investigate, Advice: "See whether the drive comes back. If the fault returns, have it replaced."},
	},
}

var filesystemFailedCheck = &health.Check{
	Name: "filesystem_failed", Summary: "file system has shut down",
	Category: health.Hardware, Severity: model.Critical, Needs: []health.Need{health.KernelLog}, Cause: cause.Hardware,
	Run:      checkFileSystems,
	HiddenBy: []health.Cause{anyDrive.By(diskFailedCheck)},
	Meaning: "The kernel has shut an ext4, XFS or Btrfs file system down or made it read-only, after an error. The finding stays until it is unmounted, or until a reboot. " +
		"On a network volume or an image it is a warning for an hour.",
	Confirm:  "`dmesg | grep -e EXT4-fs -e XFS -e BTRFS`.",
	Remedies: []health.Remedy{{Action: action.Investigate, Advice: "Drain the node, check the drive or the volume under the file system, then repair and mount it again."}},
}

var mountUnavailableCheck = &health.Check{
	Name: "mount_unavailable", Summary: "mount is missing, full or hung",
	Category: health.Hardware, Severity: model.Warning, Needs: []health.Need{health.KernelLog}, Cause: cause.Setup,
	Run:      checkMounts,
	HiddenBy: []health.Cause{anyDrive.By(diskFailedCheck)},
	Meaning: "A path under `expect.mounts` is not mounted, has too few bytes or inodes free, or has not answered within 5 s. That is critical if its file system is a local one. " +
		"Or within the last hour the kernel lost an NFS or Lustre server, and has not reported it back. A fault of shared storage is only a warning, since it hits every node.",
	Confirm: "`findmnt`, `timeout 5 df`, and `dmesg | grep -e 'nfs: server' -e Lustre`.",
	Remedies: []health.Remedy{
		{Action: action.Investigate, Advice: "Check the drive or the file server, and the network between it and this node."},
		{Action: action.FixConfig, Advice: "Mount the file system, or free space on it."},
	},
}

// driveWarnings are the bits of the SMART log's first byte, the most severe first.
var driveWarnings = []struct {
	bit      uint8
	words    string
	severity model.Severity
	action   action.Action
}{
	{3, "it has made itself read-only", model.Critical, action.ContactVendor},
	{2, "it says that it is no longer reliable", model.Warning, action.ContactVendor},
	{0, "it has few spare blocks left", model.Warning, action.ContactVendor},
	{4, "the backup of its cache has failed", model.Warning, action.ContactVendor},
	{1, "its temperature is past a limit", model.Warning, action.CheckCooling},
}

// checkDisks falls back on the kernel log, which names no address, for a drive that was gone before the exporter first ran.
func checkDisks(v *health.View, r *health.Report) {
	findings := driveFindings(v, r)
	if !slices.ContainsFunc(findings, func(f model.Finding) bool { return f.Action == action.PowerCycle }) {
		loggedByNode(kernlog.NVMeDisabled)(v, r)
		for _, entry := range v.UnresolvedFaults(kernlog.NVMeDown) {
			f := loggedFinding("", entry)
			f.Severity, f.Action = model.Warning, action.Investigate
			r.Add(f)
		}
	}
	for _, f := range findings {
		r.Add(f)
	}
}

func driveFindings(v *health.View, r *health.Report) (findings []model.Finding) {
	known, recognized := v.KnownMachine()
	if v.Machine == nil || v.Machine.Failure != nil {
		for _, f := range r.Earlier() {
			if !f.Device.IsNode() {
				findings = append(findings, f)
			}
		}
		if v.Machine != nil {
			r.Incomplete(model.Unreadable)
		}
		return findings
	}
	add := func(p model.Part, severity model.Severity, todo action.Action, evidence string) {
		f := model.FindingOn(p, evidence)
		f.Severity, f.Action = severity, todo
		findings = append(findings, f)
	}
	for _, d := range v.Machine.Drives {
		switch {
		case d.State == "dead":
			add(d.Part(), model.Critical, action.PowerCycle, "the kernel has given it up")
		case d.State != "live":
			r.Skip(d.Part().Device())
		case d.WarningsFailure != nil:
			r.Unknown(d.Part().Device(), d.WarningsFailure.Reason)
		}
		for _, w := range driveWarnings {
			if d.Warnings&(1<<w.bit) != 0 {
				add(d.Part(), w.severity, w.action, w.words)
			}
		}
	}
	if !recognized {
		r.AllUnknown(health.Skipped)
	}
	for _, p := range known.Parts {
		switch {
		case p.Kind != model.KindDisk || slices.ContainsFunc(v.Machine.Drives, func(d model.Drive) bool { return d.Address == p.Address }):
		case v.PCI.Lists(p.Address) && v.Uptime() > 0 && v.Uptime() < probeWait:
			r.Unknown(p.Device(), model.Starting)
		default:
			add(p, model.Critical, action.PowerCycle, "it was there before, and is gone")
		}
	}
	return findings
}

// probeWait is how long after a boot the kernel may still be taking a drive that is on the bus.
const probeWait = time.Minute

func checkFileSystems(v *health.View, r *health.Report) {
	loggedByNode(kernlog.FileSystemFailed)(v, r)
	for _, entry := range v.UnresolvedFaults(kernlog.VolumeFailed) {
		f := loggedFinding("", entry)
		f.Severity = model.Warning
		r.Add(f)
	}
}

// reconnectWait lets a Lustre client reconnect, which it often does within a second.
const reconnectWait = 30 * time.Second

func checkMounts(v *health.View, r *health.Report) {
	hung := false
	for _, want := range v.Options.Expect.Mounts {
		mounts := model.OrZero(v.Machine).Mounts
		switch at := slices.IndexFunc(mounts, func(m model.Mount) bool { return m.Path == want.Path }); {
		case at < 0:
			r.Skip(model.ParseDevice(want.Path))
		case mounts[at].Failure != nil:
			r.Unknown(model.ParseDevice(want.Path), mounts[at].Failure.Reason)
		default:
			checkMount(v, r, want, mounts[at])
			hung = hung || mounts[at].Hung
		}
	}
	if hung { // which says more than the kernel's line about its server
		return
	}
	loggedByNode(kernlog.NFSNotResponding)(v, r)
	for _, entry := range v.UnresolvedFaults(kernlog.LustreDisconnected) {
		// The loss of one more server does not end the finding.
		if v.Age(entry.Active) >= reconnectWait || slices.ContainsFunc(r.Earlier(), func(f model.Finding) bool { return f.Device.IsNode() }) {
			r.Add(loggedFinding("", entry))
		}
	}
}

// checkMount drains only for a file system that it has seen to be local, so a typing error in the configuration cannot empty a cluster.
func checkMount(v *health.View, r *health.Report, want health.ExpectedMount, m model.Mount) {
	f := model.FindingOn(model.Part{Kind: model.KindMount, Label: m.Path}, "")
	switch usage := model.OrZero(m.Usage); {
	case m.Type == "":
		f.Summary, f.Evidence, f.Action = "mount is missing", "nothing is mounted there", action.FixConfig
	case m.Hung:
		f.Summary, f.Evidence = "mount hangs", "it did not answer in time"
	case m.Error != "":
		f.Summary, f.Evidence = "mount gives errors", "it answers: "+m.Error
	default:
		shortages := slices.Concat(shortage("bytes", usage.FreeBytes, usage.Bytes, want.MinFreeRatio), shortage("inodes", usage.FreeInodes, usage.Inodes, want.MinFreeRatio))
		f.Summary, f.Evidence, f.Action = "mount is full", strings.Join(shortages, ", and "), action.FixConfig
	}
	if model.IsLocalFileSystem(v.PartOf(f).Model) && (m.Type != "" || !v.Booting()) {
		f.Severity = model.Critical
	}
	if f.Evidence != "" {
		r.Add(f)
	}
}

// shortage is empty for a file system that has no such count.
func shortage(of string, free, total, leastRatio float64) []string {
	if total == 0 || free > 0 && free/total >= leastRatio {
		return nil
	}
	return []string{fmt.Sprintf("%.1f %% of its %s are free", 100*free/total, of)}
}
