package diag

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/color"
	"gpu_node_exporter/internal/sys/text"
)

const absent = "-"

// WriteText writes the verdict in one line, then the tests, and the matrices of GPUs and of ports.
func (r *Result) WriteText(w io.Writer) error {
	out, palette := color.NewTable(w, 0), color.For(w)
	fmt.Fprintln(out, palette.Paint(color.OfStatus(r.Status), r.Headline()))
	fmt.Fprintln(out, "\nSTATUS\tTEST\tDEVICE\tVALUE\tREASON")
	for _, t := range r.Tests {
		fmt.Fprintf(out, "%s\t%s\t%s\t%s\t%s\n", palette.Paint(color.OfStatus(t.Status), string(t.Status)),
			t.Test, text.Printable(r.deviceName(t.Where())), cmp.Or(t.Quantity(), absent), text.Printable(cmp.Or(t.Reason, absent)))
	}
	r.writeMatrix(out, palette, model.TestPeerCopy, "GB/s", 1/1e9)
	r.writeMatrix(out, palette, model.TestRDMA, "Gb/s", 8/1e9)
	notes := slices.Concat(r.advice, r.Errors)
	for _, what := range r.NotChecked {
		notes = append(notes, "Not checked: "+what)
	}
	if len(notes) > 0 {
		fmt.Fprintf(out, "\n%s\n", strings.Join(notes, "\n"))
	}
	return out.Flush()
}

// Headline is the first line of the text.
func (r *Result) Headline() string { return strings.ToUpper(string(r.Status)) + ": " + r.summary() }

func (r *Result) summary() string {
	summary := fmt.Sprintf("level %d in %s: %s", r.Level, r.End.Sub(r.Start).Round(time.Second), r.Counts())
	switch r.Status {
	case model.StatusOK:
		return summary
	case model.StatusUnknown:
		return text.Shorten(slices.Concat(r.Errors, []string{"a check could not run"})[0], 80) + "; " + summary
	default:
		worst := slices.MinFunc(r.Tests, model.CompareTests)
		return strings.TrimSpace(worst.Test+" "+worst.Where()) + "; " + summary
	}
}

func (r *Result) deviceName(device string) string {
	for _, g := range r.GPUs {
		if g.Address == device {
			return g.Name()
		}
	}
	return cmp.Or(device, "node")
}

var marks = map[model.TestStatus]string{model.TestFailed: "!", model.TestWarned: "?"}

func (r *Result) writeMatrix(out io.Writer, palette color.Palette, test, unit string, scale float64) {
	var senders, receivers []string
	var skips []Pair
	cells := map[[2]string]string{}
	for _, p := range r.Pairs {
		if p.Test != test {
			continue
		}
		cell := string(p.Status)
		if p.Value != nil {
			cell = fmt.Sprintf("%.4g", *p.Value*scale)
		} else if p.Status == model.TestSkipped {
			skips = append(skips, p)
		}
		cells[[2]string{p.From, p.To}] = palette.Paint(color.OfStatus(p.Status), cell+marks[p.Status])
		senders, receivers = append(senders, p.From), append(receivers, p.To)
	}
	if len(cells) == 0 {
		return
	}
	senders, receivers = model.Union(senders), model.Union(receivers)
	label := func(device string) string {
		name, _, _ := strings.Cut(r.deviceName(device), " (")
		return text.Printable(name)
	}
	fmt.Fprintf(out, "\n%s in %s, from row to column; ! failed, ? warned\n", test, unit)
	for _, to := range receivers {
		fmt.Fprint(out, "\t", label(to))
	}
	for _, from := range senders {
		fmt.Fprint(out, "\n", label(from))
		for _, to := range receivers {
			fmt.Fprint(out, "\t", cmp.Or(cells[[2]string{from, to}], absent))
		}
	}
	fmt.Fprintln(out)
	if len(skips) > 0 {
		fmt.Fprintf(out, "%s skipped, such as %s to %s: %s\n", text.Count(len(skips), "pair"), label(skips[0].From), label(skips[0].To), text.Printable(skips[0].Reason))
	}
}
