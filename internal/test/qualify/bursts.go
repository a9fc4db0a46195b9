package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/test/qualify/probe"
	"gpu_node_exporter/internal/test/qualify/smi"
)

func (n *node) compareBursts(ctx context.Context, t *table) error {
	job := probe.Job{Task: probe.Copy, Direction: model.Receive, Duration: 50 * time.Millisecond, Repeats: n.scaledCount(8, 2)}
	// The peak is that of the last minute, so it takes an exporter that has seen no other copies.
	err := n.withSampler(ctx, func(ctx context.Context, e *exporter) error {
		bursts, s, err := n.copyAndScrape(ctx, e, "bursts", job)
		if err == nil {
			t.add(judgePeak(bursts, s))
		}
		return err
	})
	if err != nil {
		return err
	}
	// dmon has bursts of its own, so that its calls cannot disturb our sampler.
	copied := make(chan error, 1)
	go func() {
		_, err := n.probe(ctx, "bursts-for-dmon", job)
		copied <- err
	}()
	columns, err := n.dmon(ctx, "bursts", job.Repeats+2, "-s", "t")
	t.add(describeDmonTraffic(columns, err))
	return <-copied
}

func judgePeak(bursts []probe.Transfer, s gpuScrape) row {
	const least, most = 0.85, 1.1 + maxOverhead
	var fastest float64
	for _, burst := range bursts {
		fastest = max(fastest, burst.Bytes/burst.Seconds)
	}
	r := row{name: "rx peak", ours: absent, reference: formatRate(fastest) + " copied"}
	peak, ok := s.value("gpu_pcie_peak_bytes_per_second", directionLabel(model.Receive))
	if !ok {
		return r.with(fail, "there is no peak")
	}
	share := peak / fastest
	r.ours, r.detail = formatRate(peak), fmt.Sprintf("%.1f %% of the fastest of %d bursts", share*100, len(bursts))
	return r.judged(share >= least && share <= most, fmt.Sprintf("want %.0f to %.0f %%", least*100, most*100))
}

func describeDmonTraffic(columns []smi.Column, err error) row {
	r := row{name: "nvidia-smi dmon -s t"}
	if err != nil {
		return r.with(skip, err.Error())
	}
	i := slices.IndexFunc(columns, func(c smi.Column) bool { return c.Name == "rxpci" })
	if i < 0 || len(columns[i].Samples) == 0 {
		return r.with(skip, "dmon gave no rxpci")
	}
	r.reference = fmt.Sprintf("at most %g %s", slices.Max(columns[i].Samples), columns[i].Unit)
	return r.with(note, "each second: "+strings.Trim(fmt.Sprint(columns[i].Samples), "[]"))
}
