// Package probe calls NVML and libcuda without the exporter, in a child process, since either can hang or crash.
package probe

import (
	"context"
	"errors"
	"fmt"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/subproc"
)

// Child does one Job.
var Child = subproc.Program[Job, struct{}, Result]{Command: "probe", Library: "probe", StopGrace: 3 * time.Second}

// Task is a kind of Job.
type Task string

// The tasks.
const (
	// Copy copies for the Duration, Repeats times, at the start of each second.
	Copy Task = "copy"
	// Survey copies while it reads the byte counters for the Duration, and then the throughput call for as long.
	Survey Task = "survey"
	// TimeCalls makes each NVML call Repeats times.
	TimeCalls Task = "time calls"
)

// Job says what the child does, and to which GPU.
type Job struct {
	Task Task
	// LibraryDirectory is empty if the loader is to search.
	LibraryDirectory string
	Index            int
	Address          string
	Direction        model.Direction
	Duration         time.Duration
	Repeats          int
}

// Result is what a Job measured. The child sends it in parts, so that a crash loses little.
type Result struct {
	Transfers  []Transfer   `json:"transfers,omitempty"`
	Counters   []Counters   `json:"counters,omitempty"`
	Throughput []Throughput `json:"throughput,omitempty"`
	Calls      []Call       `json:"calls,omitempty"`
	Done       bool         `json:"done,omitempty"`
	Failure    string       `json:"failure,omitempty"`
}

// Transfer is a series of copies with no pause between them.
type Transfer struct {
	Bytes   float64 `json:"bytes"`
	Seconds float64 `json:"seconds"`
}

// Counters is one reading of the PCIe byte counters, indexed by model.Direction.
type Counters struct {
	Seconds float64   `json:"seconds"`
	Bytes   [2]uint64 `json:"bytes"`
}

// Throughput is one call of nvmlDeviceGetPcieThroughput, between two readings of the counters if there are any.
type Throughput struct {
	Direction model.Direction `json:"direction"`
	Kilobytes float64         `json:"kilobytes_per_second"`
	Before    *Counters       `json:"before,omitempty"`
	After     *Counters       `json:"after,omitempty"`
}

// Call holds the times of an NVML call, or none if the library lacks it.
type Call struct {
	Name    string    `json:"name"`
	Outcome string    `json:"outcome"`
	Seconds []float64 `json:"seconds,omitempty"`
}

// Run returns what was measured even if the job then failed.
func Run(ctx context.Context, job Job) (Result, error) {
	var result Result
	child, err := Child.Start(job, nil, func(part Result) error {
		result.Transfers = append(result.Transfers, part.Transfers...)
		result.Counters = append(result.Counters, part.Counters...)
		result.Throughput = append(result.Throughput, part.Throughput...)
		result.Calls = append(result.Calls, part.Calls...)
		result.Done, result.Failure = part.Done, part.Failure
		return nil
	})
	if err != nil {
		return Result{}, err
	}
	defer context.AfterFunc(ctx, child.Stop)()
	<-child.Exited()
	switch {
	case ctx.Err() != nil:
		return result, fmt.Errorf("the task %q: %w", job.Task, context.Cause(ctx))
	case result.Failure != "":
		return result, errors.New(result.Failure)
	case !result.Done:
		return result, child.Err()
	default:
		return result, nil
	}
}

// Main is the child's main function.
func Main() error {
	tasks := map[Task]func(context.Context, Job, func(...Result)) error{Copy: copyBursts, Survey: survey, TimeCalls: timeCalls}
	return Child.Serve(func(ctx context.Context, job Job, parent *subproc.Parent[struct{}, Result]) {
		if err := tasks[job.Task](ctx, job, parent.Send); err != nil {
			parent.Send(Result{Failure: err.Error()})
			return
		}
		parent.Send(Result{Done: true})
	})
}
