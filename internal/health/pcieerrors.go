package health

import (
	"fmt"
	"slices"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/sys/text"
)

// belowRootPorts returns the watched devices under each root port, itself included.
func (v *view) belowRootPorts() map[string][]string {
	below := map[string][]string{}
	for _, endpoint := range v.PCI.Endpoints {
		root := endpoint.Path[0]
		for _, address := range endpoint.Path {
			if !slices.Contains(below[root], address) {
				below[root] = append(below[root], address)
			}
		}
	}
	return below
}

func judgePCIeErrors(v *view, r *report) {
	for _, address := range v.PCI.Unidentified {
		r.unknown(address, model.Unreadable)
	}
	logged := slices.Concat(v.activeFaults(kernlog.AERFatal), v.activeFaults(kernlog.AERNonFatal))
	// A port that contains a fatal error prints no AER line for it.
	contained := v.standingFaults(kernlog.PCIeDPC)
	for root, addresses := range v.belowRootPorts() {
		var own pcieErrors
		unread := false
		for _, address := range addresses {
			device := v.PCI.Devices[address]
			errs := v.countPCIeErrors(device.Errors, v.memory.Boot.Devices[address].NonFatalErrors, logged, address)
			errs.report(r, address, "it reported")
			if i := slices.IndexFunc(contained, func(entry model.LoggedFault) bool { return entry.Address == address }); i >= 0 {
				r.loggedFault(address, contained[i])
			}
			own.fatal, own.nonFatal = own.fatal+errs.fatal, own.nonFatal+errs.nonFatal
			if device.ErrorsUnreadable {
				unread = true
				r.unknown(address, model.Unreadable)
			}
		}
		if unread { // the error may be that device's
			r.unknown(root, model.Unreadable)
			continue
		}
		// A device that fails badly cannot count its own error; the root port still does.
		total := v.countPCIeErrors(v.PCI.Devices[root].RootErrors, v.memory.Boot.Devices[root].RootNonFatalErrors, logged, addresses...)
		if own.fatal > 0 {
			total.fatal = 0
		}
		if own.nonFatal > 0 {
			total.nonFatal = 0
		}
		total.report(r, root, "this root port heard of")
	}
}

// pcieErrors holds the counts that still matter.
type pcieErrors struct{ fatal, nonFatal uint64 }

func (errs pcieErrors) report(r *report, address, who string) {
	if errs.fatal > 0 {
		r.fault(address, fmt.Sprintf("%s %s since boot", who, text.Count(errs.fatal, "fatal PCIe error")))
	} else if errs.nonFatal > 0 {
		r.fault(address, fmt.Sprintf("%s %s, the last within the hour", who, text.Count(errs.nonFatal, "uncorrectable PCIe error")))
	}
}

// countPCIeErrors adds the log's word to the counts, which do not survive a device's removal.
func (v *view) countPCIeErrors(counts model.AER, nonFatal Growth, logged []model.LoggedFault, reporters ...string) (errs pcieErrors) {
	for _, entry := range logged {
		switch {
		case !slices.Contains(reporters, entry.Address):
		case entry.Kind == kernlog.AERFatal:
			errs.fatal += entry.Count
		case v.within(kernlog.AERNonFatal.Holds(), entry.Last):
			errs.nonFatal += entry.Count
		}
	}
	errs.fatal = max(errs.fatal, model.OrZero(counts.Fatal))
	if v.within(kernlog.AERNonFatal.Holds(), nonFatal.At) {
		errs.nonFatal = max(errs.nonFatal, model.OrZero(counts.NonFatal))
	}
	return errs
}
