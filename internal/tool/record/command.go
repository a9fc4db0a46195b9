package record

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"gpu_node_exporter/internal/tool/recording"
)

// The exit statuses that a shell gives.
const (
	statusCannotRun = 126
	statusNotFound  = 127
	statusSignalled = 128
)

var passedOn = []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM}

// Command is a benchmark. It shares our descriptors and process group, and outlives us if we are killed.
type Command struct {
	cmd *exec.Cmd
	// status is nil until it has ended.
	status atomic.Pointer[int]
}

// rows leaves out the arguments, which can hold secrets.
func (c *Command) rows() []recording.Row {
	if c == nil {
		return nil
	}
	row := recording.Row{Kind: recording.Source, Device: recording.Command, Status: recording.Running}
	row.Summary = filepath.Base(c.cmd.Args[0])
	if status := c.status.Load(); status != nil {
		row.Status = recording.Ended
		row.Set(recording.FaultCode, float64(*status))
	}
	return []recording.Row{row}
}

// FindCommand fails for a program that cannot be run, before a file is made for it.
func FindCommand(arguments []string) (*Command, error) {
	path, err := exec.LookPath(arguments[0])
	if err != nil && !errors.Is(err, exec.ErrDot) { // the user's PATH decides, as in a shell
		return nil, err
	}
	return &Command{cmd: &exec.Cmd{Path: path, Args: arguments, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}}, nil
}

// StatusOf is the exit status for a command that could not be started.
func StatusOf(err error) int {
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return statusNotFound
	}
	return statusCannotRun
}

// Run passes signals on until the command ends, and returns its exit status. They stay caught, so that a late one cannot cut the recording short.
func (c *Command) Run() (status int, err error) {
	defer func() { c.status.Store(&status) }()
	signals := make(chan os.Signal, 2*len(passedOn))
	// Catching what nohup has us ignore would keep the command from inheriting that.
	for _, s := range passedOn {
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	if err := c.cmd.Start(); err != nil {
		return StatusOf(err), err
	}
	signal.Notify(signals, passedOn...)
	dropTerminalSignals()

	ended := make(chan error, 1)
	go func() { ended <- c.cmd.Wait() }()
	for {
		select {
		case s := <-signals:
			_ = c.cmd.Process.Signal(s) // it may have just ended
		case err := <-ended:
			if c.cmd.ProcessState == nil {
				return statusCannotRun, err
			}
			if wait := c.cmd.ProcessState.Sys().(syscall.WaitStatus); wait.Signaled() {
				return statusSignalled + int(wait.Signal()), nil
			}
			return c.cmd.ProcessState.ExitCode(), nil
		}
	}
}
