package runfile

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gpu_node_exporter/internal/sys/text"
	"gpu_node_exporter/internal/tool/recording"
)

// recordingFile reads the format of package recording. Columns and kinds that it does not know are a later release's.
type recordingFile struct {
	*reader
	*table
	// These are places in a row, or -1.
	version, time, elapsed, kind, device, gpu, uuid, model, status, fault int
	pciDevice, part, summary, evidence, action                            int

	measures []int
	units    []string
	// latest is the last time of each device.
	latest map[string]float64
	// named holds each device with each index that it has had, since a report may rely on either.
	named map[[2]string]bool
	row   recording.Row
}

// kindName is the shape of a later release's kinds too.
var kindName = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)

func (r *reader) recordingParser(header string) (parser, error) {
	known := func(name string) bool { return slices.Contains(recording.Header(), snakeCase(name)) }
	t := newTable(r.lines, header, func(name string) bool {
		return snakeCase(name) == recording.VersionColumn || snakeCase(name) == recording.ElapsedColumn
	})
	if t == nil {
		return nil, nil
	}
	column := func(name string) int {
		return slices.IndexFunc(t.names, func(have string) bool { return snakeCase(have) == name })
	}
	for _, name := range []string{recording.VersionColumn, recording.ElapsedColumn, recording.KindColumn, recording.DeviceColumn} {
		if column(name) < 0 {
			return nil, fmt.Errorf("the recording has no column %s", name)
		}
	}
	f := &recordingFile{
		reader: r, table: t, latest: map[string]float64{}, named: map[[2]string]bool{},
		version: column(recording.VersionColumn), time: column(recording.TimeColumn), elapsed: column(recording.ElapsedColumn),
		kind: column(recording.KindColumn), device: column(recording.DeviceColumn), gpu: column(recording.GPUColumn),
		uuid: column(recording.UUIDColumn), model: column(recording.ModelColumn), status: column(recording.StatusColumn), fault: column(recording.FaultColumn),
		pciDevice: column(recording.PCIDeviceColumn), part: column(recording.PartColumn), summary: column(recording.SummaryColumn),
		evidence: column(recording.EvidenceColumn), action: column(recording.ActionColumn),
	}
	for m := range recording.Columns {
		f.measures, f.units = append(f.measures, column(m.String())), append(f.units, unitOf(m))
	}
	t.learnNumbers(append([]int{f.elapsed}, f.measures...))
	r.Format, r.ReportsFaults = Recording, f.fault >= 0
	return f.parse, t.checkUnique(known)
}

func snakeCase(name string) string { return strings.ReplaceAll(name, " ", "_") }

func unitOf(m recording.Measure) string {
	switch name := m.String(); {
	case strings.HasSuffix(name, "_ratio"):
		return ratio
	case strings.HasSuffix(name, "_celsius"):
		return celsius
	default:
		return ""
	}
}

func (f *recordingFile) parse(line string) error {
	cells := f.table.row(line)
	if cells == nil {
		return nil
	}
	if version, _, err := f.numbers.parse(cellAt(cells, f.version)); err != nil {
		f.skip(line)
		return f.refuseIfRow(cells, err)
	} else if version != recording.Version {
		return fmt.Errorf("the format is version %g, and this release reads version %d; use a later one", version, recording.Version)
	}
	if err := f.checkWidth(cells); err != nil {
		return err
	}
	f.row = f.identify(cells)
	if !slices.Contains(recording.Kinds, f.row.Kind) {
		if !kindName.MatchString(string(f.row.Kind)) {
			return cellError(recording.KindColumn, cellAt(cells, f.kind), errors.New("is not a kind of row, such as gpu or rdma"))
		}
		f.skip(line)
		return nil
	}
	if err := f.readNumbers(cells); err != nil {
		return err
	}
	if address, ok := recording.Address(f.row.Device); ok && f.latest[f.row.Device] == 0 && !busID.MatchString(address) {
		return cellError(recording.DeviceColumn, cellAt(cells, f.device), errors.New("is not a PCI address"))
	}
	if err := f.checkOrder(); err != nil {
		return err
	}
	if f.rows == 0 && f.time >= 0 {
		f.setStart(cells[f.time], true)
	}
	f.emit(&f.row)
	return nil
}

// refuseIfRow lets a remark or a line of totals pass, but not a device's row without its version.
func (f *recordingFile) refuseIfRow(cells []string, err error) error {
	if cellAt(cells, f.kind) == "" {
		return nil
	}
	return cellError(recording.VersionColumn, cellAt(cells, f.version), err)
}

func (f *recordingFile) identify(cells []string) recording.Row {
	word := func(column int) string {
		if cell := cellAt(cells, column); !missing(cell) {
			return label(recording.Unguard(cell))
		}
		return ""
	}
	row := recording.Row{
		Kind: recording.Kind(strings.ToLower(word(f.kind))), Device: word(f.device), GPU: word(f.gpu), UUID: word(f.uuid),
		Model: word(f.model), Status: strings.ToLower(word(f.status)), Fault: strings.ToLower(word(f.fault)),
	}
	if row.Kind != recording.GPU && row.Kind != recording.RDMA {
		row.Detail = recording.Detail{
			PCIDevice: word(f.pciDevice), Part: sentence(cellAt(cells, f.part)), Summary: word(f.summary),
			Evidence: sentence(cellAt(cells, f.evidence)), Action: strings.ToLower(word(f.action)),
		}
	}
	// pandas saves a column of whole numbers that has gaps as 0.0, 1.0 and so on.
	if index, _, err := f.numbers.parse(row.GPU); row.GPU != "" && err == nil {
		row.GPU = strconv.FormatFloat(index, 'f', -1, 64)
	}
	return row
}

// sentence is label for a cell that may quote the kernel.
func sentence(cell string) string {
	if missing(cell) {
		return ""
	}
	return recording.Unguard(text.Shorten(cell, 500))
}

func (f *recordingFile) readNumbers(cells []string) (err error) {
	if f.row.Elapsed, err = f.numbers.quantity(cells[f.elapsed], ""); err != nil {
		return cellError(recording.ElapsedColumn, cells[f.elapsed], err)
	}
	for m, column := range f.measures {
		if cell := cellAt(cells, column); !missing(cell) {
			value, err := f.numbers.quantity(cell, f.units[m])
			if err != nil {
				return cellError(f.names[column], cell, err)
			}
			f.row.Set(recording.Measure(m), value)
		}
	}
	return nil
}

func (f *recordingFile) checkOrder() error {
	row := &f.row
	switch {
	case row.Kind != recording.GPU && row.Kind != recording.RDMA:
		return nil
	case row.Device == "":
		return errors.New("the row names no device")
	case row.Elapsed < f.latest[row.Device]:
		return fmt.Errorf("the time of %s goes back from %g s to %g s; sort the rows by %s, or give each run a file of its own",
			row.Device, f.latest[row.Device], row.Elapsed, recording.ElapsedColumn)
	}
	f.latest[row.Device], f.named[[2]string{row.Device, row.GPU}] = row.Elapsed, true
	if len(f.named) > maxDevices {
		return errTooMany
	}
	return nil
}
