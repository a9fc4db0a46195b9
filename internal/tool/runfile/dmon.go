package runfile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gpu_node_exporter/internal/tool/recording"
)

var (
	// nvidia-smi and DCGM 1 head the first column "gpu", and have a bare index in it. nvidia-smi -o puts the time before that.
	dmonHeader = regexp.MustCompile(`(?i)^\s*(?:#?\s*(Entity)|#\s*(?:(?:Date|Time)[\s,]+)*(gpu))[\s,]+([a-z].*)`)
	dmonRow    = regexp.MustCompile(`^[\s#]*(?:(GPU|GPU-I|GPU-CI)\s+)?(\d{1,4})(?:[\s,]+|$)(.*)`)
	// dmonDate is what nvidia-smi -o D prints, which alone does not time a row.
	dmonDate = regexp.MustCompile(`^\s*(20\d{6})[\s,]+`)
)

// dmonFile reads dcgmi dmon and nvidia-smi dmon.
type dmonFile struct {
	*reader
	names     []string
	fields    []field
	numbers   numbers
	gpus      loggedGPUs
	truncated truncatedEnd
	// commas is set for nvidia-smi dmon --format csv.
	commas bool
	// belowHeader is set for the line that may hold units.
	belowHeader bool
}

func (r *reader) dmonParser(line string) (parser, error) {
	header := dmonHeader.FindStringSubmatch(line)
	if header == nil {
		return nil, nil
	}
	f := &dmonFile{reader: r, gpus: loggedGPUs{}, numbers: numbers{pointByDefault: true}}
	return f.parse, f.readHeader(header)
}

func (f *dmonFile) split(line string) []string {
	if f.commas {
		line = strings.ReplaceAll(line, ",", " ")
	}
	return strings.Fields(line)
}

// dmonDialect tells the two tools apart, which give some names different units.
func dmonDialect(first string, names []string) (Format, map[string]field) {
	unknownToDCGM := func(name string) bool { return smiDmonFields[name].role != unused && dcgmFields[name].role == unused }
	if first == "gpu" || first != "" && slices.ContainsFunc(names, unknownToDCGM) {
		return SMIDmon, smiDmonFields
	}
	return Dmon, dcgmFields
}

func (f *dmonFile) readHeader(header []string) error {
	f.commas = strings.Contains(header[3], ",")
	f.names, f.fields, f.belowHeader = f.split(strings.ToUpper(header[3])), nil, true
	if slices.Contains(f.names, "PID") || slices.Contains(f.names, "VGPU") {
		return errors.New("its rows are of processes or vGPUs, as those of nvidia-smi pmon are; use nvidia-smi dmon")
	}
	var known map[string]field
	f.Format, known = dmonDialect(header[2], f.names)
	var unknown []string
	for _, name := range f.names {
		field, ok := known[name]
		if f.fields = append(f.fields, field); !ok {
			unknown = append(unknown, name)
		}
		f.ReportsFaults = f.ReportsFaults || field.role == lastXid
	}
	if len(unknown) == len(f.names) {
		return errors.New("none of dmon's columns is one that can be reported on: " + label(strings.Join(unknown, ", ")))
	}
	if len(unknown) > 0 {
		f.note("These columns were not read: %s.", label(strings.Join(unknown, ", ")))
	}
	return nil
}

// cutOwnTime takes the date and the time of nvidia-smi -o DT, or a time that a script gave only the rows.
func cutOwnTime(line string) (time, rest string) {
	date := dmonDate.FindStringSubmatch(line)
	if date == nil {
		return cutTime(line)
	}
	if time, rest = cutTime(line[len(date[0]):]); time != "" {
		time = date[1] + " " + time
	}
	return time, rest
}

func (f *dmonFile) parse(line string) error {
	time, rest := cutOwnTime(line)
	if row := dmonRow.FindStringSubmatch(rest); row != nil {
		f.belowHeader = false
		// The tool's own time is better than a wrapper's, which a pipe may delay.
		return f.readRow(row[1], row[2], cmp.Or(time, f.lines.time), f.split(row[3]))
	}
	words := f.split(rest)
	switch header := dmonHeader.FindStringSubmatch(rest); {
	case len(words) == 0:
	case !f.lines.ended:
		return errTruncated
	case header != nil:
		return f.readHeader(header)
	case f.belowHeader && !strings.ContainsAny(rest, digits):
		f.belowHeader = false
		f.readUnits(words)
	default:
		f.skip(line)
	}
	return nil
}

// readUnits respects the units that differ between logs. DCGM leaves out most, its nanosecond too; nvidia-smi gives each column one.
func (f *dmonFile) readUnits(units []string) {
	for i, field := range f.fields {
		switch {
		case field.unit == "ns" && slices.Contains(units, "us"):
			f.fields[i].unit, f.fields[i].scale = "us", 1e-6
		case field.role == share && cellAt(units, len(units)-len(f.fields)+i) == "%":
			f.fields[i].unit, f.fields[i].scale = "%", 0.01
		}
	}
}

func (f *dmonFile) readRow(entity, id, time string, cells []string) error {
	// A GPU's name has spaces in it.
	if at, extra := slices.Index(f.names, "DVNAM"), len(cells)-len(f.names); at >= 0 && extra > 0 {
		cells = slices.Replace(cells, at, at+extra+1, strings.Join(cells[at:at+extra+1], " "))
	}
	if len(cells) != len(f.names) {
		return fmt.Errorf("the row has %d values and the header %d columns", len(cells), len(f.names))
	}
	identity, _ := identify(f.fields, cells)
	if instance := f.instance(entity, id, cells); instance != "" {
		identity, id = recording.Row{Kind: recording.MIG, Device: instance}, instance
	} else {
		identity.GPU = id
	}
	g, err := f.gpus.get(id)
	if err = cmp.Or(err, f.truncated.check(f.lines, cells)); err != nil {
		return err
	}
	elapsed, err := f.timeOf(time, g)
	if err != nil {
		return err
	}
	s := g.sample(identity, elapsed)
	if err := s.read(&f.numbers, f.fields, f.names, cells); err != nil {
		return err
	}
	f.emitSample(s)
	return nil
}

// instance names the MIG instance that a row belongs to, or is empty for a whole GPU. DCGM does not say which GPU has it.
func (f *dmonFile) instance(entity, id string, cells []string) string {
	if strings.HasPrefix(entity, "GPU-") {
		return entity + " " + id
	}
	name := ""
	for _, column := range []string{"GI", "CI"} {
		if number, err := strconv.Atoi(cellAt(cells, slices.Index(f.names, column))); err == nil {
			name = fmt.Sprintf("%s %s %d", cmp.Or(name, "GPU "+id), column, number)
		}
	}
	return name
}
