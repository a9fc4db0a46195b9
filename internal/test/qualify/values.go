package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"gpu_node_exporter/internal/test/qualify/smi"
)

const (
	// attempts allows for a value that swings out and back between nvidia-smi's two readings.
	attempts = 3
	// busyRatio is the least that shows that a load is running.
	busyRatio = 0.5
)

// bracket is a scrape between two readings of nvidia-smi.
type bracket struct {
	before, after []smi.GPU
	scrape        gpuScrape
}

func (n *node) takeBracket(ctx context.Context, e *exporter, name string) (b bracket, err error) {
	var document []byte
	if b.before, _, err = n.query(ctx); err != nil {
		return b, err
	}
	if b.scrape, err = e.scrape(ctx); err != nil {
		return b, err
	}
	b.after, document, err = n.query(ctx)
	n.save(name+".prom", b.scrape.text)
	n.save(name+".xml", document)
	if err == nil && (len(b.before) != len(b.after) || len(b.after) <= n.gpu.Index) {
		err = fmt.Errorf("nvidia-smi listed %d GPUs and then %d", len(b.before), len(b.after))
	}
	return b, err
}

// compareValues gives every row of the chosen GPU, and the failures of the others. It returns its last bracket.
func (n *node) compareValues(ctx context.Context, e *exporter, t *table, name string) (b bracket, err error) {
	best := map[int][]row{}
	for range attempts {
		if b, err = n.takeBracket(ctx, e, name); err != nil {
			return b, err
		}
		agreed := true
		for i, before := range b.before {
			best[i] = retryFailures(best[i], gpuScrape{b.scrape.scrape, before.Address}, before, b.after[i])
			agreed = agreed && !slices.ContainsFunc(best[i], row.failed)
		}
		if agreed {
			break
		}
	}
	t.add(best[n.gpu.Index]...)
	for i := range b.before {
		if i != n.gpu.Index {
			t.add(summarize(i, best[i])...)
		}
	}
	return b, nil
}

func (r row) failed() bool { return r.status == fail }

// retryFailures compares each field that has no earlier row, or one that failed.
func retryFailures(earlier []row, s gpuScrape, before, after smi.GPU) []row {
	rows := make([]row, len(fields))
	copy(rows, earlier)
	for i, f := range fields {
		if earlier == nil || rows[i].failed() {
			rows[i] = f.compare(s, before, after)
		}
	}
	return rows
}

func summarize(index int, rows []row) (summary []row) {
	passed := 0
	for _, r := range rows {
		if r.failed() {
			r.name = fmt.Sprintf("GPU %d %s", index, r.name)
			summary = append(summary, r)
		} else if r.status == pass {
			passed++
		}
	}
	if summary != nil {
		return summary
	}
	return []row{{status: pass, name: fmt.Sprint("GPU ", index), detail: fmt.Sprintf("%d values agree, %d skipped", passed, len(rows)-passed)}}
}

func (n *node) compareIdle(ctx context.Context, t *table) error {
	return n.withExporter(ctx, func(ctx context.Context, e *exporter) error {
		b, err := n.compareValues(ctx, e, t, "idle")
		if err != nil {
			return err
		}
		t.add(judgeCollectors(b.scrape.scrape, n.hiddenSources())...)
		t.add(row{status: note, name: "not in nvidia-smi -q -x", detail: "see below\n" + strings.Join(uncompared(b.scrape), "\n")})
		return nil
	})
}

// uncompared lists a GPU's metrics that no field covers, so that a new one does not go unnoticed.
func uncompared(s gpuScrape) (names []string) {
	for _, sample := range s.samples {
		name := strings.TrimPrefix(string(sample.Metric[model.MetricNameLabel]), metricPrefix)
		covered := slices.ContainsFunc(fields, func(f field) bool { return f.metric == name })
		if !covered && string(sample.Metric["pci_address"]) == s.address && sample.Metric["UUID"] != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (n *node) compareLoaded(ctx context.Context, t *table) error {
	return n.withTorch(ctx, func(py *torch) error {
		if err := py.load(fp16Product); err != nil {
			return err
		}
		return n.withExporter(ctx, func(ctx context.Context, e *exporter) error {
			if err := sleep(ctx, n.scaled(4*time.Second)); err != nil {
				return err
			}
			first, err := n.compareValues(ctx, e, t, "load")
			if err != nil {
				return err
			}
			busy := first.after[n.gpu.Index].Number("utilization/gpu_util")
			r := row{name: "the GPU is busy", reference: busy.Text, detail: py.version}
			t.add(r.judged(busy.Number >= busyRatio, "the load does not show"))
			if err := sleep(ctx, n.scaled(5*time.Second)); err != nil {
				return err
			}
			second, err := n.takeBracket(ctx, e, "load-later")
			if err == nil {
				t.add(compareEnergy(first.scrape, second.scrape, first.after[n.gpu.Index], second.before[n.gpu.Index]))
			}
			return err
		})
	})
}

// compareEnergy rates the counter by its rate, since nvidia-smi does not print it.
func compareEnergy(first, second gpuScrape, before, after smi.GPU) row {
	r := row{name: "gpu_energy_joules_total, as power", ours: absent}
	joules, counted := second.increase(first, "gpu_energy_joules_total", nil)
	earlier, later := powerDraw(before), powerDraw(after)
	if !counted || earlier.State != smi.Present || later.State != smi.Present {
		return r.with(skip, "the GPU does not give both energy and power")
	}
	watts := joules / second.end.Sub(first.end).Seconds()
	r.ours, r.reference = fmt.Sprintf("%.2f W", watts), earlier.Text+" to "+later.Text
	ok := tolerance{relative: 0.1}.admits(watts, min(earlier.Number, later.Number), max(earlier.Number, later.Number))
	return r.judged(ok, "more than 10 % apart")
}
