// Package logqueue keeps a log that nobody reads, such as a full pipe, from stopping the program.
package logqueue

import (
	"bytes"
	"context"
	"io"
)

// capacity is in lines. It holds all that a large node logs when everything fails at once.
const capacity = 4096

// Queue passes lines on from a goroutine of its own, and drops those for which it has no room.
type Queue struct{ entries chan entry }

// entry is a line, or else a mark that Flush waits for.
type entry struct {
	line    []byte
	reached chan struct{}
}

func New(w io.Writer) *Queue {
	q := &Queue{entries: make(chan entry, capacity)}
	go func() {
		for e := range q.entries {
			if e.reached != nil {
				close(e.reached)
			} else {
				_, _ = w.Write(e.line) // there is nowhere to report a failure
			}
		}
	}()
	return q
}

// Write never blocks or fails.
func (q *Queue) Write(line []byte) (int, error) {
	select {
	case q.entries <- entry{line: bytes.Clone(line)}:
	default:
	}
	return len(line), nil
}

// Flush waits until the lines so far are written, for as long as ctx allows.
func (q *Queue) Flush(ctx context.Context) {
	reached := make(chan struct{})
	select {
	case q.entries <- entry{reached: reached}:
	case <-ctx.Done():
	}
	select {
	case <-reached:
	case <-ctx.Done():
	}
}
