package history

import (
	"slices"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/sys/text"
)

// Escalation lists the remedies that replace each other when they fail, the mildest first.
var Escalation = []action.Action{action.ResetGPU, action.RebootNode, action.PowerCycle, action.ContactVendor}

// attemptsPerRemedy is how often a remedy may fail. The incident that completes a series gets the next remedy.
func (p *Past) attemptsPerRemedy() int { return max(p.repeats.Count-1, 1) }

// isRecurrence leaves out a fault that ended by itself, for which no remedy was tried.
func isRecurrence(i model.Incident) bool {
	return i.Software && !i.Hardware && i.Severity == model.Critical && (i.Remedied || i.Open()) && slices.Contains(Escalation, i.Action)
}

// Escalate replaces a finding's action once that has failed several times, whether the fault stayed or came back.
func (p *Past) Escalate(f model.Finding) model.Finding {
	check, step := p.rules.Traits(f.Check), slices.Index(Escalation, f.Action)
	if step < 0 || !check.IsHardwareFault && !check.CanRecur {
		return f
	}
	failures, rebooted := p.failedRemedies(f)
	tried := 0
	if rebooted || step > 0 { // a reboot also resets the GPUs, and looks the same as a power cycle
		tried = slices.Index(Escalation, action.RebootNode)
	}
	if next := min(tried+failures/p.attemptsPerRemedy(), len(Escalation)-1); next > step && failures >= p.attemptsPerRemedy() {
		f.Action = Escalation[next]
		f.Evidence += "; " + text.Count(failures, "attempt") + " to fix it by a reset or a reboot failed"
	}
	return f
}

func (p *Past) failedRemedies(f model.Finding) (failures int, rebooted bool) {
	current := p.openIncident(f.Subject())
	if current == nil {
		return 0, false
	}
	failures, rebooted = current.Reboots, current.Reboots > 0
	for _, i := range p.countedAgainst(f.Target(), isRecurrence) {
		if isRecurrence(*current) && !i.Open() && i.ID != current.Cause && p.node.Within(p.repeats.Within, i.Start) {
			failures, rebooted = failures+1, rebooted || i.BootID != p.node.Host.BootID
		}
	}
	return failures, rebooted
}
