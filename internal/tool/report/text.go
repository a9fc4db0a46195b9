package report

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"gpu_node_exporter/internal/sys/color"
)

// WriteText opens with the conclusion, and ends with its summary, which is what a terminal still shows.
func (r *Report) WriteText(w io.Writer) error {
	out, palette := bufio.NewWriter(w), color.For(w)
	fmt.Fprintln(out, r.Conclusion.line(palette))
	for _, run := range r.Runs {
		if r.Comparison != nil {
			fmt.Fprintf(out, "\n== %s\n%s\n", run.Name(), run.Conclusion.line(palette))
		}
		run.writeConclusion(out, palette, r.Runs[0])
	}
	for _, differing := range []bool{true, false} {
		if table := r.SideBySide(differing); len(table.Rows) > 1 {
			table.writeText(out)
		}
	}
	for _, run := range r.Runs {
		run.writeFigures(out)
	}
	fmt.Fprintf(out, "\n%s The top of this report has more.\n", r.Conclusion.line(palette))
	return out.Flush()
}

func (v Verdict) line(palette color.Palette) string {
	return palette.Paint(color.OfStatus(v.Status), strings.ToUpper(string(v.Status))+": "+v.Summary)
}

func (r *Run) writeConclusion(out io.Writer, palette color.Palette, first *Run) {
	c := &r.Conclusion
	fmt.Fprintln(out, r.Outline())
	for _, p := range c.Problems {
		fmt.Fprintf(out, "\n%s  %s\n", palette.Paint(color.OfStatus(p.Severity), fmt.Sprintf("%-8s", p.Severity)), palette.Paint(color.Bold, p.Title()))
		for _, line := range p.Details() {
			fmt.Fprintf(out, "%10s%s\n", "", line)
		}
		if p.Advice != "" {
			fmt.Fprintf(out, "%10sTo do: %s\n", "", p.Advice)
		}
	}
	if sentences := slices.Concat(c.Observations, c.Caveats); len(sentences) > 0 {
		fmt.Fprintf(out, "\n%s\n", strings.Join(sentences, "\n"))
	}
	if c.Differences != nil {
		fmt.Fprintf(out, "\nAgainst %s:\n  %s\n", first.Label(), strings.Join(c.Differences, "\n  "))
	}
}

func (r *Run) writeFigures(out io.Writer) {
	fmt.Fprintf(out, "\n== Figures of %s (%s)\n", r.Name(), r.Format)
	for _, remark := range r.Remarks() {
		fmt.Fprintln(out, "Note:", remark)
	}
	if totals := r.Totals(); len(totals.Rows[0]) > 1 {
		totals.writeText(out)
	}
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
