package harness

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// Process is a server that runs until its test ends.
type Process struct {
	Cmd    *exec.Cmd
	output lockedBuffer
	exited chan struct{}
}

// Spawn starts a server, and shows what it printed if the test fails.
func Spawn(t testing.TB, command *exec.Cmd) *Process {
	t.Helper()
	return spawn(t, command, (*exec.Cmd).Start)
}

func spawn(t testing.TB, command *exec.Cmd, start func(*exec.Cmd) error) *Process {
	t.Helper()
	p := &Process{Cmd: command, exited: make(chan struct{})}
	command.Stdout, command.Stderr = &p.output, &p.output
	Check(t, start(command))
	go func() {
		_ = command.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Stop()
		if output := p.Output(); t.Failed() || strings.Contains(output, "DATA RACE") {
			t.Errorf("%s printed:\n%s", filepath.Base(command.Path), output[max(0, len(output)-8000):])
		}
	})
	return p
}

// Stop sends SIGTERM and returns the exit code.
func (p *Process) Stop() int { return p.End(syscall.SIGTERM) }

// End sends a signal and returns the exit code.
func (p *Process) End(signal syscall.Signal) int {
	_ = p.Cmd.Process.Signal(signal)
	<-p.exited
	return p.Cmd.ProcessState.ExitCode()
}

// Output is all that the process has printed so far.
func (p *Process) Output() string {
	p.output.mu.Lock()
	defer p.output.mu.Unlock()
	return p.output.content.String()
}

// Children returns the ids of the process's children.
func (p *Process) Children() (pids []int) {
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range stats {
		stat, _ := os.ReadFile(path)
		if fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:])); len(fields) > 1 && fields[1] == strconv.Itoa(p.Cmd.Process.Pid) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			pids = append(pids, pid)
		}
	}
	return pids
}

type lockedBuffer struct {
	mu      sync.Mutex
	content bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.content.Write(p)
}

var handedOut sync.Map

// FreeAddress returns a loopback address that nothing listens on, and that no other test has been given.
func FreeAddress(t testing.TB) string {
	t.Helper()
	// These ports are below the range from which outgoing connections take theirs.
	const first, count = 20000, 12000
	for i := range count {
		address := fmt.Sprint("127.0.0.1:", first+(os.Getpid()*397+i)%count)
		if _, taken := handedOut.LoadOrStore(address, true); taken {
			continue
		}
		if listener, err := net.Listen("tcp", address); err == nil {
			Check(t, listener.Close())
			return address
		}
	}
	t.Fatal("no port is free")
	return ""
}
