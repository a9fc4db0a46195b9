package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/model/xid"
	"gpu_node_exporter/internal/sys/text"
)

// recordTransientFaults records the faults that ended between two readings, which only a counter shows.
func (r *Recorder) recordTransientFaults() {
	seen := model.SeenCounts{BootID: r.node.Host.BootID, Xids: map[string]uint64{}, LinkLosses: map[string]float64{}}
	if r.history.Seen.BootID == seen.BootID {
		maps.Copy(seen.Xids, r.history.Seen.Xids)
		maps.Copy(seen.LinkLosses, r.history.Seen.LinkLosses)
	}
	if r.node.Events != nil && !r.node.Events.Replaying() {
		r.recordXids(seen.Xids)
	}
	r.recordLinkLosses(seen.LinkLosses)
	if len(seen.Xids)+len(seen.LinkLosses) > 0 {
		r.history.Seen = seen
	}
}

func (r *Recorder) recordXids(seen map[string]uint64) {
	entries := slices.DeleteFunc(slices.Clone(r.node.Events.Entries), func(entry model.LoggedFault) bool {
		class := xid.Lookup(entry.Code).Class
		return entry.Kind != kernlog.Xid || entry.Address == "" || class == xid.Application || class == xid.Informational
	})
	slices.SortStableFunc(entries, func(a, b model.LoggedFault) int { return a.Last.Compare(b.Last) })
	for _, entry := range entries {
		key := fmt.Sprint(entry.Address, " ", entry.Code)
		before := seen[key]
		if seen[key] = entry.Count; entry.Count > before && !r.rules.WaivesXid(entry.Code) {
			r.recordXid(entry, entry.Count-before)
		}
	}
}

// recordXid makes one incident of a burst, and none of an Xid that a finding already reports.
func (r *Recorder) recordXid(entry model.LoggedFault, times uint64) {
	f := model.Finding{
		Check: model.CheckXid, Severity: model.Warning, Device: model.PCIDeviceAt(entry.Address), PCIAddress: entry.Address, Start: cmp.Or(entry.Last, r.node.Time),
		Summary: entry.Summary(), Evidence: entry.Name() + ", " + text.Count(times, "time"), Action: cmp.Or(entry.Action, action.Investigate),
		Logged: []kernlog.Key{entry.Key},
	}
	instances := r.instancesReached(entry, times)
	f.Part = r.node.PartOf(f)
	f.Owners = r.node.OwnersOf(f.Part, f.Start, instances)
	if r.rules.Waives(f.Subject(), f.Part) {
		return
	}
	incident := r.causeOf(model.Incident{Check: f.Check, Device: f.Device, Part: f.Part, Start: f.Start, BootID: r.node.Host.BootID, Transient: true})
	switch {
	case incident == nil, !incident.Transient && f.Start.Before(incident.Start.Add(-sameMoment)): // this Xid comes from the older part of the log
		incident = r.add(f, new(f.Start))
		incident.GPUInstances = instances
	case incident.Transient && f.Start.After(*incident.End):
		incident.End = new(f.Start)
		widen(incident, instances, f.Jobs())
	}
	incident.Hardware = incident.Hardware || r.isHardwareXid(entry)
}

// instancesReached returns the MIG instances that the latest occurrences of an Xid were confined to, or none if they may have reached all.
func (r *Recorder) instancesReached(entry model.LoggedFault, times uint64) []string {
	if entry.Action.TakesOutOfService() {
		return nil
	}
	return r.instancesOf(entry.Key, times)
}

func (r *Recorder) instancesOf(key kernlog.Key, times uint64) (instances []string) {
	for _, o := range slices.Backward(r.node.Events.Recent) {
		if o.Key != key {
			continue
		}
		if o.GPUInstance == "" {
			return nil
		}
		if instances = append(instances, o.GPUInstance); uint64(len(instances)) == times {
			return model.Union(instances)
		}
	}
	return nil
}

// widen adds the MIG instances and the jobs that the next Xid of a burst has reached.
func widen(incident *model.Incident, instances, jobs []string) {
	if len(incident.GPUInstances) == 0 {
		return
	}
	jobs = model.Union(incident.Jobs, jobs)
	incident.Jobs, incident.GPUInstances = jobs[:min(len(jobs), maxJobs)], model.Union(incident.GPUInstances, instances)
	if len(instances) == 0 {
		incident.GPUInstances = nil
	}
}

// isHardwareXid counts an NVLink's error only if it needs a reset. The others are caused by software or by the host, or in a rack by another tray.
func (p *Past) isHardwareXid(entry model.LoggedFault) bool {
	return xid.Lookup(entry.Code).Class == xid.Hardware && entry.Action != action.Ignore && !p.rules.WaivesXid(entry.Code) &&
		(!xid.StatesSeverity(entry.Code) || entry.Action.TakesOutOfService()) && (p.node.Rack() == model.Rack{} || !entry.ComesFromRack())
}

// recordLinkLosses takes the first value read after a boot as the baseline, since links go down and up while a node boots.
func (r *Recorder) recordLinkLosses(seen map[string]float64) {
	for _, p := range r.node.Ports {
		losses := newLinkLosses(p, seen)
		if losses == 0 {
			continue
		}
		f := r.node.WithSwitchPort(p.Known.Finding("it lost its link "+text.Count(losses, "time")+" between two readings"), p.Known)
		f.Check, f.Severity, f.Action, f.Summary, f.Start = model.LinkLost, model.Warning, action.CheckCable, "RDMA port lost its link", r.node.Time
		f.Part = r.node.PartOf(f)
		f.Owners = r.node.OwnersOf(f.Part, f.Start, nil)
		if !r.rules.Waives(model.Subject{Check: model.CheckPortDown, Device: f.Device}, f.Part) && !r.portWasDown(f.Device) && !p.SetDown {
			r.add(f, new(r.node.Time))
		}
	}
}

// newLinkLosses brings seen up to date. An Ethernet port's two counts may show one loss at different readings, so only one of them is used.
func newLinkLosses(p inventory.Port, seen map[string]float64) (losses float64) {
	rise := func(key string, count float64) float64 {
		before, known := seen[key]
		if seen[key] = count; !known {
			return 0
		}
		return max(count-before, 0)
	}
	port := p.Known.Key()
	carrier, hasCarrier := port+" carrier ", false
	for _, i := range p.Interfaces {
		if i.CarrierLosses != nil {
			losses, hasCarrier = max(losses, rise(carrier+i.Function, float64(*i.CarrierLosses))), true
		}
	}
	if hasCarrier {
		delete(seen, port)
	} else if count, counted := p.Counters[inventory.LinkDowned]; counted {
		maps.DeleteFunc(seen, func(key string, _ float64) bool { return strings.HasPrefix(key, carrier) })
		losses = rise(port, count)
	}
	// mlx5 drops the carrier for a moment when its MTU is changed.
	if hasCarrier && p.MTU != nil {
		before, known := seen[port+" mtu"]
		if seen[port+" mtu"] = float64(*p.MTU); known && before != float64(*p.MTU) {
			return 0
		}
	}
	return losses
}

// portWasDown reports whether a finding shows that a port has lost its link, now or at the previous reading.
func (r *Recorder) portWasDown(device model.Device) bool {
	return slices.ContainsFunc(r.history.Incidents, func(i model.Incident) bool {
		return i.Device == device && r.rules.Traits(i.Check).IsCritical && !r.usesHistory(i.Check) && r.openUntilNow(i)
	})
}

func (r *Recorder) openUntilNow(i model.Incident) bool {
	return i.Open() || slices.Contains(r.wasOpen, i.ID)
}
