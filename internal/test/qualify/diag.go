package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"gpu_node_exporter/internal/diag"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/test/qualify/probe"
)

// These are as in workload.py.
const (
	productOperations = 2 * 8192 * 8192 * 8192
	deviceCopyBytes   = 512 << 20
)

// diagReference says how PyTorch does a test's work. The slowest of its workloads counts.
type diagReference struct {
	test      string
	workloads []workload
	// amount is the bytes or operations of one step.
	amount float64
}

var diagReferences = []diagReference{
	{model.TestMemoryBandwidth, []workload{"d2d"}, 2 * deviceCopyBytes},
	{model.TestHostCopy, []workload{"h2d", "d2h"}, probe.CopyBytes},
	{model.TestFP32, []workload{"fp32-whole-product"}, productOperations},
	{model.TestTensor, []workload{"fp16-whole-product"}, productOperations},
}

func (n *node) compareDiag(ctx context.Context, t *table) error {
	// PyTorch goes first, since it knows where its cuBLAS is, and must have left the GPU when diag starts.
	var cublas string
	references := map[string]float64{}
	torchErr := n.withTorch(ctx, func(py *torch) error {
		cublas = py.cublas
		for _, r := range diagReferences {
			var rates []float64
			for _, w := range r.workloads {
				steps, err := py.stepsPerSecond(w, n.scaled(time.Second))
				if err != nil {
					return err
				}
				rates = append(rates, steps*r.amount)
			}
			references[r.test] = slices.Min(rates)
		}
		return nil
	})
	tests := slices.DeleteFunc(diag.TestNames(diag.MaxLevel), func(name string) bool {
		return name == model.TestPeerCopy || name == model.TestRDMA || name == model.TestAllReduce
	})
	result, err := n.runDiag(ctx, "diag.json", "--force", "--gpus="+n.gpu.Address, "--tests="+strings.Join(tests, ","),
		"--duration="+max(n.scaled(8*time.Second), time.Second).String(), "--timeout=30s", "--cublas.library="+cublas)
	if err != nil {
		return err
	}
	for _, test := range result.Tests {
		if test.UnderLoad() {
			t.add(judgeDiagTest(test, references[test.Test], cublas != "")...)
		}
	}
	whole := row{name: "diag", ours: result.End.Sub(result.Start).Round(time.Second).String()}
	if slices.ContainsFunc(result.Tests, func(test model.DiagTest) bool { return lacksCUBLAS(test, cublas != "") }) {
		t.add(whole.with(skip, strings.Join(result.Errors, "; ")))
	} else {
		t.add(whole.judged(len(result.Errors) == 0, strings.Join(result.Errors, "; ")))
	}
	return torchErr
}

// checkAllReduce loads the other GPUs too, and so is not forced. On a single GPU it still shows that NCCL loads and returns the right data.
func (n *node) checkAllReduce(ctx context.Context, t *table) error {
	var nccl string
	_ = n.withTorch(ctx, func(py *torch) error { nccl = py.nccl; return nil }) // without PyTorch, diag searches
	result, err := n.runDiag(ctx, "all-reduce.json", "--tests="+model.TestAllReduce, "--nccl.library="+nccl)
	for _, test := range result.Tests {
		r := row{name: strings.TrimSpace(test.Test + " " + test.Where()), ours: cmp.Or(test.Quantity(), absent), detail: test.Reason}
		switch {
		case test.Test != model.TestAllReduce || !test.Device.IsNode() && test.Status != model.TestFailed:
		case test.Status == model.TestSkipped:
			t.add(r.with(skip, test.Reason))
		default:
			t.add(r.judged(test.Status == model.TestPassed, "its status is "+string(test.Status)))
		}
	}
	return err
}

func (n *node) runDiag(ctx context.Context, file string, flags ...string) (result diag.Result, err error) {
	// The node's own history must not get the result of a program that is itself on trial.
	state, err := os.MkdirTemp("", "test-gpu")
	if err != nil {
		return result, err
	}
	defer func() { _ = os.RemoveAll(state) }()
	flags = append(flags, "--format=json", "--path.state="+state)
	arguments := slices.DeleteFunc(n.exporterArguments("diag"), isStateFlag)
	// The exit code also reports the checks, which are another part's.
	document, runErr := output(ctx, command(ctx, n.exporter, append(arguments, flags...)...))
	n.save(file, document)
	if err := json.Unmarshal(document, &result); err != nil {
		return result, errors.Join(runErr, err)
	}
	return result, nil
}

func lacksCUBLAS(test model.DiagTest, hasCUBLAS bool) bool {
	return test.Status == model.TestSkipped && !hasCUBLAS && strings.Contains(test.Reason, "--cublas.library")
}

// judgeDiagTest takes a reference of zero for none. On a healthy GPU, only the lack of cuBLAS excuses a skip.
func judgeDiagTest(test model.DiagTest, reference float64, hasCUBLAS bool) []row {
	r := row{name: test.Test, ours: absent, detail: test.Reason}
	spell := map[string]func(float64) string{
		"bytes": func(v float64) string { return fmt.Sprintf("%.2f GiB", v/(1<<30)) }, "bytes_per_second": formatRate,
		"flops": func(v float64) string { return fmt.Sprintf("%.1f TFLOPS", v/1e12) },
	}[test.Unit]
	if test.Value != nil {
		r.ours = spell(*test.Value)
	}
	if lacksCUBLAS(test, hasCUBLAS) {
		return []row{r.with(skip, "no cuBLAS")}
	}
	rows := []row{r.judged(test.Status == model.TestPassed, "its status is "+string(test.Status))}
	if test.Value != nil && reference > 0 {
		rows = append(rows, compareRate(row{name: test.Test + " rate", ours: r.ours, reference: spell(reference)}, *test.Value, reference))
	}
	return rows
}
