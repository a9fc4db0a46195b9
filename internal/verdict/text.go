package verdict

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/color"
	"gpu_node_exporter/internal/sys/text"
)

// explanation is the evidence, with the part and who was using it.
func (f Finding) explanation() string {
	explanation := f.Evidence
	if f.Part != "" {
		explanation = f.Part + ": " + explanation
	}
	if len(f.Jobs) > 0 {
		explanation += "; used by " + strings.Join(f.Jobs, ", ")
	}
	return text.Printable(explanation)
}

// WriteText writes one line for a scheduler, and then the details.
func (v Verdict) WriteText(w io.Writer) error {
	out, palette := color.NewTable(w, 0), color.For(w)
	fmt.Fprintln(out, palette.Paint(color.OfStatus(v.Status), v.Summary))
	if v.Maintenance != nil {
		fmt.Fprintln(out, "The node is", text.Printable(v.Maintenance.String()))
	}
	if len(v.Findings) > 0 {
		v.writeFindings(out, palette)
	}
	unknown := v.unknownByReason()
	for _, reason := range slices.Sorted(maps.Keys(unknown)) {
		fmt.Fprintf(out, "\n%s: %s\n", palette.Paint(color.OfStatus(model.StatusUnknown), "Unknown ("+reason+")"), text.Printable(strings.Join(unknown[reason], ", ")))
	}
	return out.Flush()
}

func (v Verdict) writeFindings(out io.Writer, palette color.Palette) {
	fmt.Fprintln(out, "\nSEVERITY\tCHECK\tDEVICE\tACTION\tEVIDENCE")
	var todo []string
	for _, f := range v.Findings {
		fmt.Fprintf(out, "%s\t%s\t%s\t%s\t%s\n", palette.Paint(color.OfStatus(f.Severity), string(f.Severity)),
			text.Printable(f.Check), text.Printable(cmp.Or(f.Device.String(), "node")), text.Printable(string(f.Action)), f.explanation())
		if line := palette.Paint(color.Bold, f.Check) + ": " + text.Printable(f.Advice); !slices.Contains(todo, line) {
			todo = append(todo, line)
		}
	}
	fmt.Fprintf(out, "\n%s\n", strings.Join(todo, "\n"))
}
