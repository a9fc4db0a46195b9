package subproc

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

// Parent is the child's end of the pipes.
type Parent[Request, Message any] struct {
	Requests <-chan Request

	mu   sync.Mutex
	pipe *bufio.Writer
}

// Queue holds a message back until the next Send, so that the parent wakes once for all.
// A failed write means that the parent is gone, which the request pipe tells too.
func (p *Parent[Request, Message]) Queue(message Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = json.NewEncoder(p.pipe).Encode(message)
}

// Send delivers what is queued, and then the messages.
func (p *Parent[Request, Message]) Send(messages ...Message) {
	for _, message := range messages {
		p.Queue(message)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = p.pipe.Flush()
}

// Serve is the child's main function. It runs serve, whose context ends when the child is told to stop.
func (p Program[Setup, Request, Message]) Serve(serve func(context.Context, Setup, *Parent[Request, Message])) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	defer stop()
	// The library may run nvidia-modprobe, which must not hold our pipes open.
	for _, fd := range []int{requestFD, messageFD, lockFD} {
		syscall.CloseOnExec(fd)
	}

	lines := newScanner(os.NewFile(requestFD, "requests"))
	var setup Setup
	if !lines.Scan() || json.Unmarshal(lines.Bytes(), &setup) != nil {
		return fmt.Errorf("%s is for the exporter's own use", p.Command)
	}
	requests := make(chan Request, 1)
	go func() {
		defer stop()
		_ = eachLine(lines, func(request Request) error {
			requests <- request
			return nil
		})
	}()

	done := make(chan struct{})
	go func() {
		serve(ctx, setup, &Parent[Request, Message]{Requests: requests, pipe: bufio.NewWriterSize(os.NewFile(messageFD, "messages"), 32<<10)})
		close(done) // If this were deferred, a child that panics could exit with 0 before the panic is printed.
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
	case <-time.After(p.StopGrace - p.StopGrace/10):
		return fmt.Errorf("%s did not stop in time", p.Library)
	}
}
