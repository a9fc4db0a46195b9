package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// maxSlowdown is the aim.
const maxSlowdown = 0.005

// condition is what the exporter does while a workload is timed. Only running is checked: the others say where a cost comes from.
type condition string

const (
	stopped   condition = "stopped"
	running   condition = "running"
	noSampler condition = "without the sampler"
	scraped   condition = "scraped each second"
)

var (
	conditions     = []condition{stopped, running, noSampler, scraped}
	timedWorkloads = []workload{launches, allocations, fp16Product}
)

// speeds holds the steps per second of each workload.
type speeds map[workload]float64

type round map[condition]speeds

func (n *node) measureOverhead(ctx context.Context, t *table) error {
	var rounds []round
	err := n.withTorch(ctx, func(py *torch) error {
		// This brings the GPU to its working temperature.
		if _, err := py.stepsPerSecond(fp16Product, n.scaled(5*time.Second)); err != nil {
			return err
		}
		deadline, _ := ctx.Deadline()
		var took time.Duration
		for i := 0; i < n.scaledCount(12, 2) && time.Until(deadline) > took+took/2; i++ {
			start := time.Now()
			r, err := n.timeRound(ctx, py, i)
			if err != nil {
				return err
			}
			rounds, took = append(rounds, r), time.Since(start)
		}
		return nil
	})
	if len(rounds) < 2 && err != nil {
		return err
	}
	for _, w := range timedWorkloads {
		for _, c := range conditions[1:] {
			t.add(judgeSlowdown(w, c, rounds))
		}
	}
	content, marshalErr := json.Marshal(rounds)
	n.save("overhead.json", content)
	return errors.Join(err, marshalErr)
}

// timeRound starts each round with another condition, so that a drift in speed favours none.
func (n *node) timeRound(ctx context.Context, py *torch, first int) (round, error) {
	r := round{}
	for i := range conditions {
		c := conditions[(first+i)%len(conditions)]
		r[c] = speeds{}
		err := n.under(ctx, c, func() (err error) {
			for _, w := range timedWorkloads {
				if r[c][w], err = py.stepsPerSecond(w, n.scaled(time.Second)); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (n *node) under(ctx context.Context, c condition, measure func() error) error {
	if c == stopped {
		return measure()
	}
	var flags []string
	if c == noSampler {
		flags = []string{"--no-collector.pcie_throughput"}
	}
	return n.withExporter(ctx, func(ctx context.Context, e *exporter) error {
		if c == scraped {
			go scrapeEachSecond(ctx, e)
		}
		return measure()
	}, flags...)
}

func scrapeEachSecond(ctx context.Context, e *exporter) {
	for sleep(ctx, time.Second) == nil {
		_, _ = e.get(ctx) // other parts judge scrapes
	}
}

// judgeSlowdown passes or fails only what the noise between rounds leaves no doubt about.
func judgeSlowdown(w workload, c condition, rounds []round) row {
	r := row{name: fmt.Sprintf("%s, %s", w, c)}
	if len(rounds) < 2 {
		return r.with(skip, "there was no time for two rounds")
	}
	var with, without, slowdowns []float64
	for _, each := range rounds {
		with, without = append(with, each[c][w]), append(without, each[stopped][w])
		slowdowns = append(slowdowns, each[stopped][w]/each[c][w]-1)
	}
	slowdown, margin := mean(slowdowns), marginOfError(slowdowns)
	r.ours, r.reference = formatNumber(mean(with))+"/s", formatNumber(mean(without))+"/s"
	r.detail = fmt.Sprintf("%+.2f ± %.2f %% slower in %d rounds", slowdown*100, margin*100, len(rounds))
	switch {
	case c != running:
		r.status = note
		return r
	case slowdown-margin < maxSlowdown && slowdown+margin >= maxSlowdown:
		return r.with(skip, "too noisy to tell")
	default:
		return r.judged(slowdown < maxSlowdown, fmt.Sprintf("the aim is under %g %%", maxSlowdown*100))
	}
}
