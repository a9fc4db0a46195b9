package report

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

// WriteText ends with the comparison, so that it is what a terminal still shows.
func (r *Report) WriteText(w io.Writer) error {
	out := bufio.NewWriter(w)
	for i, run := range r.Runs {
		if i > 0 {
			fmt.Fprintln(out)
		}
		run.writeText(out)
	}
	if r.Comparison != nil {
		r.SideBySide().writeText(out)
	}
	return out.Flush()
}

// writeText puts the findings below the long tables, for the same reason.
func (r *Run) writeText(out io.Writer) {
	fmt.Fprintf(out, "== %s (%s)\n", r.File, r.Format)
	all := Table{Words: 1}
	for _, m := range metrics {
		if rows := r.statistics(m).Rows; len(rows) > 1 {
			all.Rows = append(append(all.Rows, nil), merged(rows)...)
		}
	}
	if len(all.Rows) > 0 {
		all.Rows = all.Rows[1:]
		all.writeText(out)
	}
	if totals := r.Totals(); len(totals.Rows[0]) > 1 {
		totals.writeText(out)
	}
	fmt.Fprintf(out, "\n%s\n", r.Headline())
	for _, fault := range r.Faults {
		fmt.Fprintf(out, "Fault: %s\n", fault)
	}
	for _, sentence := range r.Lagging() {
		fmt.Fprintln(out, sentence)
	}
	for _, remark := range r.Remarks() {
		fmt.Fprintln(out, "Note:", remark)
	}
}

// merged says once what is the same for every device.
func merged(rows [][]string) [][]string {
	first := rows[1]
	if len(rows) == 2 || slices.ContainsFunc(rows[2:], func(row []string) bool { return !slices.Equal(row[1:], first[1:]) }) {
		return rows
	}
	return [][]string{rows[0], append([]string{fmt.Sprint("each of ", len(rows)-1)}, first[1:]...)}
}

// writeText aligns words to the left and numbers to the right, which text/tabwriter cannot mix.
func (t Table) writeText(out io.Writer) {
	widths := make([]int, len(t.Rows[0]))
	for _, row := range t.Rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	fmt.Fprintln(out)
	for _, row := range t.Rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = fmt.Sprintf("%*s", widths[i], cell); i < t.Words {
				cells[i] = fmt.Sprintf("%-*s", widths[i], cell)
			}
		}
		fmt.Fprintln(out, strings.TrimRight(strings.Join(cells, "  "), " "))
	}
}
