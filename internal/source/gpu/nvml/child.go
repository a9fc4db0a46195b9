// Package nvml is the process that holds NVML. No other package calls go-nvml.
package nvml

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"gpu_node_exporter/internal/source/gpu"
)

const (
	// flushInterval bounds the samples that a crash can take with it.
	flushInterval = time.Second
	// drainLimit is the part of gpu.StopGrace spent waiting for calls to return.
	drainLimit = gpu.StopGrace / 2
)

// Main serves the parent until it closes the request pipe, which its death also does.
func Main() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	defer stop()
	// Calls into the library run in parallel regardless, and next to nothing here lives long.
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(70)
	// The library may run nvidia-modprobe, which must not hold our pipes open.
	syscall.CloseOnExec(gpu.RequestFD)
	syscall.CloseOnExec(gpu.MessageFD)
	syscall.CloseOnExec(gpu.LockFD)

	decoder := gpu.NewDecoder(os.NewFile(gpu.RequestFD, "requests"))
	config, err := gpu.Decode[gpu.Config](decoder)
	if err != nil {
		return fmt.Errorf("%s is for the exporter's own use: %w", gpu.ChildCommand, err)
	}
	requests := make(chan gpu.Request)
	go func() {
		defer stop()
		for {
			request, err := gpu.Decode[gpu.Request](decoder)
			if err != nil {
				return
			}
			requests <- request
		}
	}()

	s := &server{config: config, out: &sender{pipe: bufio.NewWriterSize(os.NewFile(gpu.MessageFD, "messages"), 32<<10)}}
	s.rota.calls = &s.calls
	done := make(chan struct{})
	go func() {
		defer close(done)
		s.serve(ctx, requests)
	}()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
	}
	// With the parent gone, nobody else would end a child that hangs.
	select {
	case <-done:
		return nil
	case <-time.After(gpu.StopGrace - gpu.StopGrace/10):
		return errors.New("NVML did not shut down in time")
	}
}

// sender serialises messages. A failed write means that the parent is gone, which the request pipe tells too.
type sender struct {
	mu   sync.Mutex
	pipe *bufio.Writer
}

// queue holds a message back until the next send, so that the parent wakes once for all.
func (s *sender) queue(message gpu.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = json.NewEncoder(s.pipe).Encode(message)
}

func (s *sender) send(messages ...gpu.Message) {
	for _, message := range messages {
		s.queue(message)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.pipe.Flush()
}

type server struct {
	config gpu.Config
	out    *sender
	lib    *library
	events *eventWatcher
	rota   rota
	// calls counts the goroutines that may be inside the library.
	calls sync.WaitGroup
}

func (s *server) serve(ctx context.Context, requests <-chan gpu.Request) {
	lib, hello := openLibrary(s.config.Libraries)
	s.out.send(gpu.Message{Hello: &hello})
	if lib == nil {
		return
	}
	defer s.shutDown(lib)
	s.lib, s.events = lib, &eventWatcher{server: s}

	devices := make([]*device, hello.Count)
	for index := range devices {
		devices[index] = &device{server: s, index: index}
	}
	flush := time.NewTicker(flushInterval)
	defer flush.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-flush.C:
			for _, d := range devices {
				d.samples.flush(s.out)
			}
			s.out.send()
		case request := <-requests:
			d := devices[request.Index]
			s.calls.Go(func() {
				report := d.read(ctx)
				d.samples.flush(s.out)
				s.out.send(gpu.Message{Report: report})
			})
		}
	}
}

func (s *server) shutDown(lib *library) {
	drained := make(chan struct{})
	go func() {
		s.calls.Wait()
		close(drained)
	}()
	select {
	case <-drained:
		s.events.free()
	case <-time.After(drainLimit):
	}
	_ = lib.Shutdown()
}

// sleep reports whether the whole time passed.
func sleep(ctx context.Context, timer *time.Timer, d time.Duration) bool {
	timer.Reset(d)
	select {
	case <-ctx.Done():
		return false
	case <-timer.C:
		return true
	}
}
