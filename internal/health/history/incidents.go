package history

import (
	"cmp"
	"slices"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
)

const (
	// sameMoment is how close two faults must be to have one cause. It allows for a few scrapes.
	sameMoment     = time.Minute
	maxKernelLines = 20
	maxJobs        = 16
)

// Round is the result of the checks that use the history, or of all the others.
type Round struct {
	UsesHistory bool
	// Findings has the most severe first.
	Findings []Finding
	// Unchecked reports whether the check of a finding could not run on its device.
	Unchecked func(model.Finding) bool
	// Starting is set if some check is waiting for a source's first reading.
	Starting bool
}

// Finding is one that may be hidden by another, or ignored.
type Finding struct {
	model.Finding
	Hidden bool
}

// Record opens and ends the incidents of one round's checks.
func (r *Recorder) Record(round Round) {
	if r.node.Host.Failure != nil { // without the boot's id, every incident would seem to be from another boot
		return
	}
	for i := range r.history.Incidents {
		if incident := &r.history.Incidents[i]; incident.Open() && r.usesHistory(incident.Check) == round.UsesHistory {
			r.follow(incident, round)
		}
	}
	for _, f := range round.Findings {
		if !f.Hidden && f.Severity != model.Advice && r.openIncident(f.Subject()) == nil {
			r.add(f.Finding, nil)
		}
	}
	if round.UsesHistory {
		r.prune()
	} else {
		r.recordTransientFaults()
		r.addLateDetails()
		r.recordBoot()
	}
}

func (p *Past) usesHistory(check string) bool { return p.rules.Traits(check).UsesHistory }

func (p *Past) persistsAcrossReboot(check string) bool {
	return p.rules.Traits(check).PersistsAcrossReboot
}

func (p *Past) openIncident(subject model.Subject) *model.Incident {
	if i := slices.IndexFunc(p.history.Incidents, func(i model.Incident) bool { return i.Open() && i.Subject() == subject }); i >= 0 {
		return &p.history.Incidents[i]
	}
	return nil
}

// follow ends an open incident once a reading disproves it. A reboot alone does not, so a fault that nobody repairs stays one incident.
func (r *Recorder) follow(incident *model.Incident, round Round) {
	subject, host := findingOf(*incident), r.node.Host
	rebooted := !incident.SeenIn(host.BootID)
	i := slices.IndexFunc(round.Findings, func(f Finding) bool { return f.SameSubject(subject) })
	switch {
	case i >= 0 && r.continues(*incident, round.Findings[i].Finding):
		f := round.Findings[i].Finding
		if f.Severity.Rank() < incident.Severity.Rank() {
			incident.Severity, incident.Action = f.Severity, f.Action
		}
		if rebooted {
			incident.Reboots, incident.LastBootID = incident.Reboots+1, host.BootID
		}
		incident.Hardware, incident.Planned = incident.Hardware || r.isHardwareFault(f), incident.Planned && r.rules.InMaintenance(r.node.Time)
		return
	case i < 0 && (round.Unchecked(subject) || rebooted && r.mayStillAppear(*incident, round)):
		return
	}
	incident.End, incident.Remedied = new(r.node.Time), rebooted || incident.Action == action.ResetGPU
	if rebooted && !r.persistsAcrossReboot(incident.Check) && host.BootTime.After(incident.Start) {
		incident.End = new(host.BootTime)
	}
}

func findingOf(i model.Incident) model.Finding {
	f := model.Finding{Check: i.Check, Device: i.Device, PCIAddress: i.Part.Address}
	if i.Part.Kind.OfHost() {
		f.Kind = i.Part.Kind
	}
	return f
}

// continues reports whether a finding with an incident's check and device is still that incident.
func (r *Recorder) continues(incident model.Incident, f model.Finding) bool {
	if f.Severity.Rank() < 0 || f.Severity == model.Advice || !f.Part.Is(incident.Part) {
		return false
	}
	return incident.SeenIn(r.node.Host.BootID) || r.persistsAcrossReboot(f.Check) ||
		f.Code() == incident.Code && !r.isNewInThisBoot(f.Subject(), f.Severity)
}

// mayStillAppear reports whether a new boot may yet show the same fault, as when a GPU that fell off the bus is now missing.
func (r *Recorder) mayStillAppear(incident model.Incident, round Round) bool {
	if r.node.GPU == nil || round.Starting {
		return true
	}
	// A GPU that is waiting for its driver has not been seen to work. One with another critical fault has a new incident from now on.
	g := r.node.GPUAt(incident.Device.Address())
	return g != nil && !g.Answering() && !g.PassedThrough() && !round.UsesHistory && !slices.ContainsFunc(round.Findings, func(f Finding) bool {
		return f.Device == incident.Device && f.Severity == model.Critical && !f.Hidden && !r.rules.Traits(f.Check).ComesUpLate
	})
}

// add opens an incident. With an end, it records a transient fault.
func (r *Recorder) add(f model.Finding, end *time.Time) *model.Incident {
	bootID := r.node.Host.BootID
	// A process that has lost its state finds the kernel's faults again.
	if i := slices.IndexFunc(r.history.Incidents, func(i model.Incident) bool {
		return i.Subject() == f.Subject() && i.BootID == bootID && i.Start.Equal(f.Start) && i.Part.Is(f.Part)
	}); i >= 0 && end == nil {
		r.history.Incidents[i].End = nil
		return &r.history.Incidents[i]
	}
	r.history.LastID++
	incident := model.Incident{
		ID: r.history.LastID, Check: f.Check, Severity: f.Severity, Device: f.Device, Serial: f.Part.Serial, Part: f.Part, Where: r.node.Where(f.Part),
		Start: f.Start, End: end, Transient: end != nil, BootID: bootID, Planned: r.rules.InMaintenance(f.Start),
		Summary: f.Summary, Evidence: f.Evidence, Code: f.Code(), Action: f.Action, Jobs: f.Jobs()[:min(len(f.Owners), maxJobs)],
		Hardware: r.isHardwareFault(f), Software: end == nil && r.rules.Traits(f.Check).CanRecur && f.RackRole != model.RackVictim,
	}
	if f.JobsCanFinish && len(f.Logged) > 0 && r.node.Events != nil {
		incident.GPUInstances = r.instancesOf(f.Logged[0], 1)
	}
	if cause := r.causeOf(incident); cause != nil {
		incident.Cause = cmp.Or(cause.Cause, cause.ID)
	}
	appendIncident(&r.history, incident)
	r.markShared()
	return &r.history.Incidents[len(r.history.Incidents)-1]
}

// appendIncident also counts the incident. It changes the lists in place, so they must be the caller's own.
func appendIncident(h *model.History, incident model.Incident) {
	h.Incidents = append(h.Incidents, incident)
	i := slices.IndexFunc(h.Totals, func(t model.IncidentTotal) bool { return t.Subject() == incident.Subject() })
	if i < 0 {
		i, h.Totals = len(h.Totals), append(h.Totals, model.IncidentTotal{Check: incident.Check, Device: incident.Device})
	}
	h.Totals[i].Count++
	h.Totals[i].LastStart = incident.Start
}

// addLateDetails adds to this boot's incidents what was not known at their start.
func (r *Recorder) addLateDetails() {
	for i := range r.history.Incidents {
		incident := &r.history.Incidents[i]
		if incident.BootID != r.node.Host.BootID || incident.Check == model.CheckRepeatedFault || incident.Check == model.CheckUncleanReboot {
			continue
		}
		if incident.Part.Kind != "" && incident.Part.UUID == "" {
			if part := r.node.PartOf(findingOf(*incident)); part.UUID != "" {
				incident.Part, incident.Serial, incident.Where = part, part.Serial, r.node.Where(part)
			}
		}
		if len(incident.Jobs) == 0 && !r.node.OwnersKnownBefore() {
			incident.Jobs = model.Finding{Owners: r.node.OwnersOf(incident.Part, incident.Start, incident.GPUInstances)}.Jobs()
		}
		if r.node.Events != nil && (incident.Open() || r.node.Within(2*sameMoment, *incident.End) || incident.ID > r.lastID) {
			r.addKernelLines(incident)
		}
	}
}

// addKernelLines takes the last line of each fault of the part, of its bridges and of the whole node, if it came with the incident.
func (r *Recorder) addKernelLines(incident *model.Incident) {
	lines := slices.Clone(incident.KernelLines)
	for _, entry := range r.node.Events.Entries {
		own := entry.Address != "" && model.PCISlot(entry.Address) == model.PCISlot(incident.Part.Address)
		related := entry.Address == "" || incident.Device.IsNode() || slices.Contains(incident.Part.Bridges, entry.Address)
		atStart := near(entry.Last, incident.Start)
		// A finding that has no time of its own may be noticed long after the kernel logged its cause.
		earlier := !incident.Transient && incident.Severity == model.Critical && entry.Active != nil && entry.Last.Before(incident.Start) && entry.Kind != kernlog.Xid
		line := model.KernelLine{At: entry.Last, Text: entry.Line}
		if (own && (atStart || earlier) || related && atStart) && line.Text != "" && len(lines) < maxKernelLines &&
			!slices.ContainsFunc(lines, func(other model.KernelLine) bool { return other.Text == line.Text }) {
			lines = append(lines, line)
		}
	}
	slices.SortStableFunc(lines, func(a, b model.KernelLine) int { return a.At.Compare(b.At) })
	incident.KernelLines = lines
}

func near(a, b time.Time) bool { return a.Sub(b).Abs() <= sameMoment }
