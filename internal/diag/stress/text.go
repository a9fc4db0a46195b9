package stress

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/alecthomas/units"

	"gpu_node_exporter/internal/diag/load"
	"gpu_node_exporter/internal/sys/color"
	"gpu_node_exporter/internal/sys/text"
)

const (
	absent  = "-"
	notRead = "could not be read"
)

// WriteText writes a table for each GPU.
func (r *Result) WriteText(w io.Writer) error {
	out, palette := bufio.NewWriter(w), color.For(w)
	fmt.Fprintf(out, "Copies of %s; rates in GB/s. Latency is that of a copy of %s, in µs.\n", units.Base2Bytes(r.CopyBytes), units.Base2Bytes(r.ProbeBytes))
	for _, g := range r.GPUs {
		fmt.Fprintf(out, "\n%s\n", palette.Paint(color.Bold, strings.TrimSpace(g.Name()+" "+g.Model)))
		g.writePhases(out, palette)
		g.writeProblems(out, palette)
	}
	if len(r.Errors) > 0 {
		fmt.Fprintf(out, "\n%s\n", palette.Paint(color.Red, "The run was cut short."))
	}
	return out.Flush()
}

func (g *GPU) writePhases(out io.Writer, palette color.Palette) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "STREAMS\tDIRECTION\tCOPIED\tCAPACITY\tSHARE\tSAMPLED\tPEAK\tLATENCY\tP99\tMAX\t")
	var bottlenecks []Bottleneck
	var degraded []DegradedLink
	for _, p := range g.Phases {
		for _, f := range p.Flows {
			fmt.Fprintln(table, strings.Join(p.cells(f), "\t")+"\t")
		}
		for _, link := range p.Degraded {
			if !slices.Contains(degraded, link) {
				degraded = append(degraded, link)
			}
		}
		if p.Bottleneck != nil && p.Streams > 0 && !slices.Contains(bottlenecks, *p.Bottleneck) {
			bottlenecks = append(bottlenecks, *p.Bottleneck)
		}
	}
	_ = table.Flush() // out remembers any error
	for _, link := range degraded {
		writeNote(out, "Degraded:", palette.Paint(color.Yellow, link.Address+": "+link.Evidence))
	}
	for _, b := range bottlenecks {
		writeNote(out, "Bottleneck:", palette.Paint(color.Yellow, fmt.Sprintf("the link above %s carries only %s GB/s", b.Address, gigabytes(&b.Capacity))))
	}
}

func writeNote(out io.Writer, heading, line string) { fmt.Fprintf(out, "  %-13s %s\n", heading, line) }

func (p Phase) cells(f Flow) []string {
	streams, share := "idle", absent
	if p.Streams > 0 {
		streams = fmt.Sprint(p.Streams)
	}
	if f.Rate != nil && p.Capacity != nil {
		share = fmt.Sprintf("%.0f %%", *f.Rate / *p.Capacity * 100)
	}
	cells := []string{streams, string(f.Direction), gigabytes(f.Rate), gigabytes(p.Capacity), share, gigabytes(f.SampledMean), gigabytes(f.SampledPeak)}
	if f.Latency == nil {
		return append(cells, absent, absent, absent)
	}
	for _, seconds := range []float64{f.Latency.Median, f.Latency.P99, f.Latency.Max} {
		cells = append(cells, fmt.Sprintf("%.1f", seconds*1e6))
	}
	return cells
}

func gigabytes(rate *float64) string {
	if rate == nil {
		return absent
	}
	return fmt.Sprintf("%.2f", *rate/1e9)
}

func (g *GPU) writeProblems(out io.Writer, palette color.Palette) {
	t := &g.LinkEvents
	list := func(heading string, style color.Style, known bool, lines []string) {
		if len(lines) == 0 && known {
			lines, style = []string{"none"}, color.Green
		} else if len(lines) == 0 {
			lines, style = []string{notRead}, color.Magenta
		}
		for _, line := range lines {
			writeNote(out, heading, palette.Paint(style, line))
			heading = ""
		}
	}
	var replays, faults []string
	if t.Replays != nil && *t.Replays > 0 {
		replays = []string{fmt.Sprint(*t.Replays)}
	}
	for _, f := range t.Faults {
		faults = append(faults, fmt.Sprintf("%s: %s, %s", f.Address, f.Name(), text.Count(f.Count, "time")))
	}
	list("Replays:", color.Yellow, t.Replays != nil, replays)
	// A quiet bridge says nothing for a GPU whose own counters are missing.
	gpuWasRead := slices.ContainsFunc(t.AER, func(device load.AER) bool { return device.Address == g.Address })
	list("AER errors:", color.Yellow, gpuWasRead, aerLines(t))
	list("Link changes:", color.Plain, t.LinkChanges != nil, changeLines(t))
	list("Faults:", color.Red, t.Faults != nil, faults)
}

func aerLines(t *load.LinkEvents) (lines []string) {
	for _, device := range t.AER {
		for i, count := range []*uint64{device.Correctable, device.NonFatal, device.Fatal} {
			if count != nil && *count > 0 {
				lines = append(lines, fmt.Sprintf("%s: %d %s", device.Address, *count, []string{"correctable", "non-fatal", "fatal"}[i]))
			}
		}
	}
	return lines
}

func changeLines(t *load.LinkEvents) (lines []string) {
	for _, c := range t.Changes {
		lines = append(lines, fmt.Sprintf("%s: %s to %s, after %.1f s", c.Address, c.From, c.To, c.After))
	}
	if t.LinkChanges != nil && *t.LinkChanges > len(lines) {
		lines = append(lines, fmt.Sprintf("and %d more", *t.LinkChanges-len(lines)))
	}
	return lines
}
