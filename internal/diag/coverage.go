package diag

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gpu_node_exporter/internal/model"
)

// noteCoverage tells what a test has left unproved. A part or a minimum that it did not measure keeps the run from passing.
func (r *run) noteCoverage(t test, rows []row) {
	untested := filter(rows, func(row row) bool { return row.untested && row.status != model.TestFailed })
	measured := filter(rows, func(row row) bool { return row.value > 0 && t.unit != unitBytes })
	minimum := r.minimum(t, "")
	switch {
	case len(untested) > 0:
		r.gaps = append(r.gaps, fmt.Errorf("%s gave no result on %s: %s", t.name, r.nameRows(untested), untested[0].reason))
	case minimum > 0 && !slices.ContainsFunc(rows, func(row row) bool { return row.minimum > 0 && row.status != model.TestSkipped }):
		r.gaps = append(r.gaps, fmt.Errorf("the configured minimum of %s, %s, was not measured on any part", t.name, t.format(minimum)))
	}
	if least := r.minimum(t, model.PathNICs); least > 0 && !slices.ContainsFunc(measured, func(row row) bool { return row.path == model.PathNICs }) {
		r.gaps = append(r.gaps, fmt.Errorf("the configured minimum of %s through the NICs, %s, was not measured", t.name, t.format(least)))
	}
	if unrated := filter(measured, func(row row) bool { return row.minimum == 0 && row.rating == 0 && row.capacity == 0 }); len(unrated) > 0 {
		r.result.addNotChecked(fmt.Sprintf("whether %s is fast enough on %s, except in comparison with other parts of the same model: no rating or capacity is known, and no minimum is configured",
			t.name, r.nameRows(unrated)))
	}
}

func (r *run) noteLeftOut() {
	if others := filter(TestNames(r.Level), func(name string) bool { return !slices.Contains(r.Tests, name) }); len(others) > 0 {
		r.result.LeftOut = append(r.result.LeftOut, "the tests "+strings.Join(others, ", ")+", which were not chosen")
	}
	if others := r.before.Health.PresentGPUs - len(r.gpus); others > 0 {
		r.result.LeftOut = append(r.result.LeftOut, fmt.Sprintf("%d of %d GPUs, which were not chosen", others, r.before.Health.PresentGPUs))
	}
}

// minimum is zero if there is none. The configured ones are for one node.
func (r *run) minimum(t test, path string) float64 {
	if r.Team.Size > 0 {
		return 0
	}
	return r.before.Options.DiagMinimums[t.name+path]
}

func (r *run) nameRows(rows []row) string {
	name := r.result.deviceName(rows[0].device)
	if rows[0].path != "" {
		name = "the path " + rows[0].path
	} else if rows[0].device == "" {
		name = "this node"
	}
	if len(rows) > 1 {
		name += fmt.Sprintf(" and %d more", len(rows)-1)
	}
	return name
}

// untested keeps a run from passing if none of its tests applies to the node, or to one of its GPUs.
func (r *run) untested() error {
	ran := filter(r.result.Tests, func(t model.DiagTest) bool { return t.Status != model.TestSkipped })
	if len(ran) == 0 {
		return errors.New("no test under load could run")
	}
	for _, g := range r.gpus {
		// Lending its memory to a port proves nothing of a GPU.
		loaded := func(t model.DiagTest) bool {
			return t.Device.Address() == g.Address && t.Test != model.TestRDMA || t.Path != ""
		}
		if r.testsGPUs() && !slices.ContainsFunc(ran, loaded) {
			return fmt.Errorf("no test under load could run on %s", g.Name())
		}
	}
	return nil
}
