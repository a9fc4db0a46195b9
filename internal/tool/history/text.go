package history

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/color"
	"gpu_node_exporter/internal/sys/text"
)

const unknown = "unknown"

// WriteText writes a table, or for a device a report on each card.
func (l *Listing) WriteText(w io.Writer) error {
	table := printer{color.NewTable(w, 0), color.For(w)}
	if len(l.targets) == 0 {
		l.writeTable(table)
	}
	for i, t := range l.targets {
		if i > 0 {
			table.row()
		}
		l.writeReport(table, t)
	}
	if len(l.Reboots) > 0 {
		table.row()
		table.row("REBOOT (UTC)", "WHY")
	}
	for _, reboot := range l.Reboots {
		table.row(stamp(reboot.Time), reboot.Cause)
	}
	if len(l.Repairs) > 0 {
		table.row()
		table.row("REPAIR (UTC)", "RESULT", "WHAT WAS DONE")
	}
	for _, a := range l.Repairs {
		table.row(stamp(a.Start), string(a.Result), a.Summary())
	}
	if m := l.Maintenance; !m.Start.IsZero() {
		table.row()
		table.row(strings.TrimSuffix(fmt.Sprintf("Last maintenance, from %s until %s UTC: %s", stamp(m.Start), stamp(m.Until), m.Reason), ": "))
	}
	l.writeDiag(table)
	return table.Flush()
}

// printer keeps what a file or a device said from being more than a cell.
type printer struct {
	*color.Table
	color.Palette
}

func (w printer) row(cells ...string) { w.styledRow(nil, cells...) }

// styledRow takes styles by column.
func (w printer) styledRow(styles map[int]color.Style, cells ...string) {
	for i, cell := range cells {
		cells[i] = w.Paint(styles[i], cell)
	}
	fmt.Fprintln(w, strings.Join(cells, "\t"))
}

func (w printer) title(style color.Style, line string) { fmt.Fprintln(w, w.Paint(style, line)) }

func stamp(t time.Time) string { return t.UTC().Format(time.DateTime) }

func (l *Listing) heading(count int) string {
	words := text.Count(count, "incident")
	if count == 0 {
		words = "No incidents"
	}
	if !l.since.IsZero() {
		words += " since " + stamp(l.since) + " UTC"
	}
	return words
}

func (l *Listing) writeTable(w printer) {
	heading := l.heading(len(l.Incidents))
	if l.Host != "" {
		heading += " on " + l.Host
	}
	w.row(heading)
	if len(l.Incidents) == 0 {
		return
	}
	w.row()
	w.row("ID", "START (UTC)", "LASTED", "SEVERITY", "CHECK", "DEVICE", "JOBS", "WHAT HAPPENED")
	for _, i := range l.Incidents {
		what := i.Evidence
		if i.Where != "" {
			what = i.Where + ": " + what
		}
		if note := standing(i.Incident); note != "" {
			what += " (" + note + ")"
		}
		w.styledRow(map[int]color.Style{2: styleIfOpen(i.Incident), 3: color.OfStatus(i.Severity)},
			fmt.Sprint(i.ID), stamp(i.Start), lasted(i.Incident), string(i.Severity), i.Check, cmp.Or(i.Device.String(), "node"), cmp.Or(strings.Join(i.Jobs, ","), "-"), what)
	}
}

func styleIfOpen(i model.Incident) color.Style {
	if i.Open() {
		return color.OfStatus(i.Severity)
	}
	return color.Plain
}

func lasted(i model.Incident) string {
	switch {
	case i.Open():
		return "open"
	case i.Transient && i.End.Equal(i.Start):
		return "healed"
	default:
		return max(0, i.End.Sub(i.Start)).Round(time.Second).String()
	}
}

// standing says why an incident of hardware does not count against its part by itself, or only once.
func standing(i model.Incident) string {
	switch {
	case !i.Cleared.IsZero():
		return "cleared " + stamp(i.Cleared)
	case i.Planned:
		return "during maintenance"
	case i.Shared:
		return "shared with other parts"
	case i.Cause != 0:
		return fmt.Sprint("follows from incident ", i.Cause)
	case i.Reboots > 0:
		return "outlasted " + text.Count(i.Reboots, "reboot")
	default:
		return ""
	}
}

func (l *Listing) writeReport(w printer, t model.Target) {
	p := t.Part
	title := t.String()
	if p.Kind != "" && len(l.present) > 0 && !slices.ContainsFunc(l.present, p.Is) {
		title += " (no longer in this node)"
	}
	w.title(color.Bold, title)
	w.row()
	for _, field := range [][2]string{
		{"Model", p.Model}, {"Serial", p.Serial}, {"Part number", p.PartNumber}, {map[bool]string{false: "UUID", true: "GUID"}[p.Kind == model.KindNIC], p.UUID},
		{"Slot", p.Slot}, {"PCI address", p.Address},
		{"Host", l.Host}, {"Chassis", l.Chassis.Model}, {"Chassis serial", l.Chassis.Serial}, {"Firmware", firmware(p)}, {"Driver", p.Driver},
	} {
		w.row(field[0], cmp.Or(field[1], unknown))
	}
	if p.Kind == model.KindGPU {
		w.row("Lifetime errors", cmp.Or(counts(p.LifetimeErrors), unknown))
	}
	incidents := slices.DeleteFunc(slices.Clone(l.Incidents), func(i Incident) bool { return !t.Has(i.Incident) })
	w.row()
	w.row(l.heading(len(incidents)))
	for _, i := range incidents {
		w.row()
		writeIncident(w, i)
	}
}

func firmware(p model.Part) string {
	if p.Kind != model.KindGPU {
		return p.Firmware
	}
	return "VBIOS " + cmp.Or(p.Firmware, unknown) + ", InfoROM " + cmp.Or(p.InfoROM, unknown)
}

func counts(byName map[string]float64) string {
	var each []string
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		each = append(each, fmt.Sprintf("%s %.0f", name, byName[name]))
	}
	return strings.Join(each, ", ")
}

func writeIncident(w printer, i Incident) {
	w.title(color.OfStatus(i.Severity), fmt.Sprintf("Incident %d: %s (%s, %s)", i.ID, i.Summary, i.Check, i.Severity))
	end := "still open"
	if !i.Open() {
		end = stamp(*i.End) + " UTC"
	}
	fields := [][2]string{
		{"Start", stamp(i.Start) + " UTC"}, {"End", end}, {"Boot", i.BootID}, {"Device", i.Device.String()}, {"Slot", i.Part.Slot},
		{"Jobs", strings.Join(i.Jobs, ", ")}, {"Evidence", i.Evidence}, {"Note", standing(i.Incident)},
	}
	for _, line := range i.KernelLines {
		if !line.At.IsZero() {
			line.Text = stamp(line.At) + " " + line.Text
		}
		fields = append(fields, [2]string{"Kernel", line.Text})
	}
	for _, field := range append(fields, lastMinute(model.OrZero(i.LastMinute))...) {
		if field[1] != "" {
			w.row("  "+field[0], field[1])
		}
	}
}
