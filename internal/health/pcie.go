package health

import (
	"fmt"
	"slices"
	"time"

	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/model/pcie"
	"gpu_node_exporter/internal/source/pci"
	"gpu_node_exporter/internal/sys/sysfs"
	"gpu_node_exporter/internal/sys/text"
)

const (
	// A GPU is under load from this utilisation on, unless it is in a power-saving state, as a desktop's can be.
	loadedUtilization  = 0.5
	slowestLoadedState = 2

	nonFatalWindow = time.Hour
)

func (e *evaluation) judgeLinks() {
	if e.Virtual() {
		return
	}
	for _, link := range e.PCI.AllLinks() {
		e.judgeLink(link)
	}
}

func (e *evaluation) judgeLink(link pci.Link) {
	upper, lower := link.Upper, link.Lower
	if upper == nil || upper.Dead || lower.Dead {
		return
	}
	bestSpeed, bestWidth := link.Best()
	evidence := fmt.Sprintf("its link to %s runs at %s; both ends support %s",
		upper.Address, pcie.Describe(lower.Speed, lower.Width), pcie.Describe(bestSpeed, bestWidth))
	below := func(now, best *float64) bool { return now != nil && best != nil && *now < *best }
	g := e.gpuAt(lower.Address)
	switch {
	case below(lower.Width, bestWidth), below(lower.Speed, bestSpeed) && (g == nil || g.underLoad()):
		e.find(PCIeLinkDegraded, lower.Address, action.Reseat, evidence)
	case upper.Unreadable("link") || lower.Unreadable("link"):
		e.cannot(lower.Address, Unreadable, PCIeLinkDegraded)
	case lower.Width == nil, lower.Speed == nil, bestSpeed == nil, bestWidth == nil:
		e.cannot(lower.Address, notLooked, PCIeLinkDegraded)
	}
	if g == nil || bestSpeed == nil || lower.Speed == nil {
		return
	}
	// An idle GPU lowers its speed, which neither shows a fault nor disproves one.
	key := lower.Address + " slow under load"
	if *lower.Speed >= *bestSpeed {
		delete(e.memory.Boot.Counters, key)
	} else if g.underLoad() {
		e.memory.Boot.Counters[key] = Growth{Value: *lower.Speed}
	} else if seen, ok := e.memory.Boot.Counters[key]; ok {
		e.find(PCIeLinkDegraded, lower.Address, action.Reseat, fmt.Sprintf("its link to %s ran at %s under load; both ends support %s",
			upper.Address, pcie.Describe(&seen.Value, lower.Width), pcie.Describe(bestSpeed, bestWidth)))
	}
}

func (g *gpuView) underLoad() bool {
	if !g.answering() {
		return false
	}
	v := &g.nvml.Values
	return max(sysfs.OrZero(v.Utilization), sysfs.OrZero(v.Activity.SM)) >= loadedUtilization && sysfs.OrZero(v.PerformanceState) <= slowestLoadedState
}

func (e *evaluation) judgePCIeErrors() {
	below := map[string][]string{}
	for _, endpoint := range e.PCI.Endpoints {
		root := endpoint.Path[0]
		below[root] = append(below[root], endpoint.Path...)
	}
	// Losing a GPU sets off errors all along its path.
	for _, known := range e.memory.Inventory.GPUs {
		for _, address := range below[known.RootPort] {
			if e.isOut(known.Address) && (e.PCI.Devices[address].Kind == "" || address == known.Address) {
				e.symptoms[subject{PCIeErrors, address}] = true
			}
		}
	}
	for root, addresses := range below {
		slices.Sort(addresses)
		var own pcieErrors
		for _, address := range slices.Compact(addresses) {
			device := e.PCI.Devices[address]
			errs := e.pcieErrorsOf(address, "", device.Errors, address)
			e.reportPCIeErrors(address, errs, "it reported")
			own.fatal, own.nonFatal = own.fatal+errs.fatal, own.nonFatal+errs.nonFatal
			if device.Unreadable("aer_") {
				e.cannot(address, Unreadable, PCIeErrors)
			}
		}
		// A device that fails badly cannot count its own error; the root port still does.
		total := e.pcieErrorsOf(root, " total", e.PCI.Devices[root].RootErrors, addresses...)
		if own.fatal > 0 {
			total.fatal = 0
		}
		if own.nonFatal > 0 {
			total.nonFatal = 0
		}
		e.reportPCIeErrors(root, total, "this root port heard of")
	}
}

// pcieErrors holds the counts that still matter.
type pcieErrors struct{ fatal, nonFatal float64 }

func (e *evaluation) reportPCIeErrors(address string, errs pcieErrors, who string) {
	if errs.fatal > 0 {
		e.find(PCIeErrors, address, action.Reseat, fmt.Sprintf("%s %s since boot", who, text.Count(errs.fatal, "fatal PCIe error")))
	} else if errs.nonFatal > 0 {
		e.find(PCIeErrors, address, action.Reseat, fmt.Sprintf("%s %s, the last within the hour", who, text.Count(errs.nonFatal, "uncorrectable PCIe error")))
	}
}

// pcieErrorsOf adds the log's word to the counts, which neither tell the time nor survive a device's removal.
func (e *evaluation) pcieErrorsOf(address, scope string, counts pci.AER, logged ...string) (errs pcieErrors) {
	var lastLogged time.Time
	for _, entry := range slices.Concat(e.standing(kernlog.AERFatal), e.standing(kernlog.AERNonFatal)) {
		switch {
		case !slices.Contains(logged, entry.Address):
		case entry.Kind == kernlog.AERFatal:
			errs.fatal += float64(entry.Count)
		case e.within(nonFatalWindow, entry.Last):
			errs.nonFatal += float64(entry.Count)
			fallthrough
		default:
			if entry.Last.After(lastLogged) {
				lastLogged = entry.Last
			}
		}
	}
	errs.fatal = max(errs.fatal, float64(sysfs.OrZero(counts.Fatal)))
	key := address + " nonfatal" + scope
	if counts.NonFatal != nil && *counts.NonFatal == 0 {
		delete(e.memory.Boot.Counters, key)
	} else if counts.NonFatal != nil {
		// An error of unknown age is taken to be new.
		if lastLogged.IsZero() {
			lastLogged = e.Time
		}
		count := float64(*counts.NonFatal)
		if e.within(nonFatalWindow, e.grewAt(key, count, lastLogged)) {
			errs.nonFatal = max(errs.nonFatal, count)
		}
	}
	return errs
}
