package report

import (
	"cmp"
	"fmt"
	"slices"

	"gpu_node_exporter/internal/model/kernlog"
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
		f := Fault{Kind: row.Fault, GPU: row.GPU, First: row.Elapsed}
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

// list is in order of first occurrence, and never nil.
func (t *faultTally) list(origin float64) []Fault {
	faults := append([]Fault{}, t.all...)
	for i := range faults {
		faults[i].First, faults[i].Last = tidy(faults[i].First-origin), tidy(faults[i].Last-origin)
	}
	slices.SortStableFunc(faults, func(a, b Fault) int { return cmp.Compare(a.First, b.First) })
	return faults
}

func (f Fault) concerns(g *GPU) bool {
	if f.Device != "" && g.Address != "" {
		return f.Device == g.Address
	}
	return f.GPU != "" && f.GPU == g.Index || f.Device == g.key
}

// String is a line for people.
func (f Fault) String() string {
	where := cmp.Or(f.Device, "the node")
	if f.GPU != "" {
		where = "GPU " + f.GPU + inBrackets(f.Device)
	}
	line := fmt.Sprintf("At %s, %s: %s", seconds(f.First), where, f.Description)
	if f.Count > 1 {
		line += fmt.Sprintf(", %.0f times", f.Count)
	}
	if f.Last > f.First {
		line += " until " + seconds(f.Last)
	}
	return line
}

func countFaults(faults []Fault) (count float64) {
	for _, f := range faults {
		count += f.Count
	}
	return count
}
