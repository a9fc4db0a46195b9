package report

import (
	"cmp"

	"gpu_node_exporter/internal/tool/recording"
)

// longPause is the least time without a sample, in seconds, across which power is not integrated.
const longPause = 5

// tally adds up the rows of one device.
type tally struct {
	identity  recording.Row
	columns   [recording.Measures]column
	totals    recording.Values
	throttled float64
	// firstThrottled has for each reason the time of the row before the first that shows it.
	firstThrottled recording.Values
	// wasBusy is set if the last row that reported activity showed some.
	wasBusy bool

	rows int
	// lastRow is a time, and lastRead that of the last row with values.
	lastRow, lastRead float64
	unread            float64
	lastStatus        string
	power             integral
	outage            outage
}

func (t *tally) add(row *recording.Row) {
	id := &t.identity
	id.Device, id.GPU, id.UUID, id.Model = cmp.Or(id.Device, row.Device), cmp.Or(id.GPU, row.GPU), cmp.Or(id.UUID, row.UUID), cmp.Or(id.Model, row.Model)
	if t.rows++; t.rows == 1 {
		t.lastRow, t.lastRead = row.Elapsed, row.Elapsed
	}
	t.addMetrics(row)
	t.addTotals(row)
	if watts, ok := row.Get(recording.Power); ok {
		t.power.add(row.Elapsed, watts)
	}
	t.outage.add(row)
	if !works(row) {
		t.lastStatus = row.Status
	}
	if row.Empty() {
		t.unread += row.Elapsed - t.lastRow
	} else {
		t.lastRead = row.Elapsed
	}
	t.lastRow = row.Elapsed
}

func (t *tally) addMetrics(row *recording.Row) {
	for i := range metrics {
		m := &metrics[i]
		c := &t.columns[m.measure]
		value, ok := row.Get(m.measure)
		if !ok {
			c.broken = true
			continue
		}
		// A recording's rates and peaks cover the time since the last row.
		covers := 0.0
		if m.kind != level && !row.Polled {
			covers = row.Elapsed - t.lastRead
		}
		c.add(m, row.Elapsed, value, covers)
	}
}

func (t *tally) addTotals(row *recording.Row) {
	for _, m := range []recording.Measure{recording.Energy, recording.PCIeRxNearCapacity, recording.PCIeTxNearCapacity, recording.CorrectedECC, recording.UncorrectedECC} {
		if value, ok := row.Get(m); ok {
			t.addTotal(m, value)
		}
	}
	idle := t.stayedIdle(row)
	// Reasons overlap, so the longest stands for the row.
	longest := 0.0
	for _, m := range throttleMeasures {
		if seconds, counted := row.Get(m); counted {
			// Some drivers count time at the power cap while a GPU is idle, which slows nothing.
			if idle && m == recording.ThrottledPowerCap {
				seconds = 0
			}
			t.addTotal(m, seconds)
			if _, earlier := t.firstThrottled.Get(m); seconds > 0 && !earlier {
				t.firstThrottled.Set(m, t.lastRow)
			}
			longest = max(longest, seconds)
		}
	}
	t.throttled += longest
}

// stayedIdle reports whether the GPU was idle at both ends of the time that a row covers.
func (t *tally) stayedIdle(row *recording.Row) bool {
	for _, m := range activityMeasures {
		if activity, known := row.Get(m); known {
			wasBusy := t.wasBusy
			t.wasBusy = activity >= idleBelow
			return !wasBusy && !t.wasBusy
		}
	}
	return false
}

func (t *tally) addTotal(m recording.Measure, value float64) {
	sum, _ := t.totals.Get(m)
	t.totals.Set(m, sum+value)
}

func (t *tally) device(origin float64) Device {
	d := Device{Metrics: map[string]Summary{}, origin: origin}
	for _, m := range metrics {
		c := &t.columns[m.measure]
		if c.finish(&m); c.distribution.samples == 0 {
			continue
		}
		d.Metrics[m.measure.String()] = c.distribution.summary()
		if m.plotted {
			d.curves[m.measure] = new(c.curve) // a copy, which keeps no distribution alive
		}
	}
	return d
}

func (t *tally) gpu(key string, origin float64) *GPU {
	id := &t.identity
	g := &GPU{Index: id.GPU, UUID: id.UUID, Model: id.Model, Device: t.device(origin), Unread: tidy(t.unread), key: key}
	if address, ok := recording.Address(id.Device); ok {
		g.Address = address
	}
	if joules, ok := t.totals.Get(recording.Energy); ok {
		g.Energy = new(tidy(joules))
	} else if t.power.seconds > 0 {
		g.Energy, g.EnergyEstimated = new(tidy(t.power.joules)), true
	}
	g.NearCapacity = t.totalsOf(map[string]recording.Measure{"rx": recording.PCIeRxNearCapacity, "tx": recording.PCIeTxNearCapacity})
	if g.ThrottledBy = t.totalsOf(recording.ThrottleReasons); len(g.ThrottledBy) > 0 {
		g.Throttled = new(tidy(t.throttled))
	}
	return g
}

func (t *tally) totalsOf(measures map[string]recording.Measure) map[string]float64 {
	totals := map[string]float64{}
	for name, m := range measures {
		if total, ok := t.totals.Get(m); ok {
			totals[name] = tidy(total)
		}
	}
	return totals
}

// integral turns samples of power into energy by the trapezoid rule.
type integral struct {
	joules, seconds float64
	// paused is the time left out, such as that between two runs in one log.
	paused float64

	started             bool
	at, watts, lastStep float64
}

func (i *integral) add(at, watts float64) {
	if step := at - i.at; i.started && step > 0 {
		if i.lastStep > 0 && step > max(longPause, 10*i.lastStep) {
			i.paused += step
		} else {
			i.joules, i.seconds = i.joules+step*(watts+i.watts)/2, i.seconds+step
		}
		i.lastStep = step
	}
	i.started, i.at, i.watts = true, at, watts
}
