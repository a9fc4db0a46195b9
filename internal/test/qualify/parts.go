package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"
)

// part is a measurement that depends on no other. It starts and stops what it needs.
type part struct {
	name, title string
	// reference heads the column that ours is compared with.
	reference string
	timeout   time.Duration
	run       func(*node, context.Context, *table) error
}

// The longest part is last, where it can use what time is left.
var parts = []part{
	{"check", "check and snapshot", "EXPECTED", 45 * time.Second, (*node).checkHealth},
	{"idle", "values when idle", "NVIDIA-SMI", time.Minute, (*node).compareIdle},
	{"totals", "PCIe totals", "REFERENCE", 40 * time.Second, (*node).compareTotals},
	{"counters", "NVML's PCIe counters and throughput call", "MEASURED", 40 * time.Second, (*node).surveyCounters},
	{"bursts", "50 ms bursts once a second", "REFERENCE", 50 * time.Second, (*node).compareBursts},
	{"cost", "scrape time, CPU and memory", "", time.Minute, (*node).measureCost},
	{"calls", "time of each NVML call", "SLOWEST", 40 * time.Second, (*node).timeCalls},
	{"load", "values under a matrix product", "NVIDIA-SMI", 2 * time.Minute, (*node).compareLoaded},
	{"profiling", "profiling ratios", "NVIDIA-SMI DMON", 90 * time.Second, (*node).compareProfiling},
	{"stress", "stress", "PYTORCH", 90 * time.Second, (*node).compareStress},
	{"diag", "diag", "PYTORCH", 2 * time.Minute, (*node).compareDiag},
	{"all-reduce", "diag's all-reduce, on all GPUs", "", 3 * time.Minute, (*node).checkAllReduce},
	{"overhead", "slowdown of a job", "EXPORTER STOPPED", 270 * time.Second, (*node).measureOverhead},
}

// skipError says why a part cannot run on this node.
type skipError string

func (e skipError) Error() string { return string(e) }

// runParts prints each table as soon as it is complete, and counts the rows by status.
func runParts(ctx context.Context, n *node, out io.Writer) map[status]int {
	counts := map[status]int{}
	for _, p := range parts {
		if !slices.Contains(n.parts, p.name) {
			continue
		}
		fmt.Fprintf(out, "\n== %s: %s\n", p.name, p.title)
		start := time.Now()
		t := &table{}
		err := within(ctx, p.timeout, func(ctx context.Context) error { return p.run(n, ctx, t) })
		if errors.As(err, new(skipError)) {
			t.add(row{status: skip, name: p.name, detail: err.Error()})
		} else if err != nil {
			t.add(row{status: fail, name: p.name, detail: err.Error()})
		}
		rows := t.snapshot()
		writeRows(out, p.reference, rows)
		fmt.Fprintf(out, "(%s)\n", time.Since(start).Round(100*time.Millisecond))
		for _, r := range rows {
			counts[r.status]++
		}
	}
	return counts
}

// within returns even if run waits for a process that is stuck in the driver.
func within(ctx context.Context, timeout time.Duration, run func(context.Context) error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("not run: %w", context.Cause(ctx))
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("timed out after %s", timeout))
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- run(ctx) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return err
	case <-time.After(2 * stopGrace):
		return fmt.Errorf("%w, and a process cannot be ended", context.Cause(ctx))
	}
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
