package runfile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gpu_node_exporter/internal/tool/recording"
)

// dmonFields has the short names of dcgmi dmon --list, and those of other releases and of users' scripts.
var dmonFields = map[string]field{
	"DVNAM": {role: model},
	"UUID#": {role: uuid},
	"PCBID": {role: address},

	"POWER": levelOf(recording.Power, "W", 1), "PWRUSG": levelOf(recording.Power, "W", 1), "POWINST": levelOf(recording.Power, "W", 1),
	"PMLMT": levelOf(recording.PowerLimit, "W", 1), "EPLMT": levelOf(recording.PowerLimit, "W", 1),
	"TMPTR": levelOf(recording.Temperature, celsius, 1), "GPUTMP": levelOf(recording.Temperature, celsius, 1),
	"GPUTL": levelOf(recording.Utilization, "%", 0.01), "GRUTIL": levelOf(recording.Utilization, "%", 0.01),
	"MMTMP": levelOf(recording.MemoryTemperature, celsius, 1),
	"SMCLK": levelOf(recording.SMClock, "MHz", 1e6),
	"MMCLK": levelOf(recording.MemoryClock, "MHz", 1e6),
	"MCUTL": levelOf(recording.MemoryUtilization, "%", 0.01),
	"FBUSD": levelOf(recording.MemoryUsed, "MiB", mebibyte),
	"SMACT": levelOf(recording.SMActive, ratio, 1),
	"SMOCC": levelOf(recording.SMOccupancy, ratio, 1),
	"TENSO": levelOf(recording.TensorActive, ratio, 1),
	"DRAMA": levelOf(recording.DRAMActive, ratio, 1),
	"FP64A": levelOf(recording.FP64Active, ratio, 1),
	"FP32A": levelOf(recording.FP32Active, ratio, 1),
	"FP16A": levelOf(recording.FP16Active, ratio, 1),
	"PCIRX": levelOf(recording.PCIeRx, "", 1), "RXTPT": levelOf(recording.PCIeRx, "KB/s", 1024),
	"PCITX": levelOf(recording.PCIeTx, "", 1), "TXTPT": levelOf(recording.PCIeTx, "KB/s", 1024),
	"NVLRX": levelOf(recording.NVLinkRx, "", 1),
	"NVLTX": levelOf(recording.NVLinkTx, "", 1),

	"TOTEC": {total, recording.Energy, "mJ", 1e-3},
	"PVIOL": {total, recording.ThrottledPowerCap, "ns", 1e-9}, "PWRVIO": {total, recording.ThrottledPowerCap, "ns", 1e-9},
	"TVIOL": {total, recording.ThrottledThermal, "ns", 1e-9}, "THERMVIO": {total, recording.ThrottledThermal, "ns", 1e-9},
	"DVCCTR": {role: mask},
	"XIDER":  {role: lastXid, measure: recording.FaultCode},
}

var (
	// DCGM 1 heads its first column "GPU", and has a bare index in it.
	dmonHeader = regexp.MustCompile(`^\s*(?:#\s*(?i:Entity)|(?i:Entity)|#\s*GPU)\s+([A-Za-z].*)`)
	dmonRow    = regexp.MustCompile(`^[\s#]*(?:GPU\s+)?(\d+)(?:\s+|$)(.*)`)
)

// dmonFile reads dcgmi dmon.
type dmonFile struct {
	*reader
	names   []string
	fields  []field
	numbers numbers
	gpus    loggedGPUs
	torn    tornEnd
	// belowHeader is set for the line that may hold units.
	belowHeader bool
}

func (r *reader) dmonParser(header string) (parser, error) {
	names := dmonHeader.FindStringSubmatch(header)
	if names == nil {
		return nil, nil
	}
	r.Format = Dmon
	f := &dmonFile{reader: r, gpus: loggedGPUs{}, numbers: numbers{pointByDefault: true}}
	return f.parse, f.readHeader(names[1])
}

func (f *dmonFile) readHeader(header string) error {
	f.names, f.fields, f.belowHeader = strings.Fields(strings.ToUpper(header)), nil, true
	var unknown []string
	for _, name := range f.names {
		field, known := dmonFields[name]
		if f.fields = append(f.fields, field); !known {
			unknown = append(unknown, name)
		}
		f.TellsFaults = f.TellsFaults || field.role == lastXid
	}
	if len(unknown) == len(f.names) {
		return errors.New("none of dmon's columns is one that can be reported on: " + label(strings.Join(unknown, ", ")))
	}
	if len(unknown) > 0 {
		f.note("These columns were not read: %s.", label(strings.Join(unknown, ", ")))
	}
	return nil
}

func (f *dmonFile) parse(line string) error {
	if row := dmonRow.FindStringSubmatch(line); row != nil {
		f.belowHeader = false
		return f.readRow(label(row[1]), strings.Fields(row[2]))
	}
	words := strings.Fields(line)
	switch names := dmonHeader.FindStringSubmatch(line); {
	case len(words) == 0:
	case !f.lines.ended:
		return errTorn
	case names != nil:
		return f.readHeader(names[1])
	case f.belowHeader && !strings.ContainsAny(line, "0123456789"):
		f.belowHeader = false
		f.readUnits(words)
	default:
		f.skip(line)
	}
	return nil
}

// readUnits heeds the one unit that differs between logs. DCGM's own is the nanosecond, which it does not print.
func (f *dmonFile) readUnits(units []string) {
	for i, field := range f.fields {
		if field.unit == "ns" && slices.Contains(units, "us") {
			f.fields[i].unit, f.fields[i].scale = "us", 1e-6
		}
	}
}

func (f *dmonFile) readRow(gpu string, cells []string) error {
	// A GPU's name has spaces in it.
	if at, extra := slices.Index(f.names, "DVNAM"), len(cells)-len(f.names); at >= 0 && extra > 0 {
		cells = slices.Replace(cells, at, at+extra+1, strings.Join(cells[at:at+extra+1], " "))
	}
	if len(cells) != len(f.names) {
		return fmt.Errorf("the row has %d values and the header %d columns", len(cells), len(f.names))
	}
	g, err := f.gpus.get(gpu)
	if err = cmp.Or(err, f.torn.check(f.lines, cells)); err != nil {
		return err
	}
	identity, _ := identify(f.fields, cells)
	identity.GPU = gpu
	s := g.sample(identity, float64(g.rows)*f.step())
	if err := s.read(&f.numbers, f.fields, f.names, cells); err != nil {
		return err
	}
	f.emitSample(s)
	return nil
}
