// Package subproc runs the binary again as a child process, for libraries that can hang or crash.
//
// Parent and child talk in lines of JSON, on descriptors of their own because a library may print to
// standard output. Closing the request pipe, which the parent's death also does, tells the child to stop.
package subproc

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"gpu_node_exporter/internal/sys/text"
)

const (
	requestFD = 3 + iota
	messageFD
	lockFD

	maxLineBytes   = 4 << 20
	maxStderrBytes = 1024
)

// Program describes one kind of child, whose parent sends it a Setup and then Requests, and which sends Messages.
type Program[Setup, Request, Message any] struct {
	// Command is the one argument that makes the binary act as this child.
	Command string
	// Library names what the child holds, in errors.
	Library string
	// StopGrace is how long a child has to stop before it is killed. Killing one in mid-call has been seen to freeze a GPU.
	StopGrace time.Duration
	// Env is added to the parent's environment.
	Env []string
}

// Process is the parent's end of one child.
type Process[Request any] struct {
	cmd      *exec.Cmd
	requests *os.File
	grace    time.Duration
	exited   chan struct{}
	err      error
}

// Start runs a child, which keeps lock open if there is one. receive is called for each message,
// from one goroutine; an error from it stops the child.
func (p Program[Setup, Request, Message]) Start(setup Setup, lock *os.File, receive func(Message) error) (*Process[Request], error) {
	childRequests, requests, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = childRequests.Close() }()
	messages, childMessages, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, requests.Close())
	}
	defer func() { _ = childMessages.Close() }()

	stderr := make(Head, 0, maxStderrBytes)
	cmd := &exec.Cmd{
		// This stays our own binary even after an upgrade has replaced the file.
		Path:       "/proc/self/exe",
		Args:       []string{os.Args[0], p.Command},
		Env:        append(os.Environ(), p.Env...),
		ExtraFiles: []*os.File{childRequests, childMessages, lock},
		Stderr:     &stderr,
		WaitDelay:  time.Second,
		// A terminal's Ctrl-C is for the parent, which then stops the child cleanly.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(fmt.Errorf("starting the %s process: %w", p.Library, err), requests.Close(), messages.Close())
	}
	// If this fails the child has died, which its exit will tell.
	_ = json.NewEncoder(requests).Encode(setup)

	child := &Process[Request]{cmd: cmd, requests: requests, grace: p.StopGrace, exited: make(chan struct{})}
	go func() {
		defer close(child.exited)
		readErr := eachLine(newScanner(messages), receive)
		child.Stop()
		_ = messages.Close()
		_ = cmd.Wait() // ProcessState tells
		child.err = p.exitError(cmd.ProcessState, readErr, string(stderr))
	}()
	return child, nil
}

func (p Program[Setup, Request, Message]) exitError(state *os.ProcessState, readErr error, stderr string) error {
	err := fmt.Errorf("the %s process ended (%w)", p.Library, &exec.ExitError{ProcessState: state})
	if readErr != nil {
		err = fmt.Errorf("%w: %w", err, readErr)
	}
	if firstLine, _, _ := strings.Cut(strings.TrimSpace(stderr), "\n"); firstLine != "" {
		err = fmt.Errorf("%w: %s", err, text.Printable(firstLine))
	}
	return err
}

// Send is safe for concurrent use. A request to a child that is stopping is dropped, which Exited tells.
func (c *Process[Request]) Send(request Request) { _ = json.NewEncoder(c.requests).Encode(request) }

// Stop asks the child to end, and kills it if it has not within its grace. It does not wait.
func (c *Process[Request]) Stop() {
	if c.requests.Close() == nil { // which it is only the first time
		time.AfterFunc(c.grace, c.Kill)
	}
}

// Kill ends the child at once, unless it is stuck in the kernel.
func (c *Process[Request]) Kill() { _ = c.cmd.Process.Kill() }

// PID is the child's process id.
func (c *Process[Request]) PID() int { return c.cmd.Process.Pid }

// Exited closes once the child is gone and all its messages have been received.
func (c *Process[Request]) Exited() <-chan struct{} { return c.exited }

// Err says how the child ended. It is nil until Exited closes.
func (c *Process[Request]) Err() error {
	select {
	case <-c.exited:
		return c.err
	default:
		return nil
	}
}

func newScanner(r io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLineBytes)
	return lines
}

// eachLine returns nil once the peer has closed its end.
func eachLine[T any](lines *bufio.Scanner, take func(T) error) error {
	for lines.Scan() {
		var value T
		if err := json.Unmarshal(lines.Bytes(), &value); err != nil {
			return fmt.Errorf("garbled message: %w", err)
		}
		if err := take(value); err != nil {
			return err
		}
	}
	return lines.Err()
}

// Head keeps the start of a program's output, where a crash names its cause. Its capacity is the limit.
type Head []byte

func (h *Head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), cap(*h)-len(*h))]...)
	return len(p), nil
}
