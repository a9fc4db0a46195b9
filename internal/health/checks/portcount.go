package checks

import (
	"fmt"
	"slices"
	"strings"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
)

// portExpectation is how some ports stand against the number that should be up.
type portExpectation struct {
	// want is zero for ports of which nothing is expected.
	want   int
	covers func(inventory.KnownPort) bool
	// which completes "3 of 4 expected RDMA ports".
	which string
	// shortfall is how many more should be up, and down how many of those that it covers are down.
	shortfall, down int
	// inPods is how many are taken to be up, out of our sight.
	inPods int
	// named is how many of the shortfall have a finding of their own.
	named int
}

// met reports whether enough ports are up, so that the others do not matter.
func (e *portExpectation) met() bool { return e.want > 0 && e.shortfall <= 0 }

type portExpectations []*portExpectation

func (list portExpectations) of(k inventory.KnownPort) *portExpectation {
	if i := slices.IndexFunc(list, func(e *portExpectation) bool { return e.covers(k) }); i >= 0 {
		return list[i]
	}
	return &portExpectation{}
}

// expectPorts lets the flag win over the configuration's groups.
func expectPorts(v *health.View) (list portExpectations) {
	if want := v.Options.ExpectRDMAPorts; want > 0 {
		return portExpectations{countPorts(v, &portExpectation{want: want, covers: countedPorts(v)}, func(string) bool { return true })}
	}
	for i, group := range v.Options.Expect.RDMA {
		inGroup := func(device string) bool { return v.Options.Expect.GroupIndex(device) == i }
		if group.Ports > 0 && !selectsNothing(v, i) {
			e := &portExpectation{want: group.Ports, covers: func(k inventory.KnownPort) bool { return inGroup(k.RDMAName) }, which: fmt.Sprint(" matching ", group.Devices)}
			list = append(list, countPorts(v, e, inGroup))
		}
	}
	return list
}

// countPorts takes a device that did not answer to be up, if it may be one of those that are expected.
func countPorts(v *health.View, e *portExpectation, mayCover func(device string) bool) *portExpectation {
	e.inPods = len(takenByPods(v))
	e.shortfall = e.want - e.inPods
	for _, p := range v.Ports {
		if e.covers(p.Known) && p.State == model.PortDown {
			e.down++
		} else if e.covers(p.Known) {
			e.shortfall--
		}
	}
	for _, d := range v.RDMA.Devices {
		if d.Failure != nil && mayCover(d.Name) {
			e.shortfall--
		}
	}
	return e
}

// reportShortfall is for the ports that are lacking and cannot be named.
func (list portExpectations) reportShortfall(r *health.Report) {
	var evidence []string
	for _, e := range list {
		if e.shortfall <= 0 && e.shortfall+e.inPods > 0 {
			r.UnknownInPod(model.WholeNode)
		}
		if e.named < e.shortfall {
			evidence = append(evidence, fmt.Sprintf("%d of %d expected RDMA ports%s are up", e.want-e.shortfall, e.want, e.which))
		}
	}
	if len(evidence) > 0 {
		r.Fault("", strings.Join(evidence, "; "))
	}
}
