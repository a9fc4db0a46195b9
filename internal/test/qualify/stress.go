package main

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"gpu_node_exporter/internal/diag/stress"
	"gpu_node_exporter/internal/test/qualify/probe"
)

func (n *node) compareStress(ctx context.Context, t *table) error {
	duration := max(n.scaled(3*time.Second), stress.MinDuration)
	rates := map[string]float64{}
	for _, d := range directions {
		name := copyNames[d]
		result, err := n.runStress(ctx, name, duration)
		r := row{name: "stress " + name}
		if err != nil {
			r = r.with(fail, err.Error())
		} else {
			r, rates[name] = judgeStress(r, result)
		}
		t.add(r)
	}
	return n.withTorch(ctx, func(py *torch) error {
		for _, d := range directions {
			name := copyNames[d]
			copies, err := py.stepsPerSecond(workload(name), duration)
			if err != nil {
				return err
			}
			t.add(judgeCopyRate(name, rates[name], copies*probe.CopyBytes))
		}
		return nil
	})
}

func (n *node) runStress(ctx context.Context, direction string, duration time.Duration) (result stress.Result, err error) {
	// The GPU was free at the start. Without --force, the trace of our own last load would count as use.
	flags := []string{
		"--format=json", "--force", "--streams=1", "--gpus=" + n.gpu.Address, "--direction=" + direction,
		fmt.Sprintf("--size=%dMiB", probe.CopyBytes>>20), "--duration=" + duration.String(), "--timeout=20s",
	}
	document, err := output(ctx, command(ctx, n.exporter, n.exporterArguments("stress", flags...)...))
	n.save("stress-"+direction+".json", document)
	if err != nil {
		return result, err
	}
	err = json.Unmarshal(document, &result)
	return result, err
}

// judgeStress also returns the rate of the copies, or zero.
func judgeStress(r row, result stress.Result) (row, float64) {
	if len(result.GPUs) != 1 || len(result.GPUs[0].Phases) != 2 {
		return r.with(fail, "its result does not hold one GPU, idle and loaded"), 0
	}
	gpu := result.GPUs[0]
	flows := gpu.Phases[1].Flows
	if len(flows) != 1 || flows[0].Rate == nil {
		return r.with(fail, "its result has no rate"), 0
	}
	r.ours = formatRate(*flows[0].Rate)
	if sampled := flows[0].SampledMean; sampled != nil {
		r.detail = "its sampler saw " + formatRate(*sampled)
	}
	if gpu.Replays != nil && *gpu.Replays > 0 {
		r = r.with(note, fmt.Sprint(*gpu.Replays, " replays"))
	}
	return r.judged(len(gpu.Faults) == 0, fmt.Sprintf("it saw the faults %v", gpu.Faults)), *flows[0].Rate
}

func judgeCopyRate(direction string, ours, reference float64) row {
	r := row{name: direction + " rate", ours: absent, reference: formatRate(reference)}
	if ours == 0 {
		return r.with(skip, "stress gave no rate")
	}
	r.ours = formatRate(ours)
	return compareRate(r, ours, reference)
}

func compareRate(r row, ours, reference float64) row {
	r.detail = fmt.Sprintf("%+.1f %%", (ours/reference-1)*100)
	return r.judged(tolerance{relative: 0.1}.admits(ours, reference, reference), "more than 10 % apart")
}
