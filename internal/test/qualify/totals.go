package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	prommodel "github.com/prometheus/common/model"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/test/qualify/probe"
	"gpu_node_exporter/internal/test/qualify/smi"
)

const (
	// maxOverhead is what headers add to packets of 64 bytes. Requests and acknowledgements add as much the other way.
	maxOverhead = 0.4
	// samplerDelay lets the sampler's last window reach a scrape.
	samplerDelay = 300 * time.Millisecond
	// sampleIdleFlag has the GPU under test, which nothing uses yet, sampled as one in use is.
	sampleIdleFlag = "--collector.pcie_throughput.sample-idle"
)

var (
	directions = []model.Direction{model.Receive, model.Transmit}
	// copyNames are as stress and workload.py have them.
	copyNames = map[model.Direction]string{model.Receive: "h2d", model.Transmit: "d2h"}
)

func opposite(d model.Direction) model.Direction { return model.Receive + model.Transmit - d }

func directionLabel(d model.Direction) labels {
	return labels{"direction": prommodel.LabelValue(d.String())}
}

// withSampler is withExporter for the parts that need PCIe traffic.
func (n *node) withSampler(ctx context.Context, use func(context.Context, *exporter) error) error {
	if err := n.requirePCIe(); err != nil {
		return err
	}
	return n.withExporter(ctx, func(ctx context.Context, e *exporter) error {
		err := e.await(ctx, 10*time.Second, sampling)
		if errors.Is(err, errNoTraffic) && n.gpu.Text("pci/rx_util").State == smi.NotAvailable {
			return skipError("neither the exporter nor nvidia-smi has this GPU's PCIe traffic")
		}
		if err != nil {
			return err
		}
		return use(ctx, e)
	}, sampleIdleFlag)
}

var errNoTraffic = errors.New("the exporter has no PCIe traffic for this GPU")

func sampling(s gpuScrape) error {
	if seconds, _ := s.value("gpu_pcie_observed_seconds_total", nil); seconds == 0 {
		return errNoTraffic
	}
	return nil
}

// copyAndScrape runs a job of copies, and then takes a scrape that holds all of them.
func (n *node) copyAndScrape(ctx context.Context, e *exporter, name string, job probe.Job) ([]probe.Transfer, gpuScrape, error) {
	result, err := n.probe(ctx, name, job)
	if err != nil {
		return nil, gpuScrape{}, err
	}
	if err := sleep(ctx, samplerDelay); err != nil {
		return nil, gpuScrape{}, err
	}
	s, err := e.scrape(ctx)
	if err == nil {
		n.save(name+".prom", s.text)
	}
	return result.Transfers, s, err
}

func (n *node) compareTotals(ctx context.Context, t *table) error {
	return n.withSampler(ctx, func(ctx context.Context, e *exporter) error {
		before, err := e.scrape(ctx)
		if err != nil {
			return err
		}
		t.add(row{status: note, name: "source", ours: before.label("gpu_pcie_source_info", "source")})
		for _, d := range directions {
			job := probe.Job{Task: probe.Copy, Direction: d, Duration: n.scaled(3 * time.Second), Repeats: 1}
			transfers, after, err := n.copyAndScrape(ctx, e, "totals-"+copyNames[d], job)
			if err != nil {
				return err
			}
			t.add(judgeTotals(d, transfers[0], before, after)...)
			before = after
		}
		capacity := numberField("gpu_pcie_capacity_bytes_per_second", nil, tolerance{absolute: 1}, linkCapacity)
		t.add(capacity.compare(before, n.gpu, n.gpu))
		return nil
	})
}

func judgeTotals(copied model.Direction, transfer probe.Transfer, before, after gpuScrape) (rows []row) {
	elapsed := after.end.Sub(before.end).Seconds()
	estimated := after.label("gpu_pcie_source_info", "source") == string(model.ThroughputCall)
	for _, d := range []model.Direction{copied, opposite(copied)} {
		r := row{name: fmt.Sprintf("%s bytes of %s copies", d, copyNames[copied]), ours: absent}
		r.reference = fmt.Sprintf("%.3f GB copied", transfer.Bytes/1e9)
		bytes, _ := after.increase(before, "gpu_pcie_observed_bytes_total", directionLabel(d))
		observed, _ := after.increase(before, "gpu_pcie_observed_seconds_total", directionLabel(d))
		if observed <= 0 {
			rows = append(rows, r.with(fail, "the exporter observed no time"))
			continue
		}
		least, most := 0.99, 1+maxOverhead
		// The throughput call misses the time between calls, so only its mean can be compared.
		if estimated {
			bytes, least = bytes*elapsed/observed, 0.9
		}
		if d != copied {
			least, most = 0, maxOverhead
		}
		share := bytes / transfer.Bytes
		r.ours = fmt.Sprintf("%.3f GB", bytes/1e9)
		r.detail = fmt.Sprintf("%.1f %% of the payload; observed %.2f s of %.2f s", share*100, observed, elapsed)
		rows = append(rows, r.judged(share >= least && share <= most, fmt.Sprintf("want %.0f to %.0f %%", least*100, most*100)))
	}
	return rows
}
