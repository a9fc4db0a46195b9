// Package jobs remembers which GPUs each job had and what rose meanwhile, and relates a job to the node's incidents.
// It does no I/O, and does not read the clock.
package jobs

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"gpu_node_exporter/internal/model"
)

// Checkpoint is how often the record of a running job is saved, and so how much of it a crash can lose.
const Checkpoint = time.Minute

// Ledger follows the running jobs from one evaluation to the next. The zero value is ready to use.
type Ledger struct {
	stays map[model.Owner]*stay
	last  time.Time
}

// stay is a record in the making.
type stay struct {
	record model.JobRecord
	parts  map[model.Device]*use
	saved  time.Time
}

type use struct {
	model.PartUse
	// rose has a key for each counter that has been read twice, and last the latest value of each.
	rose map[model.Counter]float64
	last counts
}

// holding is a job's GPUs by PCI address, each with its MIG instances. The instance "" is the whole GPU.
type holding map[string][]string

func holdings(r *model.OwnersReading) map[model.Owner]holding {
	all := map[model.Owner]holding{}
	add := func(owner model.Owner, address string, instances ...string) {
		if all[owner] == nil {
			all[owner] = holding{}
		}
		all[owner][address] = model.Union(all[owner][address], instances)
	}
	for _, pod := range r.Pods {
		add(model.Owner{Namespace: pod.Namespace, Pod: pod.Name}, pod.Address, pod.GPUInstance)
	}
	for _, job := range r.Jobs {
		// A cgroup does not tell the instance, but the job's processes do.
		instances := []string{job.GPUInstance}
		for _, p := range r.Processes {
			if p.Job == job.ID && p.Address == job.Address && p.GPUInstance != "" && job.GPUInstance == "" {
				instances = append(slices.DeleteFunc(instances, func(id string) bool { return id == "" }), p.GPUInstance)
			}
		}
		add(model.Owner{Job: job.ID}, job.Address, instances...)
	}
	return all
}

// Observe takes an evaluation of all sources, and returns the records that should be saved now.
func (l *Ledger) Observe(e *model.Evaluation) (changed []model.JobRecord) {
	if e.Owners == nil || e.GPU == nil || !e.Time.After(l.last) {
		return nil
	}
	if l.last = e.Time; l.stays == nil {
		l.stays = map[model.Owner]*stay{}
	}
	held := holdings(e.Owners)
	for owner := range held {
		if l.stays[owner] == nil {
			l.stays[owner] = &stay{record: model.JobRecord{Owner: owner, BootID: e.Host.BootID, Start: e.Time.UTC()}, parts: map[model.Device]*use{}}
		}
	}
	// A reading that failed does not show that a job has left.
	trusted := e.Owners.Failure == nil && e.GPU.State != model.NVMLStarting
	for owner, s := range l.stays {
		parts := len(s.parts)
		s.follow(e, held[owner], trusted)
		if !s.record.End.IsZero() {
			delete(l.stays, owner)
		} else if len(s.parts) == parts && e.Time.Sub(s.saved) < Checkpoint {
			continue
		}
		s.saved, changed = e.Time, append(changed, s.export())
	}
	return changed
}

// Running returns the records of the jobs that have not ended.
func (l *Ledger) Running() (records []model.JobRecord) {
	for _, s := range l.stays {
		records = append(records, s.export())
	}
	return records
}

func (s *stay) follow(e *model.Evaluation, held holding, trusted bool) {
	now, present := e.Time.UTC(), map[model.Device]bool{}
	if held != nil {
		s.record.Last, s.record.Unchecked = now, uncheckedReasons(e.Health)
	} else if trusted {
		s.record.End = now
	}
	for _, part := range partsOf(e, held) {
		u := s.parts[part.Device]
		if u == nil {
			u = &use{PartUse: part, rose: map[model.Counter]float64{}, last: counts{}}
			if s.parts[part.Device] = u; now.After(s.record.Start) {
				u.Start = now
			}
		}
		// A GPU that no longer answers cannot tell the instances of its processes.
		if !slices.Contains(part.GPUInstances, "") || len(u.GPUInstances) == 0 {
			u.GPUInstances = model.Union(u.GPUInstances, part.GPUInstances)
		}
		u.End, present[part.Device] = time.Time{}, true
	}
	for device, u := range s.parts {
		if !u.End.IsZero() {
			continue
		}
		// The errors of the last interval may be what ended the job. Its times may be the next job's.
		u.count(countsOf(e, device), present[device] || !trusted)
		if !present[device] && trusted && held != nil {
			u.End, u.last = now, counts{}
		}
	}
}

func uncheckedReasons(r *model.Result) (reasons []model.Reason) {
	for _, u := range r.Unknown {
		if !u.Minor && u.Reason != model.Starting {
			reasons = append(reasons, u.Reason)
		}
	}
	return model.Union(reasons)
}

// partsOf adds the ports that serve the GPUs.
func partsOf(e *model.Evaluation, held holding) (parts []model.PartUse) {
	for address, instances := range held {
		gpu := model.Part{Kind: model.KindGPU, Address: address}
		if i := slices.IndexFunc(e.Health.Parts, func(p model.Part) bool { return p.Address == address }); i >= 0 {
			gpu = e.Health.Parts[i]
		}
		parts = append(parts, model.PartUse{Device: model.PCIDeviceAt(address), Name: gpu.Name(), UUID: gpu.UUID, GPUInstances: instances})
	}
	for _, port := range e.Health.Ports {
		if slices.ContainsFunc(e.Health.Parts, func(nic model.Part) bool {
			return slices.Contains(nic.RDMANames, port.Name) && slices.ContainsFunc(nic.Serves, func(gpu string) bool { return held[gpu] != nil })
		}) {
			parts = append(parts, model.PartUse{Device: port, Name: "port " + port.String()})
		}
	}
	return parts
}

func countsOf(e *model.Evaluation, device model.Device) counts {
	if !device.IsPort() {
		return countsOfGPU(e.GPU.Device(device.Address()))
	}
	for _, card := range model.OrZero(e.RDMA).Devices {
		if i := slices.IndexFunc(card.Ports, func(p model.Port) bool { return p.Number == device.Port }); i >= 0 && card.Name == device.Name {
			return countsOfPort(&card.Ports[i])
		}
	}
	return countsOfPort(nil)
}

// count adds nothing for a counter that fell, since that was reset.
func (u *use) count(now counts, withTimes bool) {
	for counter, value := range now {
		if before := u.last[counter]; before != nil && value != nil && (withTimes || !isTime(counter)) {
			u.rose[counter] += max(*value-*before, 0)
		}
		u.last[counter] = cmp.Or(value, u.last[counter])
	}
}

func (s *stay) export() model.JobRecord {
	record := s.record
	for _, device := range slices.SortedFunc(maps.Keys(s.parts), func(a, b model.Device) int { return cmp.Compare(a.String(), b.String()) }) {
		u := s.parts[device]
		part := u.PartUse
		if slices.Contains(part.GPUInstances, "") {
			part.GPUInstances = nil
		}
		all := countsOfGPU(nil)
		if device.IsPort() {
			all = countsOfPort(nil)
		}
		part.Rose = map[model.Counter]float64{}
		for _, counter := range slices.Sorted(maps.Keys(all)) {
			if rise, read := u.rose[counter]; !read {
				part.Unread = append(part.Unread, counter)
			} else if rise = math.Round(rise*1000) / 1000; rise > 0 {
				part.Rose[counter] = rise
			}
		}
		record.Parts = append(record.Parts, part)
	}
	return record
}
