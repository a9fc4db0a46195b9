package fleet

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"gpu_node_exporter/internal/sys/color"
	"gpu_node_exporter/internal/sys/text"
)

// maxRows is for the rankings of the text and the page. JSON and CSV have everything.
const maxRows = 15

type table struct {
	Title string
	// Rows starts with the headings.
	Rows [][]string
	// Bars holds for each further row its length in a plot, from 0 to 100.
	Bars []float64
	More int
}

func (h *History) headline() string {
	if h.Nodes == 0 {
		return "No node gave its history."
	}
	return fmt.Sprintf("%s on %s, from %s to %s UTC.", text.Count(h.total(), "incident"), text.Count(h.Nodes, "node"), stamp(h.Since), stamp(h.Until))
}

func (h *History) total() (total int) {
	for _, row := range h.ByKind {
		total += row.Incidents
	}
	return total
}

func hours(value float64) string {
	switch {
	case value >= 100 || value == 0:
		return fmt.Sprintf("%.0f", value)
	case value < 0.001:
		return "under 0.001"
	default:
		return fmt.Sprintf("%.3g", value)
	}
}

func (h *History) figures() [][2]string {
	if h.Nodes == 0 {
		return nil
	}
	mtbf := "none, since no failure was observed"
	if h.MTBFHours != nil {
		mtbf = hours(*h.MTBFHours) + " hours"
	}
	return [][2]string{
		{"GPU-hours observed", hours(h.GPUHoursObserved)}, {"GPU-hours lost", hours(h.GPUHoursLost)},
		{"Failures", fmt.Sprint(h.Failures)}, {"Mean time between failures of 1,000 GPUs", mtbf},
	}
}

// tables leaves out those that would be empty.
func (h *History) tables() (tables []table) {
	parts := table{Title: "Parts to return", Rows: [][]string{{"Serial", "Model", "Node", "Device", "Why"}}}
	for _, p := range h.PartsToReturn {
		reason := p.Reason
		if len(p.Targets) > 1 {
			reason += ": " + h.names.list(p.Targets)
		}
		parts.Rows = append(parts.Rows, []string{cmp.Or(p.Serial, p.UUID, "unknown"), p.Model, h.names.of(p.Target), p.Device.String(), reason})
	}
	shared := table{Title: "Incidents that began together, each counted as one", Rows: [][]string{{"Start (UTC)", "Kind", "Count", "Nodes"}}}
	for _, e := range h.SharedEvents {
		shared.Rows = append(shared.Rows, []string{stamp(e.Start), e.Kind, text.Count(len(e.Targets), "node"), h.names.list(e.Targets)})
	}
	repairs := table{Title: "Repairs", Rows: [][]string{{"Start (UTC)", "Node", "Result", "What was done"}}}
	for _, r := range h.Repairs {
		repairs.Rows = append(repairs.Rows, []string{stamp(r.Start), h.names.of(r.Target), string(r.Result), r.Summary()})
	}
	nodes := func(c Count) string { return fmt.Sprint(c.Nodes) }
	for _, t := range []table{
		parts, shared, repairs, h.ranking("Kind", h.ByKind, "Nodes", nodes), h.ranking("Model", h.ByModel, "Nodes", nodes),
		h.ranking("Node", h.ByNode, "GPU-hours lost", func(c Count) string { return hours(c.GPUHoursLost) }),
	} {
		if len(t.Rows) > 1 {
			tables = append(tables, t)
		}
	}
	return tables
}

func (h *History) ranking(by string, counts []Count, heading string, cell func(Count) string) table {
	t := table{Title: "By " + strings.ToLower(by), Rows: [][]string{{by, "Incidents", heading}}, More: max(0, len(counts)-maxRows)}
	counts, most := counts[:len(counts)-t.More], 1
	for _, c := range counts {
		most = max(most, c.Incidents)
	}
	for _, c := range counts {
		t.Rows, t.Bars = append(t.Rows, []string{h.names.of(c.Name), fmt.Sprint(c.Incidents), cell(c)}), append(t.Bars, float64(100*c.Incidents/most))
	}
	return t
}

func (h *History) WriteText(w io.Writer) error {
	out, palette := color.NewTable(w, 0), color.For(w)
	fmt.Fprintf(out, "%s\n\n", palette.Paint(color.Bold, h.headline()))
	for _, figure := range h.figures() {
		fmt.Fprintf(out, "%s:\t%s\n", figure[0], figure[1])
	}
	for _, t := range h.tables() {
		fmt.Fprintf(out, "\n%s\n  %s\n", palette.Paint(color.Bold, t.Title+":"), strings.ToUpper(strings.Join(t.Rows[0], "\t")))
		for _, row := range t.Rows[1:] {
			fmt.Fprintf(out, "  %s\n", strings.Join(row, "\t"))
		}
		if t.More > 0 {
			fmt.Fprintf(out, "  and %d more\n", t.More)
		}
	}
	h.names.writeProblems(out, palette, h.Problems())
	return out.Flush()
}

// Problems names the nodes that the figures leave out, wholly or in part.
func (h *History) Problems() []Problem { return slices.Concat(h.Unreachable, h.Incomplete) }

// WriteCSV writes a row for each incident. It has no place for the Problems.
func (h *History) WriteCSV(w io.Writer) error {
	rows := [][]string{{"target", "start", "end", "severity", "check", "code", "device", "model", "serial", "action", "jobs", "id", "cause", "event", "summary", "evidence"}}
	optional := func(n uint64) string { return strings.TrimLeft(strconv.FormatUint(n, 10), "0") }
	for _, i := range h.Incidents {
		end := ""
		if !i.Open() {
			end = i.End.UTC().Format(time.RFC3339)
		}
		rows = append(rows, []string{
			i.Target, i.Start.UTC().Format(time.RFC3339), end, string(i.Severity), i.Check, optional(uint64(i.Code)), i.Device.String(), i.model, i.Serial, string(i.Action),
			strings.Join(i.Jobs, " "), optional(i.ID), optional(i.Cause), optional(uint64(i.Event)), i.Summary, i.Evidence,
		})
	}
	for _, row := range rows {
		for at, cell := range row {
			row[at] = formulaStart.ReplaceAllString(cell, "$1'$2")
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// formulaStart is where a spreadsheet would see one. Many locales split a row at semicolons, and then start a cell there.
var formulaStart = regexp.MustCompile(`(^|;)([\s"]*[-=+@])`)
