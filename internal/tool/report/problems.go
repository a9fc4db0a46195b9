package report

import (
	"cmp"
	"slices"
	"strings"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/sys/text"
)

// origin says what in a file showed a problem. The more telling come first.
type origin uint8

const (
	fromCheck origin = iota
	fromLog
	fromOutage
	fromThrottling
)

// Problem is one thing that was wrong, however many rows report it.
type Problem struct {
	Severity model.Severity `json:"severity"`
	// Kind is the name of a check, or a kind of fault.
	Kind    string `json:"kind"`
	Summary string `json:"summary"`
	// Parts is empty for the whole node.
	Parts       []Affected `json:"parts"`
	BeforeStart bool       `json:"before_start"`
	First       float64    `json:"first_seconds"`
	// End is set for one that was seen to pass.
	End      *float64      `json:"end_seconds,omitempty"`
	Evidence []string      `json:"evidence,omitempty"`
	Action   action.Action `json:"action,omitempty"`
	Advice   string        `json:"advice,omitempty"`

	origin origin
	// hasFault is set if the run's Faults report it.
	hasFault bool
	// ofApplication is set for an Xid that says nothing against the GPU.
	ofApplication bool
	// subject names the parts, if they are all the GPUs.
	subject string
	// partsDiffer is set if the evidence is only that of the first part.
	partsDiffer bool
}

type Affected struct {
	Name string `json:"name"`
	// Device is a PCI address or a port.
	Device string `json:"device,omitempty"`
	GPU    string `json:"gpu,omitempty"`
	// Where has the slot and the serial, if they are known.
	Where string `json:"where,omitempty"`

	// card is a port's PCI address.
	card string
}

// affected returns no part for the whole node.
func affected(part Affected) []Affected {
	switch name, _, _ := strings.Cut(part.Where, ","); {
	case part.Name != "":
	case part.GPU != "":
		part.Name = "GPU " + part.GPU
	case part.Device == "":
		return []Affected{}
	case part.isPort():
		part.Name = "port " + part.Device
	case strings.HasPrefix(name, "bridge"): // a recording has no other sign of one
		part.Name = "bridge " + part.Device
	default:
		part.Name = cmp.Or(name, part.Device)
	}
	return []Affected{part}
}

func (g *GPU) asPart() Affected {
	if g.Address == "" && g.Index == "" {
		return Affected{Name: g.name(), Device: g.key}
	}
	return Affected{Name: g.name(), Device: g.Address, GPU: g.Index}
}

func (a Affected) isPort() bool { return model.ParseDevice(a.Device).IsPort() }

// address is empty if it is unknown.
func (a Affected) address() string {
	if a.isPort() {
		return a.card
	}
	return a.Device
}

func (a Affected) is(other Affected) bool {
	if a.Device == "" || other.Device == "" {
		return a.GPU == other.GPU && (a.GPU != "" || a.Device == other.Device)
	}
	return a.Device == other.Device || a.card == other.Device || a.Device == other.card
}

// part is the first, and zero for the whole node.
func (p *Problem) part() Affected {
	if len(p.Parts) == 0 {
		return Affected{}
	}
	return p.Parts[0]
}

// faults leaves out advice.
func faults(problems []*Problem) []*Problem {
	return slices.DeleteFunc(slices.Clone(problems), func(p *Problem) bool { return p.Severity == model.Advice })
}

// Title says where, what and when.
func (p *Problem) Title() string {
	when := "first seen at " + seconds(p.First)
	switch {
	case p.BeforeStart && p.End != nil:
		when = "from before the start until " + seconds(*p.End)
	case p.BeforeStart:
		when = "since before the start"
	case p.End != nil:
		when = "from " + seconds(p.First) + " to " + seconds(*p.End)
	}
	return text.Capitalize(partNames(p)) + ": " + p.Summary + ", " + when
}

// Details are the lines below the title, but for the advice.
func (p *Problem) Details() (lines []string) {
	for _, line := range p.Evidence {
		lines = append(lines, text.Capitalize(line))
	}
	if len(p.Parts) != 1 {
		return lines
	}
	part := p.part()
	where := cmp.Or(part.Where, part.Name)
	if address := part.address(); !strings.Contains(where, address) {
		where += ", PCI address " + address
	}
	if where != part.Name {
		lines = append(lines, "Part: "+where)
	}
	return lines
}

func partNames(problems ...*Problem) string {
	var names []string
	for _, p := range problems {
		switch {
		case p.subject != "":
			names = append(names, p.subject)
		case len(p.Parts) == 0:
			names = append(names, "the node")
		default:
			for _, part := range p.Parts {
				names = append(names, part.Name)
			}
		}
	}
	return listNames(names)
}
