package stress

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// killGrace is how long past StopGrace a child is killed, and how long after that it is given up on.
const killGrace = time.Second

// child is the parent's end of one GPU's process.
type child struct {
	cmd    *exec.Cmd
	orders io.WriteCloser
	// messages is closed once the process is gone and exit is set.
	messages chan Message
	exit     error
	// silence is how long it may send nothing.
	silence time.Duration
}

func startChild(silence time.Duration) (*child, error) {
	messages, childsEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = childsEnd.Close() }()
	c := &child{messages: make(chan Message), silence: silence, cmd: exec.Command("/proc/self/exe", ChildCommand)}
	c.cmd.Args[0], c.cmd.ExtraFiles = os.Args[0], []*os.File{childsEnd}
	// A terminal's Ctrl-C is for the parent, which then stops the child in order.
	c.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	orders, ordersErr := c.cmd.StdinPipe()
	stderr, stderrErr := c.cmd.StderrPipe()
	if err = errors.Join(ordersErr, stderrErr); err == nil {
		err = c.cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting the CUDA process: %w", err), messages.Close())
	}
	c.orders = orders
	go c.receive(messages, stderr)
	return c, nil
}

func (c *child) receive(messages io.ReadCloser, stderr io.Reader) {
	defer close(c.messages)
	// A crash names its cause first, and then prints every goroutine.
	firstLine := make(chan string, 1)
	go func() {
		lines := bufio.NewScanner(stderr)
		lines.Scan()
		firstLine <- lines.Text()
		_, _ = io.Copy(io.Discard, stderr)
	}()
	for decoder := json.NewDecoder(messages); ; {
		var message Message
		if decoder.Decode(&message) != nil {
			break
		}
		c.messages <- message
	}
	_ = messages.Close()
	var cause string
	select {
	case cause = <-firstLine:
	case <-time.After(killGrace):
	}
	_ = c.cmd.Wait() // ProcessState tells
	if c.exit = fmt.Errorf("the CUDA process ended (%s)", c.cmd.ProcessState); cause != "" {
		c.exit = fmt.Errorf("%w: %s", c.exit, cause)
	}
}

// ask sends a request and waits for its answer, or until abandon is closed.
func ask[R Setup | Order](c *child, request R, abandon <-chan struct{}) ([]Copies, error) {
	// If this fails the child has ended, which its exit will tell.
	_ = json.NewEncoder(c.orders).Encode(request)
	for {
		select {
		case message, open := <-c.messages:
			switch {
			case !open:
				return nil, c.exit
			case message.Failure != "":
				return nil, errors.New(message.Failure)
			case message.Done:
				return message.Copies, nil
			}
		case <-time.After(c.silence):
			return nil, fmt.Errorf("libcuda has not answered for %s (--timeout)", c.silence)
		case <-abandon:
			return nil, errors.New("libcuda did not stop in time")
		}
	}
}

// interrupt makes the child answer the Order under way early, and then end.
func (c *child) interrupt() { _ = c.orders.Close() }

// stop returns once the process is gone, or has proved that it cannot be ended.
func (c *child) stop() error {
	c.interrupt()
	kill := time.AfterFunc(StopGrace+killGrace, func() { _ = c.cmd.Process.Kill() })
	defer kill.Stop()
	for giveUp := time.After(StopGrace + 5*killGrace); ; {
		select {
		case _, open := <-c.messages:
			if !open {
				return nil
			}
		case <-giveUp:
			return fmt.Errorf("the CUDA process %d is stuck in the driver and cannot be killed", c.cmd.Process.Pid)
		}
	}
}
