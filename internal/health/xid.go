package health

import (
	"fmt"
	"time"

	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/model/xid"
	"gpu_node_exporter/internal/source/events"
	"gpu_node_exporter/internal/source/gpu"
)

func (e *evaluation) standing(kind kernlog.Kind) []events.Entry {
	if e.Events == nil {
		return nil
	}
	return e.Events.Standing(kind)
}

func (e *evaluation) notAnsweredSince(entry events.Entry) bool {
	return entry.Standing.Serial > e.memory.Boot.Answered[entry.Address]
}

// needsLog notes that checks rest on a kernel log that cannot be read.
func (e *evaluation) needsLog(checks ...Check) {
	switch {
	case e.Events == nil:
		e.cannot(anyDevice, notLooked, checks...)
	case e.LogWithheld:
		e.cannot(unlogged, NoPrivilege, checks...)
	case e.Events.Replaying():
		e.cannot(unlogged, Starting, checks...)
	case e.Events.LogErr != nil:
		e.cannot(unlogged, Unreadable, checks...)
	}
}

// unlogged is no device: the ledger itself keeps what was read before the log failed.
const unlogged = "kernel log"

func quote(entry events.Entry) string {
	evidence := entry.Name()
	if at := entry.Standing.At; !at.IsZero() {
		evidence += " at " + at.UTC().Format(time.RFC3339)
	}
	if entry.Standing.Text != "" {
		evidence += ": " + entry.Standing.Text
	}
	return evidence
}

var actionWeight = map[action.Action]int{action.ResetGPU: 1, action.RebootNode: 2, action.ContactVendor: 3}

func (e *evaluation) judgeXids() {
	if len(e.ours()) > 0 {
		e.needsLog(Xid, SXid)
	}
	if e.Events == nil {
		return
	}
	e.noteRecoveries()
	// The first Xid is the likeliest cause; the action is the strongest that any calls for.
	first, todo := map[string]events.Entry{}, map[string]action.Action{}
	for _, entry := range e.standing(kernlog.Xid) {
		g := e.gpuAt(entry.Address)
		if g == nil || g.passedThrough() || entry.Standing.Serial <= e.memory.Boot.Recovered[entry.Address] {
			continue
		}
		if _, seen := first[g.address]; !seen {
			first[g.address] = entry
		}
		if actionWeight[entry.Standing.Action] > actionWeight[todo[g.address]] {
			todo[g.address] = entry.Standing.Action
		}
	}
	for address, entry := range first {
		e.find(Xid, address, todo[address], quote(entry))
	}
	for _, entry := range e.standing(kernlog.SXid) {
		if entry.Standing.Serial > e.memory.Boot.Recovered[wholeDriver] {
			e.find(SXid, entry.Address, entry.Standing.Action, quote(entry))
		}
	}
}

// wholeDriver is the key in BootMemory.Recovered for a reload.
const wholeDriver = "driver"

// noteRecoveries takes from NVML the recoveries that the kernel log does not show.
func (e *evaluation) noteRecoveries() {
	if e.GPU == nil {
		return
	}
	boot := &e.memory.Boot
	reloaded := boot.DriverUnloaded && e.GPU.State != gpu.NoDriver
	boot.DriverUnloaded = e.GPU.State == gpu.NoDriver && len(e.GPU.Devices) > 0
	if reloaded && e.Events.LogErr != nil {
		boot.Recovered[wholeDriver] = e.Events.Serial
		for _, g := range e.gpus {
			boot.Recovered[g.address] = e.Events.Serial
		}
	}
	for _, g := range e.gpus {
		if !g.answering() || g.nvml.Values.RecoveryAction == nil {
			continue
		}
		if *g.nvml.Values.RecoveryAction != 0 {
			boot.Recovering[g.address] = true
			continue
		}
		if boot.Recovering[g.address] {
			boot.Recovered[g.address] = e.Events.Serial
			delete(boot.Recovering, g.address)
		}
		// A reset writes nothing to the log, but the action that Xid 154 asked for is none again.
		for _, entry := range e.standing(kernlog.Xid) {
			if entry.Address == g.address && entry.Code == xid.RecoveryActionChanged {
				boot.Recovered[g.address] = max(boot.Recovered[g.address], entry.Standing.Serial)
			}
		}
	}
}

func recoveryAction(_ *evaluation, d *gpu.Device) *Finding {
	if d.ResetRequired {
		return &Finding{Action: action.ResetGPU, Evidence: "NVML refuses calls until the GPU is reset"}
	}
	if d.Values.RecoveryAction == nil || *d.Values.RecoveryAction == 0 {
		return nil
	}
	name, todo := xid.Recovery(*d.Values.RecoveryAction)
	f := &Finding{Action: todo, Evidence: fmt.Sprintf("the driver's recovery action is %s", name)}
	if todo == action.RestartApp {
		f.Severity = Warning
	}
	return f
}
