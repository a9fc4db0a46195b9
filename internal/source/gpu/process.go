package gpu

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"gpu_node_exporter/internal/sys/inflight"
	"gpu_node_exporter/internal/sys/text"
)

// StopGrace is how long a child has to shut NVML down before it is killed.
// Killing a process in mid-call has been seen to freeze a GPU.
const StopGrace = 2 * time.Second

var errChildGone = errors.New("the NVML process has ended")

// process is one run of the child.
type process struct {
	cmd      *exec.Cmd
	started  time.Time
	requests *os.File
	output   outputHead
	stopOnce sync.Once

	// greeted closes once hello and devices are set; exited once err is.
	greeted, exited chan struct{}
	hello           Hello
	devices         []*remoteDevice
	err             error
}

// remoteDevice is the parent's end of one of the child's GPUs.
type remoteDevice struct {
	slot    inflight.Slot[*Report]
	reports chan *Report

	// Source.mu guards these.
	address   string
	lostSince time.Time
}

// startProcess runs a child. deliver gets its unasked messages, and changed a
// call whenever it has greeted or exited. The child keeps lock open, if there is one.
func startProcess(config Config, lock *os.File, deliver func(Message), changed func()) (*process, error) {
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

	p := &process{started: time.Now(), requests: requests, greeted: make(chan struct{}), exited: make(chan struct{})}
	p.cmd = &exec.Cmd{
		// This stays our own binary even after an upgrade has replaced the file.
		Path:       "/proc/self/exe",
		Args:       []string{os.Args[0], ChildCommand},
		ExtraFiles: []*os.File{childRequests, childMessages, lock},
		Stderr:     &p.output,
		WaitDelay:  time.Second,
		// A terminal's Ctrl-C is for the parent, which then stops the child in order.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	if err := p.cmd.Start(); err != nil {
		return nil, errors.Join(fmt.Errorf("starting the NVML process: %w", err), requests.Close(), messages.Close())
	}
	// If this fails the child has died, which its exit will tell.
	_ = json.NewEncoder(requests).Encode(config)

	go func() {
		readErr := p.receive(messages, deliver, changed)
		p.stop()
		_ = messages.Close()
		p.err = p.explainExit(readErr, p.cmd.Wait())
		close(p.exited)
		changed()
	}()
	return p, nil
}

func (p *process) receive(messages io.Reader, deliver func(Message), changed func()) error {
	decoder := NewDecoder(messages)
	first, err := Decode[Message](decoder)
	if err != nil {
		return err
	}
	if first.Hello == nil || first.Hello.Count < 0 || first.Hello.Count > maxDevices {
		return errors.New("no sound greeting")
	}
	p.hello = *first.Hello
	for range p.hello.Count {
		p.devices = append(p.devices, &remoteDevice{reports: make(chan *Report, 1)})
	}
	close(p.greeted)
	changed()

	for {
		message, err := Decode[Message](decoder)
		if err != nil {
			return err
		}
		if message.Report == nil {
			deliver(message)
			continue
		}
		index := message.Report.Identity.Index
		if index < 0 || index >= len(p.devices) {
			return fmt.Errorf("report on unknown GPU %d", index)
		}
		select {
		case p.devices[index].reports <- message.Report:
		default:
			return fmt.Errorf("unasked report on GPU %d", index)
		}
	}
}

func (p *process) explainExit(readErr, waitErr error) error {
	err := errChildGone
	if waitErr != nil {
		err = fmt.Errorf("%w: %w", err, waitErr)
	}
	if !errors.Is(readErr, io.EOF) {
		err = fmt.Errorf("%w: %w", err, readErr)
	}
	if line := p.output.firstLine(); line != "" {
		err = fmt.Errorf("%w: %s", err, line)
	}
	return err
}

// ask blocks until the GPU answers or the child is gone.
func (p *process) ask(index int) (*Report, error) {
	// A line this short is written whole, so requests need no lock.
	if err := json.NewEncoder(p.requests).Encode(Request{Index: index}); err != nil {
		return nil, errChildGone
	}
	select {
	case report := <-p.devices[index].reports:
		return report, nil
	case <-p.exited:
		return nil, p.err
	}
}

// stop asks the child to shut down, and kills it if it does not. It does not wait.
func (p *process) stop() {
	p.stopOnce.Do(func() {
		_ = p.requests.Close()
		time.AfterFunc(StopGrace, func() { _ = p.cmd.Process.Kill() })
	})
}

func (p *process) attached() bool { return closed(p.greeted) && p.hello.State == Attached }

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// outputHead keeps the start of the child's standard error, where a crash names its cause.
type outputHead struct {
	head bytes.Buffer
}

func (o *outputHead) Write(p []byte) (int, error) {
	const limit = 1024
	o.head.Write(p[:min(len(p), limit-o.head.Len())])
	return len(p), nil
}

func (o *outputHead) firstLine() string {
	line, _, _ := strings.Cut(strings.TrimSpace(o.head.String()), "\n")
	return text.Printable(line)
}
