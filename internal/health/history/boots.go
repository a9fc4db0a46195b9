package history

import (
	"cmp"
	"slices"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/kernlog"
)

const maxBoots = 50

// recordBoot takes only a new boot id for a reboot. That the exporter was not stopped in order proves nothing, since a container can be killed.
func (r *Recorder) recordBoot() {
	host, boots := r.node.Host, slices.Clone(r.history.Boots)
	if host.BootID == "" {
		return
	}
	if len(boots) == 0 || boots[len(boots)-1].ID != host.BootID {
		boots = append(boots[max(0, len(boots)+1-maxBoots):], model.BootRecord{ID: host.BootID, Time: host.BootTime.UTC(), First: len(boots) == 0})
	}
	this, before := &boots[len(boots)-1], model.BootRecord{}
	if len(boots) > 1 {
		before = boots[len(boots)-2]
	}
	if len(boots) > 2 { // only the next boot needs these
		boots[len(boots)-3].Panics, boots[len(boots)-3].BMCEvents, boots[len(boots)-3].Owners = nil, nil, nil
	}
	if owners, known := r.node.CurrentOwners(); known {
		this.Owners = append([]model.Owner(nil), owners[:min(len(owners), maxJobs)]...)
	}
	if evidence := r.signOfCrash(this, before); evidence != "" && this.Unclean == "" && !this.First {
		this.Unclean, this.FoundAt = evidence, r.node.Time.UTC()
	}
	r.history.Boots = boots
}

// signOfCrash examines each source once in a boot, and remembers what it has seen there. What the boot before did not read may be years old.
func (r *Recorder) signOfCrash(this *model.BootRecord, before model.BootRecord) (evidence string) {
	machine := model.OrZero(r.node.Machine)
	if last := machine.LastBoot; r.node.Machine != nil && last.Failure == nil && this.Panics == nil {
		this.Panics, this.Orderly = append([]string{}, last.Panics...), last.Orderly
		if before.Panics != nil && slices.ContainsFunc(last.Panics, func(p string) bool { return !slices.Contains(before.Panics, p) }) {
			evidence = "the kernel has left a record of a panic"
		}
	}
	if log := model.OrZero(machine.BMC).Log; log != nil && this.Panics != nil {
		first, events := this.BMCEvents == nil, []string{}
		for _, e := range log.Events {
			cause, evenIfOrderly := e.RebootCause()
			if cause == "" {
				continue
			}
			events = append(events, e.String())
			if first && before.BMCEvents != nil && !slices.Contains(before.BMCEvents, e.String()) && (evenIfOrderly || !this.Orderly) {
				evidence = cmp.Or(evidence, "there was "+cause+", by "+e.String())
			}
		}
		this.BMCEvents = events
	}
	for _, entry := range model.OrZero(r.node.Events).Entries {
		if entry.Kind == kernlog.LastBootCrashed && this.Panics != nil && !this.Orderly {
			evidence = cmp.Or(evidence, "the firmware reports a fatal error or a reset by a watchdog")
		}
	}
	return evidence
}

// Reboot returns the record of this boot, and who was using the GPUs as the one before ended.
func (p *Past) Reboot() (this model.BootRecord, owners []model.Owner) {
	boots := p.history.Boots
	if len(boots) < 2 || boots[len(boots)-1].ID != p.node.Host.BootID {
		return model.BootRecord{}, nil
	}
	return boots[len(boots)-1], slices.Clone(boots[len(boots)-2].Owners)
}
