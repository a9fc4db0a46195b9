// Package copier is the process that holds libcuda and loads one GPU's link.
package copier

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"gpu_node_exporter/internal/tool/stress"
	"gpu_node_exporter/internal/tool/stress/cuda"
)

// Main obeys the parent until it closes our standard input, which its death also does.
func Main() error {
	syscall.CloseOnExec(stress.MessageFD) // the library may run nvidia-modprobe
	decoder := json.NewDecoder(os.Stdin)
	var setup stress.Setup
	if err := decoder.Decode(&setup); err != nil {
		return fmt.Errorf("%s is for the exporter's own use: %w", stress.ChildCommand, err)
	}
	ctx, stop := context.WithCancel(context.Background())
	orders := make(chan stress.Order, 1)
	go func() {
		defer stop()
		for order := (stress.Order{}); decoder.Decode(&order) == nil; {
			orders <- order
		}
	}()

	encoder := json.NewEncoder(os.NewFile(stress.MessageFD, "messages"))
	// A failed write means that the parent is gone, which our input tells too.
	send := func(m stress.Message) { _ = encoder.Encode(m) }
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := serve(ctx, setup, orders, send); err != nil {
			send(stress.Message{Failure: explain(err)})
		}
	}()
	// With the parent gone, nobody else would end a child that hangs.
	hung := make(chan struct{})
	context.AfterFunc(ctx, func() { time.AfterFunc(stress.StopGrace, func() { close(hung) }) })
	select {
	case <-done:
		return nil
	case <-hung:
		return errors.New("libcuda did not stop in time")
	}
}

func serve(ctx context.Context, setup stress.Setup, orders <-chan stress.Order, send func(stress.Message)) error {
	if err := cuda.Load(setup.Library); err != nil {
		return err
	}
	gpu, err := cuda.Open(setup.Address)
	if err != nil {
		return err
	}
	r, err := newRig(gpu, setup)
	if err != nil {
		return err
	}
	send(stress.Message{Done: true})
	for {
		select {
		case <-ctx.Done():
			return gpu.Close()
		case order := <-orders:
			copies, err := r.run(ctx, order, func() { send(stress.Message{}) })
			if err != nil {
				return err
			}
			send(stress.Message{Done: true, Copies: copies})
		}
	}
}

func explain(err error) string {
	if visible, set := os.LookupEnv("CUDA_VISIBLE_DEVICES"); set && errors.Is(err, cuda.ErrHidden) {
		return fmt.Sprintf("%s; CUDA_VISIBLE_DEVICES is %q", err, visible)
	}
	return err.Error()
}
