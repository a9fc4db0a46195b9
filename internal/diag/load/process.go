package load

import (
	"errors"
	"fmt"
	"os/exec"
	"syscall"
	"time"

	"gpu_node_exporter/internal/sys/subproc"
)

const (
	// FinishTimeout is how long a child has to finish the work that it has queued.
	FinishTimeout = 3 * time.Second
	// StopGrace is how long it has before it is killed.
	StopGrace = FinishTimeout + time.Second
	// killTimeout is how long a child that has been killed may take to go.
	killTimeout = 4 * time.Second
	// Silence is counted in ticks, of which a process that was paused gets only one.
	silentTicks = 10
)

// ErrSilent is returned for a child that has sent nothing for too long.
var ErrSilent = errors.New("libcuda has not answered")

// Child is the parent's end of a process that holds libcuda.
type Child struct {
	*subproc.Process[Request]
	messages chan Message
	// silence is how long it may send nothing.
	silence time.Duration
}

// StartChild runs Program. The child counts as hung if it sends nothing for the given time.
func StartChild(setup Setup, silence time.Duration) (*Child, error) {
	messages := make(chan Message)
	process, err := Program.Start(setup, nil, func(message Message) error {
		messages <- message
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &Child{Process: process, messages: messages, silence: silence}, nil
}

// Await waits for a Measurement, or until abandon is closed. With an error, it returns the last message, or nil if there was none.
func (c *Child) Await(abandon <-chan struct{}) (last *Message, err error) {
	tick := time.NewTicker(c.silence / silentTicks)
	defer tick.Stop()
	for ticks := 0; ticks <= silentTicks; {
		select {
		case message := <-c.messages:
			if last = &message; last.Measurement != nil {
				return last, nil
			}
			ticks = 0
		case <-tick.C:
			ticks++
		case <-c.Exited():
			return last, c.Err()
		case <-abandon:
			return last, errors.New("libcuda did not stop in time")
		}
	}
	return last, fmt.Errorf("%w for %s (--timeout)", ErrSilent, c.silence)
}

// Crashed reports whether the child has ended by itself. One that was killed, as for lack of the host's memory, has not.
func (c *Child) Crashed() bool {
	if exit, ok := errors.AsType[*exec.ExitError](c.Err()); ok {
		return !exit.Success() && exit.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL
	}
	return c.Err() != nil
}

// StopAndWait returns once the process is gone, or has proved that it cannot be ended.
func (c *Child) StopAndWait() error {
	c.Stop()
	giveUp := time.After(StopGrace + killTimeout)
	for {
		select {
		case <-c.messages:
		case <-c.Exited():
			return nil
		case <-giveUp:
			return fmt.Errorf("the CUDA process %d is stuck in the driver and cannot be killed", c.PID())
		}
	}
}
