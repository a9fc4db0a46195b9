package report

import (
	"cmp"
	"fmt"
	"slices"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/model/xid"
	"gpu_node_exporter/internal/tool/recording"
)

const maxFaults = 1000

var ownFaults = map[string]string{
	recording.GPUUnresponsive: "the GPU stopped answering",
	recording.RDMAPortDown:    "the port went down",
}

type faultKey struct {
	kind, device, gpu string
	code              float64
}

// faultTally joins the rows of one fault of one device.
type faultTally struct {
	all     []Fault
	places  map[faultKey]int
	dropped int
}

func (t *faultTally) add(row *recording.Row) {
	code, hasCode := row.Get(recording.FaultCode)
	key := faultKey{row.Fault, row.Device, row.GPU, code}
	place, known := t.places[key]
	if !known {
		if len(t.all) == maxFaults {
			t.dropped++
			return
		}
		if t.places == nil {
			t.places = map[faultKey]int{}
		}
		place, t.places[key] = len(t.all), len(t.all)
		f := Fault{Kind: row.Fault, GPU: row.GPU, First: row.Elapsed, where: row.Part, evidence: row.Evidence}
		f.card, _ = recording.Address(row.PCIDevice)
		f.Device, _ = recording.Address(row.Device)
		if hasCode {
			f.Code = new(int(code))
		}
		f.Description = cmp.Or(ownFaults[f.Kind], kernlog.Key{Kind: kernlog.Kind(f.Kind), Code: int(code)}.Name(), f.Kind)
		t.all = append(t.all, f)
	}
	count, _ := row.Get(recording.FaultCount)
	f := &t.all[place]
	f.Count, f.First, f.Last = f.Count+max(count, 1), min(f.First, row.Elapsed), max(f.Last, row.Elapsed)
}

// list is never nil.
func (t *faultTally) list(origin float64) []Fault {
	faults := append([]Fault{}, t.all...)
	for i := range faults {
		faults[i].First, faults[i].Last = tidy(faults[i].First-origin), tidy(faults[i].Last-origin)
	}
	return faults
}

func (f Fault) concerns(g *GPU) bool {
	if f.Device != "" && g.Address != "" {
		return f.Device == g.Address
	}
	return f.GPU != "" && f.GPU == g.Index || f.Device == g.key
}

// problem is the fault as one sign of a problem.
func (f Fault) problem() *Problem {
	p := &Problem{
		Severity: model.Warning, Kind: f.Kind, Summary: f.Description, Parts: affected(Affected{Device: f.Device, GPU: f.GPU, Where: f.where, card: f.card}),
		First: f.First, origin: fromLog, hasFault: true,
	}
	if f.Last > f.First {
		p.Evidence = []string{fmt.Sprintf("logged %.0f times until %s", f.Count, seconds(f.Last))}
	} else if f.Count > 1 {
		p.Evidence = []string{fmt.Sprintf("logged %.0f times", f.Count)}
	}
	if _, own := ownFaults[f.Kind]; own {
		p.origin, p.Evidence = fromOutage, nil // the device's own rows tell more
		if f.evidence != "" {
			p.Severity, p.Summary, p.Evidence, p.BeforeStart = model.Critical, "GPU has failed", []string{f.evidence}, f.First == 0
		}
		return p
	}
	event := kernlog.Event{Key: kernlog.Key{Kind: kernlog.Kind(f.Kind), Code: model.OrZero(f.Code)}}
	p.Action = event.Action()
	switch event.Level() {
	case kernlog.Failure:
		p.Severity = model.Critical
	case kernlog.Notice, kernlog.Consequence:
		p.Severity = model.Advice
	}
	if event.Kind == kernlog.Xid && xid.Lookup(event.Code).Class == xid.Application && !p.Action.TakesOutOfService() {
		p.Severity, p.Summary, p.ofApplication = model.Advice, p.Summary+", an error of the application", true
	}
	return p
}

// completeFaults adds the problems that no fault row reports, so that Faults is not empty on broken hardware.
func (r *Run) completeFaults(problems []*Problem) {
	if r.Faults == nil {
		return
	}
	for _, p := range faults(problems) {
		if part := p.part(); !p.hasFault {
			r.Faults = append(r.Faults, Fault{
				Kind: p.Kind, Device: part.Device, GPU: part.GPU, Description: p.Summary, Count: 1, First: p.First, Last: p.First, BeforeStart: p.BeforeStart,
			})
		}
	}
	slices.SortStableFunc(r.Faults, func(a, b Fault) int { return cmp.Compare(a.First, b.First) })
}

func (r *Run) shareOutFaults() {
	for _, g := range r.GPUs {
		g.Faults = slices.DeleteFunc(slices.Clone(r.Faults), func(f Fault) bool { return !f.concerns(g) })
	}
}
