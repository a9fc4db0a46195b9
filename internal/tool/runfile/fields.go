package runfile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/tool/recording"
)

// role says what a column of another tool's log holds.
type role uint8

const (
	unused role = iota
	// level is a value of the moment; total is a count that rises.
	level
	total
	// flag says whether a reason for throttling holds; mask has a bit for each.
	flag
	mask
	// share is how much of the time since the last line a reason held.
	share
	lastXid
	timestamp
	index
	uuid
	address
	serial
	model
)

type field struct {
	role    role
	measure recording.Measure
	unit    string
	// scale turns that unit into the measure's.
	scale float64
	// standIn is set for a column that counts only where a better one for its measure has no value.
	standIn bool
}

func levelOf(m recording.Measure, unit string, scale float64) field {
	return field{role: level, measure: m, unit: unit, scale: scale}
}

func standInFor(m recording.Measure, unit string, scale float64) field {
	return field{role: level, measure: m, unit: unit, scale: scale, standIn: true}
}

func totalOf(m recording.Measure, unit string, scale float64) field {
	return field{role: total, measure: m, unit: unit, scale: scale}
}

// late is true of what is read after the rest: a stand-in fills a gap, and a count overrules the flag for the same reason.
func (f field) late() bool { return f.standIn || f.role == total }

const mebibyte = 1 << 20

// busID leaves out the zeros with which NVML pads the domain to eight digits.
var busID = regexp.MustCompile(`^0*([[:xdigit:]]{4,}:[[:xdigit:]]{2}:[[:xdigit:]]{2}\.\d)$`)

// wholeIndex is an index that was saved as a decimal number.
var wholeIndex = regexp.MustCompile(`^(\d+)[.,]0*$`)

// throttleBits are NVML's. The other bits, such as idle, do not mean that the GPU is slowed down.
var throttleBits = map[uint64]recording.Measure{
	0x04: recording.ThrottledPowerCap, 0x08: recording.ThrottledHardware, 0x10: recording.ThrottledSyncBoost,
	0x20: recording.ThrottledSoftwareThermal, 0x40: recording.ThrottledHardwareThermal, 0x80: recording.ThrottledPowerBrake,
}

// loggedGPU is what is remembered of a GPU from one line of another tool's log to the next.
type loggedGPU struct {
	rows    int
	elapsed float64
	// totals holds the last reading of each count, and of the last Xid.
	totals recording.Values
	lost   bool
}

// sample is one line of such a log, on its way to a row.
type sample struct {
	recording.Row
	gpu *loggedGPU
	// step is the time since the GPU's last line.
	step   float64
	faults []recording.Row
}

type loggedGPUs map[string]*loggedGPU

func (all loggedGPUs) get(key string) (*loggedGPU, error) {
	if all[key] == nil {
		if len(all) == maxDevices {
			return nil, errTooMany
		}
		all[key] = &loggedGPU{}
	}
	return all[key], nil
}

func (g *loggedGPU) sample(identity recording.Row, elapsed float64) *sample {
	s := &sample{Row: identity, gpu: g}
	s.Kind, s.Elapsed, s.Polled = cmp.Or(s.Kind, recording.GPU), elapsed, true
	if g.rows > 0 {
		s.step = elapsed - g.elapsed
	}
	return s
}

// identify fills in what the cells say of which GPU a line is about.
func identify(fields []field, cells []string) (row recording.Row, serialNumber string) {
	for i, f := range fields {
		cell := cellAt(cells, i)
		if f.role < index || missing(cell) {
			continue
		}
		switch cell = label(cell); f.role {
		case index:
			row.GPU = wholeIndex.ReplaceAllString(cell, "$1")
		case uuid:
			row.UUID = cell
		case address:
			// What a spreadsheet has made a time of day still tells GPUs apart, but is not an address.
			if row.Device = cell; busID.MatchString(cell) {
				row.Device = recording.PCIDevice(strings.ToLower(busID.FindStringSubmatch(cell)[1]))
			}
		case serial:
			serialNumber = cell
		case model:
			row.Model = cell
		}
	}
	return row, serialNumber
}

func (s *sample) read(n *numbers, fields []field, names, cells []string) error {
	for _, late := range []bool{false, true} {
		for i, f := range fields {
			cell := cellAt(cells, i)
			if f.role == unused || f.role > lastXid || f.late() != late || missing(cell) {
				continue
			}
			if err := s.put(n, f, cell); err != nil {
				return cellError(names[i], cell, err)
			}
		}
	}
	complaint := failureIn(fields, cells)
	if complaint != "" && !s.gpu.lost {
		s.addFault(recording.GPUUnresponsive).Evidence = "the log says " + complaint
	}
	s.gpu.lost = complaint != ""
	return nil
}

// failureIn returns the words with which nvidia-smi says that a GPU has failed, or "".
// An unknown error counts only in every reading, since a healthy GPU can give one for a single sensor.
func failureIn(fields []field, cells []string) string {
	const unknownError = "[Unknown Error]"
	failed, read := 0, 0
	for i, f := range fields {
		switch cell := cellAt(cells, i); {
		case cell == "[GPU is lost]" || cell == "[GPU requires reset]":
			return cell
		case f.role != level || f.measure == recording.MemoryUsed || f.measure == recording.PowerLimit: // which the driver knows by itself
		case cell == unknownError:
			failed++
		case !missing(cell):
			read++
		}
	}
	if failed > 1 && read == 0 {
		return unknownError
	}
	return ""
}

func (s *sample) put(n *numbers, f field, cell string) error {
	switch f.role {
	case flag:
		active := strings.EqualFold(cell, "Active")
		if !active && !strings.EqualFold(cell, "Not Active") {
			return errors.New("is neither Active nor Not Active")
		}
		s.throttled(f.measure, active)
		return nil
	case mask:
		return s.putMask(cell)
	}
	value, err := n.quantity(cell, f.unit)
	if err != nil {
		return err
	}
	if f.role == share {
		s.Set(f.measure, min(value*f.scale, 1)*s.step)
		return nil
	}
	if f.role == level {
		if _, taken := s.Get(f.measure); !taken {
			s.Set(f.measure, value*f.scale)
		}
		return nil
	}
	last, known := s.gpu.totals.Get(f.measure)
	s.gpu.totals.Set(f.measure, value)
	if f.role == total && known && value >= last {
		s.Set(f.measure, (value-last)*f.scale)
	} else if f.role == lastXid && s.gpu.rows > 0 && value != last && value != 0 {
		s.addFault(string(kernlog.Xid)).Set(recording.FaultCode, value)
	}
	return nil
}

func (s *sample) putMask(cell string) error {
	bits, err := strconv.ParseUint(cell, 0, 64)
	if err != nil {
		return fmt.Errorf("%w of bits", errNoNumber)
	}
	for bit, m := range throttleBits {
		s.throttled(m, bits&bit != 0)
	}
	return nil
}

// throttled takes a reason that holds now to have held since the last line.
func (s *sample) throttled(m recording.Measure, active bool) {
	if active {
		s.Set(m, s.step)
	} else {
		s.Set(m, 0)
	}
}

func (s *sample) addFault(kind string) *recording.Row {
	s.faults = append(s.faults, recording.Row{Kind: recording.Fault, Elapsed: s.Elapsed, Device: s.Device, GPU: s.GPU, Fault: kind})
	return &s.faults[len(s.faults)-1]
}

func (r *reader) emitSample(s *sample) {
	s.gpu.rows, s.gpu.elapsed = s.gpu.rows+1, s.Elapsed
	r.emit(&s.Row)
	for i := range s.faults {
		r.emit(&s.faults[i])
	}
}

// truncatedEnd spots a last line that stops inside its last number, by that being shorter than any above it.
type truncatedEnd struct{ shortest int }

func (t *truncatedEnd) check(l *lines, cells []string) error {
	last := cells[len(cells)-1]
	if _, unit := cutUnit(last); !l.ended && len(last) < t.shortest && (unit == "" || unit == ".") {
		return errTruncated
	}
	if !missing(last) && (t.shortest == 0 || len(last) < t.shortest) {
		t.shortest = len(last)
	}
	return nil
}
