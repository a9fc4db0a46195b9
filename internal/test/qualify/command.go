package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"gpu_node_exporter/internal/test/qualify/smi"
)

// stopGrace is how long a process has between SIGTERM and SIGKILL. Killing one in mid-call has been seen to freeze a GPU.
const stopGrace = 8 * time.Second

// command makes a process that ends with its context, or with us. A terminal's Ctrl-C is for us alone.
func command(ctx context.Context, program string, arguments ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, arguments...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = stopGrace
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	return cmd
}

// driverCommand also lets the program find the driver's libraries. The exporter has to find them by itself.
func (n *node) driverCommand(ctx context.Context, program string, arguments ...string) *exec.Cmd {
	cmd := command(ctx, program, arguments...)
	if directory := n.libraryDirectory(); directory != "" {
		paths := append(filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")), directory)
		cmd.Env = append(cmd.Environ(), "LD_LIBRARY_PATH="+strings.Join(paths, ":"))
	}
	return cmd
}

// output returns standard output even if the command fails.
func output(ctx context.Context, cmd *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return stdout, withOutput(fmt.Errorf("%s: %w", cmd, cmp.Or(context.Cause(ctx), err)), string(stdout)+stderr.String())
	}
	return stdout, nil
}

// withOutput adds the end of what a process printed to its error.
func withOutput(err error, printed string) error {
	const kept = 15
	printed = strings.TrimSpace(printed)
	if printed == "" {
		return err
	}
	lines := strings.Split(printed, "\n")
	return fmt.Errorf("%w\n%s", err, strings.Join(lines[max(0, len(lines)-kept):], "\n"))
}

func (n *node) query(ctx context.Context) (gpus []smi.GPU, document []byte, err error) {
	document, err = output(ctx, n.driverCommand(ctx, n.nvidiaSMI, "-q", "-x"))
	if err != nil {
		return nil, document, err
	}
	gpus, err = smi.ParseQuery(document)
	return gpus, document, err
}

// dmon takes one sample a second, and saves them under the name.
func (n *node) dmon(ctx context.Context, name string, samples int, flags ...string) ([]smi.Column, error) {
	arguments := append([]string{"dmon", "-i", strconv.Itoa(n.gpu.Index), "-c", strconv.Itoa(samples)}, flags...)
	printed, err := output(ctx, n.driverCommand(ctx, n.nvidiaSMI, arguments...))
	n.save(name+".dmon.txt", printed)
	if err != nil {
		return nil, err
	}
	columns, err := smi.ParseDmon(string(printed))
	if err != nil {
		return nil, withOutput(err, string(printed))
	}
	return columns, nil
}
