package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"gpu_node_exporter/internal/monitor"
	"gpu_node_exporter/internal/monitor/node"
	"gpu_node_exporter/internal/tool/record"
)

// recorderTimeout is how long a recorder that hangs, on a dead file server say, may hold up a command's start or its exit status.
const recorderTimeout = 15 * time.Second

type recordFlags struct {
	output             string
	force              bool
	interval, duration time.Duration
	command            []string
}

func recordCommand(app *kingpin.Application, common *commonFlags) (*kingpin.CmdClause, func() error) {
	f := &recordFlags{}
	cmd := app.Command("record", "Record the GPUs, RDMA ports and faults as CSV: while a command runs, for a time, or until Ctrl-C.")
	cmd.Flag("output", "The file to write, gzipped if its name ends in .gz. - is standard output.").Short('o').PlaceHolder("FILE").Required().StringVar(&f.output)
	cmd.Flag("force", "Overwrite the file if it exists.").BoolVar(&f.force)
	durationFlag(cmd.Flag("interval", "The time between rows, "+record.MinInterval.String()+" or more.").Default("1s"), &f.interval)
	durationFlag(cmd.Flag("duration", "Stop recording after this time. The command keeps running.").PlaceHolder("TIME"), &f.duration)
	cmd.Arg("COMMAND", "After --, the benchmark to run. Its exit status is returned.").StringsVar(&f.command)
	return cmd, func() error { return f.run(common) }
}

func (f *recordFlags) validate() error {
	switch {
	case f.interval < record.MinInterval:
		return fmt.Errorf("--interval must be %s or more", record.MinInterval)
	case f.duration < 0:
		return errors.New("--duration must not be negative")
	case f.output == "-" && len(f.command) > 0:
		return errors.New("the command uses standard output, so --output must name a file")
	}
	return nil
}

func (f *recordFlags) run(common *commonFlags) error {
	f.output = cmp.Or(f.output, "-") // which kingpin passes on as ""
	config, err := common.monitorConfig(record.Sources, record.Wants(f.interval))
	if err = cmp.Or(f.validate(), err); err != nil {
		return usageError{err}
	}
	var command *record.Command
	if len(f.command) > 0 {
		if command, err = record.FindCommand(f.command); err != nil {
			printError(err)
			return exitCode(record.StatusOf(err))
		}
	}
	file, err := record.Create(f.output, f.force)
	if err != nil {
		return fmt.Errorf("--output: %w", err)
	}
	checks := record.CheckConfig(config)
	var configErr error
	if checks.Health, _, configErr = common.siteOptions(); configErr != nil { // which is not a reason to hold up a benchmark
		warn(fmt.Errorf("the checks run without the configuration file: %w", configErr))
	}
	config.Node.RDMA.TrafficOnly = true
	// A device that misses one short interval is an empty cell, and no news for the benchmark's terminal.
	logger, _ := common.log.loggers(os.Stderr, "error")
	n := node.Start(context.Background(), config.Node, logger, nil)
	m := monitor.Start(context.Background(), checks, logger)
	recorder := &record.Recorder{
		Node: n, Monitor: m, KnowsParts: record.KnowsParts(checks), LacksConfig: configErr != nil, File: file, Interval: f.interval, Duration: f.duration,
		Command: command, Warn: func(err error) { warn(err) },
	}
	defer stopWithin(stopTimeout, recorder.Stop)
	if command == nil {
		return recordUntilStopped(recorder)
	}
	return recordDuring(recorder, command)
}

func recordUntilStopped(recorder *record.Recorder) error {
	signals := []os.Signal{syscall.SIGINT, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) {
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends us at once
	return recorder.Run(ctx, func() {})
}

func recordDuring(recorder *record.Recorder, command *record.Command) error {
	// A warning that finds standard error closed must not end us before the command.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	started, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		begin := sync.OnceFunc(func() { close(started) })
		defer begin()
		if err := recorder.Run(ctx, begin); err != nil {
			printError(fmt.Errorf("the recording has stopped, and the command keeps running: %w", err))
		}
	}()
	awaitRecorder(started)
	status, err := command.Run()
	if err != nil {
		printError(err)
	}
	stop()
	awaitRecorder(ended)
	return exitCode(status)
}

func awaitRecorder(done <-chan struct{}) {
	select {
	case <-done:
	case <-time.After(recorderTimeout):
		printError(errors.New("the recording hangs, and may be incomplete"))
	}
}
