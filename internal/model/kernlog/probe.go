package kernlog

import (
	"cmp"
	"strings"

	"gpu_node_exporter/internal/model/action"
)

// probeState is what the driver's earlier messages leave open while it loads.
type probeState struct {
	// gpu is the address that a message of several lines has named.
	gpu string
	// namedHolder is set once the driver has said which other driver holds a GPU.
	namedHolder bool
}

type startRemedy struct {
	Remedy
	survivesReload bool
}

// refusals are why the driver will not run a GPU. It says so just before the probe or the start fails.
var refusals = []struct {
	words  string
	remedy Remedy
}{
	{"requires use of the NVIDIA open", Remedy{action.FixDriver, "This GPU works only with NVIDIA's open kernel modules. Install those in place of the proprietary ones."}},
	{"is not supported by open", Remedy{action.FixDriver, "The open kernel modules do not support this GPU. Install the proprietary ones."}},
	{"vGPU host system is not supported", Remedy{action.FixDriver, "The open kernel modules do not support this GPU as a vGPU host. Install the proprietary ones."}},
	{"is not supported by the", Remedy{action.FixDriver, "This driver does not support the GPU. Install a release that lists it, or in a vGPU guest the guest driver."}},
	{"supported through the NVIDIA", Remedy{action.FixDriver, "This GPU needs a legacy branch of the driver. Install the one that the log names."}},
}

var probeKeywords = []string{"The NVIDIA GPU ", "NVRM: (PCI ID"}

// parseProbe follows the messages that open with "The NVIDIA GPU ADDRESS". Their lines come joined or one by one.
func (p *Parser) parseProbe(m message) bool {
	if rest, ok := strings.CutPrefix(m.body, "The NVIDIA "); ok {
		p.probe.gpu, _ = cutAddress(strings.TrimPrefix(rest, "GPU "))
	} else if !continuesProbe(m.body) {
		return false
	}
	if p.probe.gpu != "" && strings.Contains(m.body, "fallen off the bus") {
		if event := p.fallOffBus(p.probe.gpu, fallLine{}); event != nil {
			event.AtProbe = true
		}
		p.probe.gpu = ""
		return true
	}
	for _, refusal := range refusals {
		if strings.Contains(m.body, refusal.words) {
			p.startRemedies.put(p.probe.gpu, startRemedy{Remedy: refusal.remedy})
			break
		}
	}
	// A refusal is accounted for only by the failure that follows it.
	return false
}

func continuesProbe(body string) bool {
	return hasAnyPrefix(body, "(PCI ID", "installed in this ", "fallen off the bus", "supported through the ")
}

// explainFailedStart gives a failure the remedy of its cause, and reports whether it is one to count.
func (p *Parser) explainFailedStart(event *Event) bool {
	if event.remedy == heldByAnotherDriver {
		// The line with no address summarizes those with one.
		summedUp := p.probe.namedHolder && event.Address == ""
		p.probe.namedHolder = event.Address != ""
		return !summedUp
	}
	// The notice of a legacy GPU has no address, and is for the failure that comes next.
	event.remedy = cmp.Or(p.startRemedies.get(event.Address).Remedy, p.startRemedies.get("").Remedy)
	p.startRemedies.put("", startRemedy{})
	return true
}

func (p *Parser) driverLoaded() {
	p.probe, p.incidents = probeState{}, recent[Key, incident]{}
	for i, remedy := range p.startRemedies.values {
		if !remedy.survivesReload {
			p.startRemedies.values[i] = startRemedy{}
		}
	}
}
