package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"gpu_node_exporter/internal/test/qualify/smi"
)

// profilingRatios are in the order of their GPM ids, which is that of dmon's columns.
var profilingRatios = []struct {
	id     int
	metric string
}{
	{2, "gpu_sm_active_ratio"},
	{3, "gpu_sm_occupancy_ratio"},
	{5, "gpu_tensor_active_ratio"},
	{10, "gpu_dram_active_ratio"},
	{11, "gpu_fp64_active_ratio"},
	{12, "gpu_fp32_active_ratio"},
	{13, "gpu_fp16_active_ratio"},
}

// profilingTolerance allows for dmon's whole percents.
var profilingTolerance = tolerance{absolute: 0.015, relative: 0.05}

func (n *node) compareProfiling(ctx context.Context, t *table) error {
	return n.withExporter(ctx, func(ctx context.Context, e *exporter) error {
		if err := n.compareRatios(ctx, e, t, "idle", 0); err != nil {
			return err
		}
		return n.withTorch(ctx, func(py *torch) error {
			// One runs on the tensor cores and one beside them, which tells those ratios apart.
			for _, w := range []workload{fp16Product, fp32Product} {
				if err := py.load(w); err != nil {
					return err
				}
				if err := n.compareRatios(ctx, e, t, string(w), busyRatio); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

// compareRatios scrapes on both sides of dmon, so that ours is the mean of dmon's time.
func (n *node) compareRatios(ctx context.Context, e *exporter, t *table, load string, leastActive float64) error {
	// The exporter starts a new mean only at a scrape that is a second after the start of the last.
	if err := sleep(ctx, n.scaled(2*time.Second)); err != nil {
		return err
	}
	if _, err := e.scrape(ctx); err != nil {
		return err
	}
	var ids []string
	for _, ratio := range profilingRatios {
		ids = append(ids, strconv.Itoa(ratio.id))
	}
	columns, dmonErr := n.dmon(ctx, "profiling-"+load, 6, "--gpm-metrics", strings.Join(ids, ","))
	s, err := e.scrape(ctx)
	if err != nil {
		return errors.Join(dmonErr, err)
	}
	n.save("profiling-"+load+".prom", s.text)
	active, profiled := s.value(profilingRatios[0].metric, nil)
	columns = slices.DeleteFunc(columns, func(c smi.Column) bool { return !strings.HasPrefix(c.Unit, "GPM") })
	sampled := slices.ContainsFunc(columns, func(c smi.Column) bool { return len(c.Samples) > 0 })
	switch {
	case !profiled && dmonErr != nil:
		return skipError("no GPM: the exporter has no ratios, and " + dmonErr.Error())
	case !profiled && !sampled:
		return skipError("no GPM: neither the exporter nor dmon has ratios")
	case dmonErr != nil:
		return dmonErr
	case len(columns) != len(profilingRatios):
		return fmt.Errorf("dmon printed %d GPM columns for %d metrics; see profiling-%s.dmon.txt", len(columns), len(ids), load)
	}
	for i, ratio := range profilingRatios {
		t.add(judgeRatio(load, ratio.metric, s, columns[i]))
	}
	if leastActive > 0 {
		t.add(row{name: load + " keeps the SMs busy", ours: formatNumber(active)}.judged(active >= leastActive, "the load does not show"))
	}
	return nil
}

func judgeRatio(load, metric string, s gpuScrape, column smi.Column) row {
	r := row{name: load + " " + metric, ours: absent, reference: "-", detail: "dmon's " + column.Name}
	value, present := s.value(metric, nil)
	if present {
		r.ours = fmt.Sprintf("%.3f", value)
	}
	if len(column.Samples) == 0 {
		return r.judged(!present, "what dmon does not give must be absent")
	}
	// The quartiles leave out a first sample that covers only part of a second.
	low, high := quantile(column.Samples, 0.25), quantile(column.Samples, 0.75)
	r.reference = fmt.Sprintf("%g to %g %%", low, high)
	return r.judged(present && profilingTolerance.admits(value, low/100, high/100), "not within "+profilingTolerance.String())
}
