package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/procfs"

	"gpu_node_exporter/internal/test/qualify/probe"
)

// usage is that of the exporter and its NVML process together.
type usage struct {
	at            time.Time
	cpuSeconds    float64
	residentBytes int
	threads       int
}

func readUsage(pid int) (usage, error) {
	u := usage{at: time.Now()}
	processes, err := procfs.AllProcs()
	for _, process := range processes {
		// A process that has ended meanwhile is none of ours.
		if stat, err := process.Stat(); err == nil && (stat.PID == pid || stat.PPID == pid) {
			u.cpuSeconds += stat.CPUTime()
			u.residentBytes += stat.ResidentMemory()
			u.threads += stat.NumThreads
		}
	}
	if err == nil && u.threads == 0 {
		err = skipError("/proc does not show the exporter")
	}
	return u, err
}

func (n *node) measureCost(ctx context.Context, t *table) error {
	return n.withExporter(ctx, func(ctx context.Context, e *exporter) error {
		start, err := readUsage(e.pid)
		if err != nil {
			return err
		}
		if err := sleep(ctx, n.scaled(15*time.Second)); err != nil {
			return err
		}
		rested, err := readUsage(e.pid)
		if err != nil {
			return err
		}
		cores := (rested.cpuSeconds - start.cpuSeconds) / rested.at.Sub(start.at).Seconds()
		t.add(row{status: note, name: "CPU between scrapes", ours: fmt.Sprintf("%.2f %% of a core", cores*100)})

		scrapes := n.scaledCount(30, 3)
		if err := timeScrapes(ctx, e, t, scrapes); err != nil {
			return err
		}
		end, err := readUsage(e.pid)
		if err != nil {
			return err
		}
		spent := end.cpuSeconds - rested.cpuSeconds - cores*end.at.Sub(rested.at).Seconds()
		t.add(row{status: note, name: "CPU of a scrape", ours: formatSeconds(max(spent, 0) / float64(scrapes))})
		memory := row{name: "resident memory", ours: fmt.Sprintf("%.1f MiB", float64(end.residentBytes)/(1<<20))}
		t.add(memory.with(note, fmt.Sprintf("both processes, with shared pages counted twice; %d threads", end.threads)))
		return nil
	}, sampleIdleFlag)
}

func timeScrapes(ctx context.Context, e *exporter, t *table, count int) error {
	// A scrape that comes sooner may wait for GPM's 100 ms between samples.
	const pause = 250 * time.Millisecond
	var seconds []float64
	var s gpuScrape
	for range count {
		err := sleep(ctx, pause)
		if err != nil {
			return err
		}
		if s, err = e.scrape(ctx); err != nil {
			return err
		}
		seconds = append(seconds, s.took.Seconds())
	}
	detail := fmt.Sprintf("median of %d; the slowest took %s; %d series", count, formatSeconds(slices.Max(seconds)), len(s.samples))
	t.add(row{status: note, name: "scrape time", ours: formatSeconds(quantile(seconds, 0.5)), detail: detail})
	for _, restarts := range s.find("nvml_restarts_total", nil) {
		t.add(row{name: "NVML restarts", ours: restarts.Value.String()}.judged(restarts.Value == 0, "see exporter.log"))
	}
	return nil
}

func (n *node) timeCalls(ctx context.Context, t *table) error {
	result, err := n.probe(ctx, "calls", probe.Job{Task: probe.TimeCalls, Repeats: n.scaledCount(21, 3)})
	for _, call := range result.Calls {
		r := row{status: note, name: call.Name, detail: call.Outcome}
		if len(call.Seconds) > 0 {
			r.ours, r.reference = formatSeconds(quantile(call.Seconds, 0.5)), formatSeconds(slices.Max(call.Seconds))
		}
		t.add(r)
	}
	return err
}
