// Command test-gpu qualifies the exporter on a real GPU. See docs/qualifying.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"gpu_node_exporter/internal/test/qualify/probe"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

func main() {
	if slices.Equal(os.Args[1:], []string{probe.Child.Command}) {
		exitOn(probe.Main(), exitFailed)
		return
	}
	o, err := parseOptions(os.Args[1:])
	exitOn(err, exitUsage)
	exitOn(qualify(o), exitFailed)
}

func exitOn(err error, code int) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "test-gpu:", err)
		os.Exit(code)
	}
}

func qualify(o options) error {
	ctx, stopSignals := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stopSignals()
	ctx, cancel := context.WithTimeoutCause(ctx, o.timeout, fmt.Errorf("the run's timeout of %s has passed", o.timeout))
	defer cancel()

	n := &node{options: o}
	if err := within(ctx, preflightTimeout, n.preflight); err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(o.output, "table.txt"))
	if err != nil {
		return err
	}
	out := io.MultiWriter(file, os.Stdout)
	fmt.Fprintln(out, n.describe())
	counts := runParts(ctx, n, out)
	fmt.Fprintf(out, "\n%d passed, %d failed, %d skipped. The results are in %s\n", counts[pass], counts[fail], counts[skip], o.output)
	if err := file.Close(); err != nil {
		return err
	}
	if counts[fail] > 0 {
		return errors.New("the exporter did not qualify")
	}
	return nil
}
