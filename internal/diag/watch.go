package diag

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"gpu_node_exporter/internal/diag/load"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/model/pcie"
	"gpu_node_exporter/internal/model/xid"
)

const (
	readPeriod = 500 * time.Millisecond
	// settleTime lets the kernel and NVML report a fault from a test's last moment.
	settleTime = 250 * time.Millisecond
	// maxReplays in a minute is DCGM's limit for its whole PCIe test.
	maxReplays = 80
	// In a slower performance state than this, a GPU lowers its link on purpose.
	slowestBusyState = 2
	// A clock that never reaches this share of a comparable GPU's may have been locked.
	lockedClockShare = 0.9
)

var gpuSources = model.Sources{model.SourceGPU, model.SourceHost, model.SourcePCI, model.SourceEvents}

// watched runs a test, and adds to each row what the node showed meanwhile.
func (r *run) watched(t test) []row {
	watches, jobs, start := map[string]*gpuWatch{}, r.watchJobs(t), time.Now()
	read := func() {
		r.Progress(fmt.Sprintf("Test %d of %d: %s, %s", slices.Index(r.Tests, t.name)+1, len(r.Tests), t.name, progressTime(start, r.duration(t))))
		s := r.node.Read(context.Background(), gpuSources)
		jobs.add(s)
		for _, g := range r.gpus {
			if watches[g.Address] == nil {
				watches[g.Address] = &gpuWatch{target: g, path: load.NewPathWatch(s, g.Address), notLoaded: g.skipReason != "", xids: r.before.Options.Xids, peakClocks: map[string]float64{}}
			}
			watches[g.Address].add(s)
		}
	}
	read()
	done := make(chan []row)
	go func() { done <- t.run(r, t) }()
	var rows []row
	for running := true; running; read() {
		select {
		case rows = <-done:
			running = false
		case <-time.After(readPeriod):
		}
	}
	time.Sleep(settleTime)
	read()
	jobs.countProcesses()
	if slices.ContainsFunc(r.rateRows(t, rows, watches, jobs), func(row row) bool { return row.status == model.TestFailed }) {
		jobs.lookAgain()
	}
	if job := jobs.affecting(""); job != "" {
		r.result.downgradeSlowPairs(t, job)
	}
	return r.rateRows(t, rows, watches, jobs)
}

func (r *run) rateRows(t test, rows []row, watches map[string]*gpuWatch, jobs *jobWatch) (rated []row) {
	cutShort := r.ctx.Err() != nil || t.sharesProcess() && slices.ContainsFunc(rows, func(row row) bool { return row.bad() || row.untested })
	for _, row := range rows {
		row.outcome = row.disturbedBy(jobs.affecting(row.device))
		if w := watches[row.device]; w != nil && !w.notLoaded {
			if !t.usesLinks() {
				row.outcome = row.withCaveat(w.lowerClock(watches))
			}
			row.outcome = w.rate(t, row.outcome, cutShort || jobs.signs[row.device] != "")
		}
		if row.fault != "" {
			row.outcome = row.with(model.TestFailed, row.fault)
		}
		rated = append(rated, row)
	}
	return rated
}

func progressTime(start time.Time, duration time.Duration) string {
	if duration == 0 {
		return time.Since(start).Round(time.Second).String()
	}
	return fmt.Sprintf("%s of %s", time.Since(start).Round(time.Second), duration)
}

// gpuWatch follows one GPU through one test.
type gpuWatch struct {
	*target
	path *load.PathWatch
	// notLoaded is set if the test did not load it.
	notLoaded bool
	// xids holds the site's own severities.
	xids map[int]model.Severity
	// first is the first reading in which it answered.
	first *model.GPUValues

	minuteStart   time.Time
	minuteReplays uint64
	// speed and width are the highest of its own link.
	speed, width float64
	slowReadings int
	peakWatts    float64
	peakClocks   map[string]float64
	slowdowns    slowdownWatch

	// Each of these is empty until it has happened.
	replays, linkFell, nvlinksFell, ecc string
}

func (w *gpuWatch) add(s *model.Snapshot) {
	w.path.Add(s)
	replays := model.OrZero(w.path.LinkEvents().Replays)
	if burst := replays - w.minuteReplays; burst > maxReplays {
		w.replays = fmt.Sprintf("%d PCIe replays within a minute", burst)
	}
	if s.Time.Sub(w.minuteStart) >= time.Minute {
		w.minuteStart, w.minuteReplays = s.Time, replays
	}
	d := model.OrZero(s.GPU.Device(w.Address))
	if links := s.DataLinks(s.PCI.Endpoint(w.Address)); len(links) > 0 {
		w.addLink(links[len(links)-1].Lower, d.Values.PerformanceState)
	}
	if d.Status == model.GPUAnswering {
		w.addValues(&d.Values)
		w.slowdowns.add(s.Time, &d.Values)
	}
}

// addLink counts only a fall, since a link speeds up as work comes. A speed must stay down, as the state is read apart from it.
func (w *gpuWatch) addLink(link *model.PCIDevice, state *float64) {
	if link.Speed == nil || link.Width == nil || model.OrZero(state) > slowestBusyState {
		w.slowReadings = 0
		return
	}
	w.speed, w.width = max(w.speed, *link.Speed), max(w.width, *link.Width)
	if w.slowReadings++; *link.Speed == w.speed || state == nil {
		w.slowReadings = 0
	}
	if *link.Width < w.width || w.slowReadings > 1 {
		w.linkFell = fmt.Sprintf("its PCIe link fell from %s to %s", pcie.Describe(&w.speed, &w.width), pcie.Describe(link.Speed, link.Width))
	}
}

func (w *gpuWatch) addValues(v *model.GPUValues) {
	if w.first == nil {
		w.first = v
	}
	w.peakWatts = max(w.peakWatts, model.OrZero(v.PowerWatts))
	if before, read := w.first.VolatileECC[model.Uncorrected]; read && v.VolatileECC[model.Uncorrected] > before {
		w.ecc = fmt.Sprintf("uncorrected ECC errors rose by %.0f", v.VolatileECC[model.Uncorrected]-before)
	}
	for _, link := range v.NVLink.Links {
		if !link.Up && slices.ContainsFunc(w.first.NVLink.Links, func(before model.NVLink) bool { return before.Up && before.Number == link.Number }) {
			w.nvlinksFell = fmt.Sprintf("NVLink %d went down", link.Number)
		}
	}
	for name, hertz := range v.ClockHertz {
		w.peakClocks[name] = max(w.peakClocks[name], hertz)
	}
}

// lowerClock is empty unless the GPU ran at a lower clock than another of its model, with no slowdown to explain it.
// NVML's clocks do not tell a fault from an administrator's lock.
func (w *gpuWatch) lowerClock(watches map[string]*gpuWatch) string {
	if len(w.slowdowns.causes()) > 0 {
		return ""
	}
	for _, name := range []string{"sm", "memory"} {
		own, best := w.peakClocks[name], 0.0
		for _, other := range watches {
			if other.Model == w.Model {
				best = max(best, other.peakClocks[name])
			}
		}
		if own > 0 && own < lockedClockShare*best {
			return fmt.Sprintf("its %s clock reached only %.0f of %.0f MHz, and may be locked", name, own/1e6, best/1e6)
		}
	}
	return ""
}

// faultStatus depends on what the event calls for. A job can cause those that only end a process, and so can a child that ends in mid-work.
func faultStatus(f load.Fault, byProcess bool) model.TestStatus {
	switch {
	case f.Action == action.Ignore || f.Kind == kernlog.AERCorrectable:
		return model.TestPassed
	case f.Kind != kernlog.Xid || f.Action.TakesOutOfService():
		return model.TestFailed
	case f.Action != action.RestartApp || xid.StatesSeverity(f.Code) || f.Code == xid.RecoveryActionChanged:
		return model.TestWarned
	case byProcess && xid.Lookup(f.Code).Class != xid.Hardware:
		return model.TestPassed
	default:
		return model.TestFailed
	}
}

// rate is told whether a process, ours or a job's, may have caused an Xid.
func (w *gpuWatch) rate(t test, o outcome, byProcess bool) outcome {
	events := w.path.LinkEvents()
	byProcess = byProcess || o.status == model.TestSkipped
	for _, f := range events.Faults {
		if f.Address == w.Address {
			status := faultStatus(f, byProcess)
			if rating := w.xids[f.Code]; f.Kind == kernlog.Xid && rating != "" {
				status = cmp.Or(statusOfSeverity[rating], model.TestPassed)
			}
			o = o.with(status, f.Name())
		} else {
			o = o.with(model.TestPassed, f.Name()+" on "+f.Address)
		}
	}
	for _, c := range events.Changes {
		if c.Address != w.Address || c.To == "down" {
			o = o.with(model.TestFailed, fmt.Sprintf("the link above %s went from %s to %s", c.Address, c.From, c.To))
		}
	}
	for _, fault := range []string{w.ecc, w.replays, w.linkFell, w.nvlinksFell} {
		if fault != "" {
			o = o.with(model.TestFailed, fault)
		}
	}
	if o.status == model.TestSkipped {
		return o
	}
	for _, name := range w.slowdowns.causes() {
		o = o.with(model.TestWarned, "slowed down by "+name)
	}
	if limit := model.OrZero(w.first).PowerLimitWatts; t.name == model.TestBurn && w.peakWatts > 0 && limit != nil {
		o = o.with(model.TestPassed, fmt.Sprintf("up to %.0f of %.0f W", w.peakWatts, *limit))
	}
	return o
}
