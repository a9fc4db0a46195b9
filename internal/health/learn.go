package health

import (
	"cmp"
	"slices"
	"time"

	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/model/xid"
)

// learner is a view that may change its memory. Only this package has one, so leaving a check out changes nothing for the others.
type learner struct{ *View }

func learn(catalogue Catalogue, s *model.Snapshot, before Memory, options Options) *View {
	l := learner{&View{Options: options, memory: before.clone()}}
	l.Node, l.memory.State = inventory.Learn(s, before.State, options.Requests)
	l.Options, l.UnknownKind = l.forThisNode()
	l.carryOutRequests(catalogue)
	l.learnListable()
	l.learnAnswers()
	l.learnRecoveries()
	l.learnTemporaryStates()
	l.learnThrottling()
	l.learnLinkSpeeds()
	l.learnPCIeErrors()
	l.learnMemoryErrors()
	return l.View
}

func (l learner) learnListable() {
	if l.GPU == nil || l.PCI.Unlistable() {
		return
	}
	earlier := l.memory.Listable
	if l.memory.Listable = nil; l.GPU.State != model.NVMLAttached {
		return
	}
	now := &Listable{Restarts: l.GPU.Restarts}
	for _, g := range l.GPUs {
		hasDriver := g.Bus == nil || g.Bus.Failure != nil || g.Bus.Dead || g.Bus.Driver == NVIDIADriver
		if g.Answering() || hasDriver && (earlier == nil || earlier.Restarts != now.Restarts || slices.Contains(earlier.Addresses, g.Address)) {
			now.Addresses = append(now.Addresses, g.Address)
		}
	}
	l.memory.Listable = now
}

func (l learner) learnAnswers() {
	for _, g := range l.GPUs {
		if l.Events != nil && g.Answering() && (g.Bus == nil || !g.Bus.Dead) {
			l.memory.Boot.Update(g.Address, func(d *DeviceMemory) { d.AnsweredAfter = l.Events.Serial })
		}
	}
}

// learnRecoveries takes from NVML the recoveries that the kernel log does not show.
func (l learner) learnRecoveries() {
	if l.GPU == nil || l.Events == nil {
		return
	}
	l.learnReload()
	for _, g := range l.GPUs {
		if g.Answering() && g.NVML.Values.RecoveryAction != nil {
			l.memory.Boot.Update(g.Address, func(d *DeviceMemory) { l.learnRecoveryAction(g, d) })
		}
	}
}

func (l learner) learnReload() {
	boot, unloaded := &l.memory.Boot, l.GPU.State == model.NVMLNoDriver
	wasUnloaded := boot.DriverUnloaded
	boot.DriverUnloaded = unloaded && (wasUnloaded || len(l.GPU.Devices) > 0)
	switch {
	case unloaded || l.Events.LogFailure == nil:
	case !l.GPU.DriverUnloadedAt.IsZero():
		for _, entry := range l.Events.Entries {
			if entry.Active != nil && entry.Active.At.Before(l.GPU.DriverUnloadedAt) {
				boot.DriverReloadedAfter = max(boot.DriverReloadedAfter, entry.Active.Serial)
			}
		}
	case wasUnloaded: // before this process started
		boot.DriverReloadedAfter = l.Events.Serial
	}
}

func (l learner) learnRecoveryAction(g *inventory.GPU, d *DeviceMemory) {
	if number := *g.NVML.Values.RecoveryAction; number != 0 {
		if xid.EndsOnlyByReset(number) {
			d.RecoveringAfter = l.Events.Serial
		}
		return
	}
	// What was logged since the action was last seen may have come after the reset.
	d.RecoveredAfter = max(d.RecoveredAfter, d.RecoveringAfter)
	d.RecoveringAfter = 0
	// A reset writes nothing to the log, but the action that Xid 154 asked for is none again.
	for _, entry := range l.ActiveFaults(kernlog.Xid) {
		if entry.Address == g.Address && entry.Code == xid.RecoveryActionChanged {
			d.RecoveredAfter = max(d.RecoveredAfter, entry.Active.Serial)
		}
	}
}

// learnTemporaryStates notes the start of the states that are faults only if they last.
func (l learner) learnTemporaryStates() {
	if l.GPU == nil {
		return
	}
	l.memory.Boot.ManagerStartingSince = model.Since(l.memory.Boot.ManagerStartingSince, l.Time, l.GPU.FabricManager == model.FabricManagerStarting)
	for _, g := range l.GPUs {
		values := model.OrZero(g.NVML).Values
		l.memory.Boot.Update(g.Address, func(d *DeviceMemory) {
			d.RegisteringSince = model.Since(d.RegisteringSince, l.Time, model.OrZero(values.Fabric).State == model.FabricInProgress)
			d.SlowedSince = model.Since(d.SlowedSince, l.Time, slices.Contains(values.ThrottledNow, model.ReasonHardware))
		})
	}
}

func (l learner) learnThrottling() {
	for _, g := range l.GPUs {
		if !g.Answering() {
			continue
		}
		l.memory.Boot.Update(g.Address, func(d *DeviceMemory) {
			for _, reason := range []string{model.ReasonHardwareThermal, model.ReasonPowerBrake} {
				if seconds, counted := g.NVML.Values.ThrottledSeconds[reason]; counted {
					growth := d.Throttling(reason)
					*growth = growth.next(seconds, l.Time, time.Time{})
				}
			}
		})
	}
}

// learnLinkSpeeds ignores an idle GPU. That lowers its link's speed, which neither shows a fault nor disproves one.
func (l learner) learnLinkSpeeds() {
	for _, link := range l.AllDataLinks() {
		g, speed := l.GPUAt(link.Lower.Address), link.Lower.Speed
		best, _ := link.Best()
		if g == nil || best == nil || speed == nil {
			continue
		}
		l.memory.Boot.Update(g.Address, func(d *DeviceMemory) {
			if *speed >= *best {
				d.SlowSpeedUnderLoad = 0
			} else if g.UnderLoad() {
				d.SlowSpeedUnderLoad = *speed
			}
		})
	}
}

// learnPCIeErrors dates the non-fatal errors, by the log where it can. An error of unknown age counts as new.
func (l learner) learnPCIeErrors() {
	logged := l.ActiveFaults(kernlog.AERNonFatal)
	next := func(growth Growth, count *uint64, reporters ...string) Growth {
		if count == nil {
			return growth
		}
		if *count == 0 {
			return Growth{}
		}
		var last time.Time
		for _, entry := range logged {
			if slices.Contains(reporters, entry.Address) && entry.Last.After(last) {
				last = entry.Last
			}
		}
		if last.IsZero() {
			last = l.Time
		}
		return growth.next(float64(*count), l.Time, last)
	}
	below := l.PCI.BelowRootPorts()
	for address, device := range l.PCI.Devices {
		l.memory.Boot.Update(address, func(d *DeviceMemory) {
			d.NonFatalErrors = next(d.NonFatalErrors, device.Errors.NonFatal, address)
			d.RootNonFatalErrors = next(d.RootNonFatalErrors, device.RootErrors.NonFatal, below[address]...)
		})
	}
}

// learnMemoryErrors counts errors of unknown age as those of today.
func (l learner) learnMemoryErrors() {
	count, daily := model.OrZero(model.OrZero(l.Machine).MemoryErrors).Corrected, &l.memory.Boot.CorrectedErrors
	if count == 0 {
		return
	}
	uptime, today := l.Uptime().Truncate(time.Minute), count-min(count, daily.Before)
	if daily.Start = cmp.Or(daily.Start, uptime); today >= ManyCorrectedErrors {
		daily.Many = max(daily.Many, today/ManyCorrectedErrors*ManyCorrectedErrors)
	}
	if uptime-daily.Start >= 24*time.Hour {
		*daily = DailyCount{Start: uptime, Before: count, Many: today / ManyCorrectedErrors * ManyCorrectedErrors}
	}
}
