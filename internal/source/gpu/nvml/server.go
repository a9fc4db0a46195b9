// Package nvml is the child process that holds NVML. No other package calls go-nvml.
package nvml

import (
	"context"
	"sync"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/source/gpu"
	"gpu_node_exporter/internal/source/gpu/nvml/poller"
	"gpu_node_exporter/internal/sys/subproc"
)

const (
	// These bound the samples that a crash can take with it. Between the two, they go when the process is awake anyway.
	minFlushInterval, maxFlushInterval = 900 * time.Millisecond, 1100 * time.Millisecond
	// drainLimit is the part of gpu.StopGrace spent waiting for calls to return.
	drainLimit = gpu.StopGrace / 2
)

type parent = subproc.Parent[gpu.Request, gpu.Message]

// Main serves the parent until told to stop.
func Main() error {
	return gpu.Child.Serve(func(ctx context.Context, config gpu.Config, out *parent) {
		s := &server{config: config, out: out}
		// Without a poller the scheduler takes every round itself, which only costs more.
		p, _ := poller.New(poller.Timing{Interval: model.SampleInterval, MinSpacing: minSpacing, StuckAfter: stuckAfter})
		s.scheduler = newScheduler(&s.calls, config.SamplerBudget, p)
		s.serve(ctx)
	})
}

type server struct {
	config    gpu.Config
	out       *parent
	lib       *library
	events    *eventWatcher
	scheduler *scheduler
	// calls counts the goroutines that may be inside the library.
	calls sync.WaitGroup
}

func (s *server) serve(ctx context.Context) {
	lib, hello := openLibrary(s.config)
	if hello.Confidential && lib.needsKeeper(hello.Count) {
		startKeeper(s.config, hello.Library)
	}
	s.out.Send(gpu.Message{Hello: &hello})
	if lib == nil {
		return
	}
	defer s.shutDown(lib)
	s.lib, s.events = lib, &eventWatcher{server: s}

	devices := make([]*device, hello.Count)
	for index := range devices {
		devices[index] = &device{server: s, index: index}
	}
	driver := &driverClient{devfs: s.config.Devfs}
	flush, flushedAt := time.NewTimer(maxFlushInterval), time.Now()
	defer flush.Stop()
	flushAll := func() {
		for _, d := range devices {
			d.flushSamples()
		}
		s.out.Send()
		if flushedAt = time.Now(); s.config.Traffic {
			flush.Reset(maxFlushInterval)
		}
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-flush.C:
			flushAll()
		case <-s.scheduler.roundEnded:
			if time.Since(flushedAt) > minFlushInterval {
				flushAll()
			}
		case request := <-s.out.Requests:
			if request.FabricManager {
				s.calls.Go(func() { s.out.Send(gpu.Message{FabricManager: new(driver.fabricManager())}) })
				continue
			}
			d := devices[request.Index]
			s.calls.Go(func() {
				s.scheduler.budget.beginScrape(d.index, time.Now())
				response := d.read(ctx)
				s.scheduler.budget.endScrape(d.index)
				d.usage.note(&response.Values)
				d.flushSamples()
				s.out.Send(gpu.Message{Response: response})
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
