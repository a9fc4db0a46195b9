package main

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"time"

	"gpu_node_exporter/internal/test/qualify/probe"
)

//go:embed workload.py
var workloadScript string

// workload is a key of WORKLOADS in workload.py.
type workload string

const (
	launches    workload = "launches"
	allocations workload = "allocations"
	fp16Product workload = "fp16-product"
	fp32Product workload = "fp32-product"
)

// torch is a running workload.py.
type torch struct {
	requests io.Writer
	replies  *json.Decoder
	version  string
	// cublas and nccl are the files that it has loaded, if any.
	cublas, nccl string
}

type torchReply struct {
	Unavailable    string  `json:"unavailable"`
	Version        string  `json:"version"`
	CUBLAS         string  `json:"cublas"`
	NCCL           string  `json:"nccl"`
	StepsPerSecond float64 `json:"steps_per_second"`
}

var errNoReply = errors.New("PyTorch gave no reply")

// withTorch keeps PyTorch on the GPU while use runs. Without PyTorch it returns a skipError.
func (n *node) withTorch(ctx context.Context, use func(*torch) error) error {
	if _, err := exec.LookPath(n.python); err != nil {
		return skipError("no PyTorch: " + err.Error())
	}
	var stderr bytes.Buffer
	cmd := n.driverCommand(ctx, n.python, "-c", workloadScript, strconv.Itoa(probe.CopyBytes))
	cmd.Env = append(cmd.Environ(), "CUDA_VISIBLE_DEVICES="+n.gpu.Text("uuid").Text)
	cmd.Stderr = &stderr
	requests, requestsErr := cmd.StdinPipe()
	replies, repliesErr := cmd.StdoutPipe()
	if err := errors.Join(requestsErr, repliesErr); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	t := &torch{requests: requests, replies: json.NewDecoder(replies)}
	greeting, err := t.receive()
	if greeting.Unavailable != "" {
		err = skipError("no PyTorch: " + greeting.Unavailable)
	} else if err == nil {
		t.version, t.cublas, t.nccl = greeting.Version, greeting.CUBLAS, greeting.NCCL
		err = use(t)
	}
	_ = requests.Close() // which ends the script
	if exitErr := cmd.Wait(); exitErr != nil && (err == nil || errors.Is(err, errNoReply)) {
		return withOutput(fmt.Errorf("PyTorch: %w", cmp.Or(context.Cause(ctx), exitErr)), stderr.String())
	}
	return err
}

func (t *torch) receive() (reply torchReply, err error) {
	if err := t.replies.Decode(&reply); err != nil {
		return reply, fmt.Errorf("%w: %w", errNoReply, err)
	}
	return reply, nil
}

func (t *torch) ask(request string) (torchReply, error) {
	fmt.Fprintln(t.requests, request) // if this fails there is no reply either
	return t.receive()
}

// load starts a workload, which runs until the next request.
func (t *torch) load(w workload) error {
	_, err := t.ask(fmt.Sprint("load ", w))
	return err
}

func (t *torch) stepsPerSecond(w workload, duration time.Duration) (float64, error) {
	reply, err := t.ask(fmt.Sprint("time ", w, " ", duration.Seconds()))
	return reply.StepsPerSecond, err
}
