package runfile

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gpu_node_exporter/internal/tool/recording"
)

// smiFields has the names of nvidia-smi --help-query-gpu, as asked for and as its header spells them.
var smiFields = map[string]field{
	"timestamp": {role: timestamp},
	"index":     {role: index},
	"uuid":      {role: uuid}, "gpu_uuid": {role: uuid},
	"pci.bus_id": {role: address}, "gpu_bus_id": {role: address},
	"serial": {role: serial}, "gpu_serial": {role: serial},
	"name": {role: model}, "gpu_name": {role: model},

	"power.draw":              levelOf(recording.Power, "W", 1),
	"power.draw.average":      standInFor(recording.Power, "W", 1),
	"power.draw.instant":      standInFor(recording.Power, "W", 1),
	"power.limit":             standInFor(recording.PowerLimit, "W", 1),
	"enforced.power.limit":    levelOf(recording.PowerLimit, "W", 1),
	"temperature.gpu":         levelOf(recording.Temperature, celsius, 1),
	"temperature.memory":      levelOf(recording.MemoryTemperature, celsius, 1),
	"clocks.sm":               levelOf(recording.SMClock, "MHz", 1e6),
	"clocks.current.sm":       levelOf(recording.SMClock, "MHz", 1e6),
	"clocks.gr":               standInFor(recording.SMClock, "MHz", 1e6),
	"clocks.current.graphics": standInFor(recording.SMClock, "MHz", 1e6),
	"clocks.mem":              levelOf(recording.MemoryClock, "MHz", 1e6),
	"clocks.current.memory":   levelOf(recording.MemoryClock, "MHz", 1e6),
	"utilization.gpu":         levelOf(recording.Utilization, "%", 0.01),
	"utilization.memory":      levelOf(recording.MemoryUtilization, "%", 0.01),
	"memory.used":             levelOf(recording.MemoryUsed, "MiB", mebibyte),

	"ecc.errors.corrected.volatile.total": totalOf(recording.CorrectedECC, "", 1), "ecc.errors.corrected.aggregate.total": totalOf(recording.CorrectedECC, "", 1),
	"ecc.errors.uncorrected.volatile.total": totalOf(recording.UncorrectedECC, "", 1), "ecc.errors.uncorrected.aggregate.total": totalOf(recording.UncorrectedECC, "", 1),

	"clocks_event_reasons.active": {role: mask},
}

var smiReasons = map[string]recording.Measure{
	"sw_power_cap": recording.ThrottledPowerCap, "sw_power_capping": recording.ThrottledPowerCap,
	"hw_slowdown": recording.ThrottledHardware, "sync_boost": recording.ThrottledSyncBoost,
	"sw_thermal_slowdown": recording.ThrottledSoftwareThermal, "hw_thermal_slowdown": recording.ThrottledHardwareThermal,
	"hw_power_brake_slowdown": recording.ThrottledPowerBrake, "hw_power_braking": recording.ThrottledPowerBrake,
}

// smiField reads a name such as "power.draw [w]".
func smiField(name string) (f field, unit string) {
	name, unit, _ = strings.Cut(strings.TrimSuffix(name, "]"), "[")
	name = strings.Replace(strings.TrimSpace(name), "_throttle_", "_event_", 1)
	group, reason, _ := strings.Cut(name, ".")
	m, isReason := smiReasons[reason]
	switch {
	case isReason && group == "clocks_event_reasons":
		return field{role: flag, measure: m}, unit
	case isReason && group == "clocks_event_reasons_counters":
		return totalOf(m, "us", 1e-6), unit
	default:
		return smiFields[name], unit
	}
}

// smiFile reads nvidia-smi --query-gpu --format=csv.
type smiFile struct {
	*reader
	*table
	fields    []field
	gpus      loggedGPUs
	truncated truncatedEnd
	// round is how many GPUs take turns in a file that does not name them, and zero in one that does.
	round, turn int

	// clock is the column of times, or -1.
	clock int
}

func (r *reader) smiParser(header string) (parser, error) {
	t := newTable(r.lines, header, func(name string) bool {
		f, _ := smiField(name)
		return f.role != unused && f.role <= lastXid
	})
	// The command line that made a file is often kept above it.
	if t == nil || strings.Contains(header, "--query-gpu") {
		return nil, nil
	}
	f := &smiFile{reader: r, table: t, gpus: loggedGPUs{}}
	var numeric []int
	for i, name := range t.names {
		field, unit := smiField(name)
		if field.unit != "" && unit != "" && !strings.EqualFold(strings.TrimPrefix(unit, "°"), field.unit) {
			return nil, fmt.Errorf("column %s is not in %s, as nvidia-smi's is", quote(name), field.unit)
		}
		if field.role == total && slices.Contains(f.fields, field) { // two counts of the same errors rise alike
			field.role = unused
		}
		if f.fields = append(f.fields, field); field.unit != "" || field.role == total {
			numeric = append(numeric, i)
		}
	}
	// The graphics clock is another clock, so the two are never mixed.
	if slices.Contains(f.fields, smiFields["clocks.sm"]) {
		for i, field := range f.fields {
			if field == smiFields["clocks.gr"] {
				f.fields[i].role = unused
			}
		}
	}
	// A script may write the header by itself, and a time before each row.
	if ahead := r.lines.peek(1); len(ahead) > 0 && !r.lines.timed && f.fields[0].role == index {
		if time, _ := cutTime(ahead[0].text); time != "" {
			r.lines.cutTimes()
		}
	}
	t.learnNumbers(numeric)
	f.clock = t.column("timestamp")
	r.timeline.promised = f.clock >= 0
	if !slices.ContainsFunc(f.fields, func(f field) bool { return f.role >= index && f.role != model }) {
		f.round = f.guessRound()
		r.note("No column says which GPU a row belongs to, so the rows are assumed to belong to %s. Add index to --query-gpu.", roundInWords(f.round))
	}
	r.Format = NvidiaSMI
	return f.parse, nil
}

func roundInWords(round int) string {
	if round == 1 {
		return "one GPU"
	}
	return fmt.Sprint(round, " GPUs in turn")
}

// guessRound counts the rows that come close together between two pauses.
func (f *smiFile) guessRound() int {
	var steps []float64
	var last moment
	for _, line := range f.table.lines.peek(lookAhead) {
		if now, err := parseMoment(cmp.Or(cellAt(f.split(line.text), f.clock), line.time)); err == nil {
			if step, forward := now.since(last); forward {
				steps = append(steps, step.Seconds())
			}
			last = now
		}
	}
	for round := 2; round <= min(len(steps), 64); round++ {
		within, between := 0.0, largest
		for i, step := range steps {
			if (i+1)%round == 0 {
				between = min(between, step)
			} else {
				within = max(within, step)
			}
		}
		if between > 2*within && within < 0.25 {
			return round
		}
	}
	return 1
}

func (f *smiFile) parse(line string) error {
	cells := f.row(line)
	if cells == nil {
		return nil
	}
	// A message, such as that a GPU's handle could not be obtained.
	if len(f.names) > 1 && f.table.lines.ended && !slices.ContainsFunc(cells[1:], filled) {
		f.skip(line)
		return nil
	}
	if err := cmp.Or(f.checkWidth(cells), f.truncated.check(f.table.lines, cells)); err != nil {
		return err
	}
	identity, key := f.identify(cells)
	// A line of totals has a word in place of the index.
	if key == "" || identity.GPU != "" && !strings.ContainsAny(identity.GPU, digits) {
		f.skip(line)
		return nil
	}
	g, err := f.gpus.get(key)
	if err != nil {
		return err
	}
	elapsed, err := f.timeOf(cmp.Or(cellAt(cells, f.clock), f.table.lines.time), g)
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

func (f *smiFile) identify(cells []string) (row recording.Row, key string) {
	row, serialNumber := identify(f.fields, cells)
	if f.round > 0 {
		row.GPU = strconv.Itoa(f.turn % f.round)
		f.turn++
	}
	key = cmp.Or(row.GPU, row.Device, row.UUID, serialNumber)
	if row.GPU == "" {
		row.Device = key
	}
	return row, key
}
