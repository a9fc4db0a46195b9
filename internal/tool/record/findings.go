package record

import (
	"fmt"
	"slices"
	"strings"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor"
	"gpu_node_exporter/internal/sys/text"
	"gpu_node_exporter/internal/tool/recording"
)

// checked returns a row for each finding that has started, changed or ended, and one for the verdict.
func (t *tracker) checked(update monitor.Update) (rows []recording.Row) {
	result := update.Health
	t.learn(result)
	for _, transition := range update.Transitions {
		switch f := transition.Finding; transition.Change {
		case model.Started, model.Changed:
			rows = append(rows, t.findingRow(f, string(f.Severity)))
		case model.Ended:
			rows = append(rows, t.findingRow(f, recording.Ended))
		case model.Recorded: // a recording has its own rows for Xids and lost links
		}
	}
	verdict := recording.Row{Kind: recording.Source, Device: recording.Checks, Status: string(result.Status)}
	verdict.Evidence = describeUnknown(result)
	if t.lacksConfig && result.Status == model.StatusOK {
		verdict.Status, verdict.Evidence = recording.Unknown, "The configuration file could not be read, so what it expects was not checked"
	}
	return append(rows, verdict)
}

// describe says which of the node's GPUs and NICs a fault belongs to, if any.
func (t *tracker) describe(row *recording.Row) {
	address, onBus := recording.Address(row.Device)
	card := model.ParseDevice(row.Device).Name
	for _, part := range t.parts {
		if onBus && part.Address == address || slices.Contains(part.RDMANames, card) {
			if row.Part = part.String(); !onBus {
				row.PCIDevice = recording.PCIDevice(part.Address)
			}
			return
		}
	}
}

// learn also gives rows to the GPUs that NVML has never named, since it cannot reach them.
func (t *tracker) learn(result *model.Result) {
	t.parts = result.Parts
	for address, up := range result.Up {
		if g := t.gpu(address); !up && g.identity.GPU == "" {
			g.unlisted = true
		}
	}
}

func (t *tracker) findingRow(f model.Finding, status string) recording.Row {
	row := t.deviceAt(f.PCIAddress)
	if f.Device.String() != f.PCIAddress {
		row = recording.Row{Device: f.Device.String()}
		row.PCIDevice = recording.PCIDevice(f.PCIAddress)
	}
	row.Kind, row.Status, row.Fault = recording.Finding, status, f.Check
	row.Part, row.Summary = f.Where, f.Summary
	if status != recording.Ended {
		// A semicolon would be spelled as an escape.
		row.Evidence, row.Action = strings.ReplaceAll(f.Evidence, "; ", ", "), string(f.Action)
	}
	return row
}

// describeUnknown is empty if every check was made.
func describeUnknown(result *model.Result) string {
	if len(result.Unknown) == 0 {
		return ""
	}
	var checks, reasons []string
	for _, u := range result.Unknown {
		checks, reasons = append(checks, u.Check), append(reasons, string(u.Reason))
	}
	slices.Sort(reasons)
	return fmt.Sprintf("%s could not run (%s)", text.Count(len(slices.Compact(checks)), "check"), strings.Join(slices.Compact(reasons), ", "))
}
