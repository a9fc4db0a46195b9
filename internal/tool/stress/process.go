package stress

import (
	"errors"
	"fmt"
	"time"

	"gpu_node_exporter/internal/sys/subproc"
)

// killTimeout is how long a child that has been killed may take to go.
const killTimeout = 4 * time.Second

// child is the parent's end of one GPU's process.
type child struct {
	*subproc.Process[Order]
	messages chan Message
	// silence is how long it may send nothing.
	silence time.Duration
}

func startChild(setup Setup, silence time.Duration) (c *child, err error) {
	messages := make(chan Message)
	process, err := Child.Start(setup, nil, func(message Message) error {
		messages <- message
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &child{Process: process, messages: messages, silence: silence}, nil
}

// await waits for the answer to the Setup or the last Order, or until abandon is closed.
func (c *child) await(abandon <-chan struct{}) ([]Copies, error) {
	for {
		select {
		case message := <-c.messages:
			if message.Failure != "" {
				return nil, errors.New(message.Failure)
			}
			if message.Done {
				return message.Copies, nil
			}
		case <-c.Exited():
			return nil, c.Err()
		case <-time.After(c.silence):
			return nil, fmt.Errorf("libcuda has not answered for %s (--timeout)", c.silence)
		case <-abandon:
			return nil, errors.New("libcuda did not stop in time")
		}
	}
}

// stopAndWait returns once the process is gone, or has proved that it cannot be ended.
func (c *child) stopAndWait() error {
	c.Stop()
	giveUp := time.After(Child.StopGrace + killTimeout)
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
