package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/text"
)

const unknown = "-"

// Table is shown both as text and in the page. Its first row is the header.
type Table struct {
	Rows [][]string
	// Words is how many columns hold text. The rest hold numbers.
	Words int
	// secondary has the headers of the columns that matter least.
	secondary []string
}

func (u unit) cell(value *float64) string {
	if value == nil {
		return unknown
	}
	return u.number(*value)
}

// Outline gives the size of a run in a line.
func (r *Run) Outline() string {
	var counts []string
	if len(r.GPUs) > 0 || len(r.Instances) == 0 {
		counts = append(counts, text.Count(len(r.GPUs), "GPU"))
	}
	if len(r.Instances) > 0 {
		counts = append(counts, text.Count(len(r.Instances), "MIG instance"))
	}
	line := strings.Join(counts, " and ") + " for " + seconds(r.Duration)
	if r.Start != "" {
		line += " from " + r.Start
	}
	if r.Energy != nil {
		line += fmt.Sprintf(", %s (%s)", kilojoules.format(*r.Energy), unit{"Wh", 3600}.format(*r.Energy))
	}
	return line + "."
}

// Remarks are the notes, and what the marks in Totals mean.
func (r *Run) Remarks() []string {
	if slices.ContainsFunc(r.GPUs, func(g *GPU) bool { return g.EnergyEstimated }) {
		return append(slices.Clone(r.Notes), "Energy marked ~ is estimated from samples of power.")
	}
	return r.Notes
}

// Totals has a row for each GPU, and only the columns that some GPU has a value for.
func (r *Run) Totals() Table {
	t := Table{Words: 4, secondary: []string{"PCI address", "Model", "Throttled by"}, Rows: [][]string{{
		"GPU", "PCI address", "Model", "Throttled by", "Faults", "Throttled (s)", "Energy (kJ)", "PCIe in near capacity (s)", "out (s)",
	}}}
	for _, g := range r.GPUs {
		energy, faults := kilojoules.cell(g.Energy), unknown
		if g.EnergyEstimated {
			energy = "~" + energy
		}
		if count := r.countProblems(g.asPart()); count > 0 || r.checked {
			faults = strconv.Itoa(count)
		}
		t.Rows = append(t.Rows, []string{
			g.name(), cmp.Or(g.Address, unknown), cmp.Or(g.Model, unknown), cmp.Or(g.throttleReasons(), unknown), faults, inSeconds.cell(g.Throttled),
			energy, inSeconds.cell(nearCapacity("rx")(g)), inSeconds.cell(nearCapacity("tx")(g)),
		})
	}
	for column := len(t.Rows[0]) - 1; column > 0; column-- {
		if !slices.ContainsFunc(t.Rows[1:], func(row []string) bool { return row[column] != unknown }) {
			t.dropColumn(column)
		}
	}
	return t
}

func (t *Table) dropColumn(column int) {
	for i, row := range t.Rows {
		t.Rows[i] = slices.Delete(row, column, column+1)
	}
	if column < t.Words {
		t.Words--
	}
}

// throttleReasons puts the longest first.
func (g *GPU) throttleReasons() string {
	reasons := slices.SortedFunc(maps.Keys(g.ThrottledBy), func(a, b string) int {
		return cmp.Or(cmp.Compare(g.ThrottledBy[b], g.ThrottledBy[a]), strings.Compare(a, b))
	})
	return strings.Join(slices.DeleteFunc(reasons, func(reason string) bool { return g.ThrottledBy[reason] == 0 }), ", ")
}

// statistics has a row for each device that has the metric.
func (r *Run) statistics(m metric) Table {
	t := Table{Words: 1, Rows: [][]string{{m.title(), "mean", "median", "p95", "max"}}}
	for _, d := range r.devices() {
		if s, known := d.summary(m.measure); known {
			t.Rows = append(t.Rows, []string{d.name, m.unit.number(s.Mean), m.unit.number(s.Median), m.unit.number(s.P95), m.unit.number(s.Max)})
		}
	}
	return t
}

// merged says once what is the same for every device.
func merged(rows [][]string) [][]string {
	first := rows[1]
	if len(rows) == 2 || slices.ContainsFunc(rows[2:], func(row []string) bool { return !slices.Equal(row[1:], first[1:]) }) {
		return rows
	}
	return [][]string{rows[0], append([]string{fmt.Sprint("each of ", len(rows)-1)}, first[1:]...)}
}

// SideBySide has a column for each run, and the figures that differ between them, or else those that do not.
func (r *Report) SideBySide(differing bool) Table {
	t := Table{Words: 1, Rows: [][]string{{"The same in every run"}}}
	if differing {
		t.Rows[0][0] = "Compared with the first"
	}
	for _, run := range r.Runs {
		t.Rows[0] = append(t.Rows[0], run.Label())
	}
	for _, c := range r.Comparison {
		row, differs := []string{c.label + inBrackets(c.unit.name)}, false
		for i, value := range c.Values {
			cell := c.unit.cell(value) + inBrackets(c.remark(i))
			if c.Metric == faultsMetric && r.Runs[i].Conclusion.Status == model.StatusUnknown {
				cell = string(model.StatusUnknown)
			}
			row = append(row, cell)
			differs = differs || cell != row[1]
		}
		if differs == differing {
			t.Rows = append(t.Rows, row)
		}
	}
	return t
}
