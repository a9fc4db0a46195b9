package bisect

import (
	"bytes"
	"context"
	"errors"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	nodesWord, countWord = "{nodes}", "{count}"
	// stopGrace lets srun cancel its job, and mpirun end its ranks.
	stopGrace    = 5 * time.Second
	maxLineBytes = 1 << 20
)

// Command returns a Launcher that runs a program directly, with no shell.
func Command(arguments []string, timeout time.Duration) (Launcher, error) {
	if !slices.ContainsFunc(arguments[1:], func(word string) bool { return strings.Contains(word, nodesWord) }) {
		return nil, errors.New("the command needs " + nodesWord + " in an argument, where the names of each run's nodes go")
	}
	program, err := exec.LookPath(arguments[0])
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, nodes []string) Run {
		fill, words := strings.NewReplacer(nodesWord, strings.Join(nodes, ","), countWord, strconv.Itoa(len(nodes))), slices.Clone(arguments[1:])
		for i := range words {
			words[i] = fill.Replace(words[i])
		}
		limited, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		t, exit := launch(limited, program, words)
		if ctx.Err() != nil && !t.ended {
			return Run{Outcome: Unknown, Reason: "the run was interrupted"}
		}
		return t.conclude(exit, limited.Err() != nil)
	}, nil
}

// launch gives the program a session of its own, so that all that it starts can be ended, and nothing waits for a password at the terminal.
func launch(ctx context.Context, program string, arguments []string) (*transcript, error) {
	t := &transcript{}
	var mu sync.Mutex
	// What is printed after the signal is about the signal.
	reader := func(isStdout bool) *lineWriter {
		return &lineWriter{take: func(line string) {
			mu.Lock()
			defer mu.Unlock()
			if ctx.Err() != nil {
				return
			} else if t.add(line); isStdout {
				t.addJSON(line)
			}
		}}
	}
	stdout, stderr := reader(true), reader(false)
	cmd := exec.CommandContext(ctx, program, arguments...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = stdout, stderr, stopGrace
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGTERM}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	err := cmd.Run()
	if cmd.Process != nil {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // usually nothing is left
	}
	stdout.flush()
	stderr.flush()
	return t, err
}

// lineWriter cuts off the rest of a line that is too long.
type lineWriter struct {
	take func(line string)
	line []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		if w.line = append(w.line, piece[:min(len(piece), maxLineBytes-len(w.line))]...); bytes.HasSuffix(piece, []byte("\n")) {
			w.flush()
		}
	}
	return len(p), nil
}

func (w *lineWriter) flush() {
	if len(w.line) > 0 {
		w.take(string(w.line))
	}
	w.line = w.line[:0]
}
