package job

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"gpu_node_exporter/internal/sys/color"
	"gpu_node_exporter/internal/sys/text"
)

// The JSON has all that these leave out.
const maxListedHosts, maxLines, maxLineBytes = 3, 60, 200

func stamp(t time.Time) string { return t.UTC().Format(time.DateTime) }

// WriteText writes the conclusion, and then one timeline over all nodes.
func (r *Report) WriteText(w io.Writer) error {
	out, palette := color.NewTable(w, 0), color.For(w)
	r.Conclusion.Write(out, palette)
	section := func(heading string, rows [][]string) {
		if len(rows) > 0 {
			fmt.Fprintf(out, "\n%s:\n", palette.Paint(color.Bold, heading))
		}
		for i, cells := range rows {
			// The start and the end of a long list say the most.
			if left := len(rows) - maxLines; left > 0 && i == maxLines/2 {
				fmt.Fprintf(out, "  (%d more, which --format=json lists)\n", left)
			}
			if i >= maxLines/2 && i < len(rows)-maxLines/2 {
				continue
			}
			for _, cell := range cells {
				fmt.Fprint(out, "\t", text.Printable(text.Shorten(cell, maxLineBytes)))
			}
			fmt.Fprintln(out)
		}
	}
	var timeline, slowdowns, notes, problems [][]string
	for _, event := range r.Timeline {
		at := "no time"
		if !event.Time.IsZero() {
			at = stamp(event.Time)
		}
		timeline = append(timeline, []string{at, cmp.Or(text.List(event.Hosts, maxListedHosts), "-"), event.Text})
	}
	for _, s := range r.Slowdowns {
		slowdowns = append(slowdowns, []string{s.Host, s.Summary})
	}
	for _, note := range r.Notes {
		notes = append(notes, []string{note})
	}
	for _, n := range r.Nodes {
		if n.Error != "" {
			problems = append(problems, []string{n.Target + ": " + n.Error})
		}
	}
	for _, message := range r.Errors {
		problems = append(problems, []string{message})
	}
	section("Timeline (UTC)", timeline)
	section("Parts that slowed the job", slowdowns)
	section("Notes", notes)
	section("Not known", problems)
	return out.Flush()
}
