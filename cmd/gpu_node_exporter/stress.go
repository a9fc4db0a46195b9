package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"gpu_node_exporter/internal/diag/load"
	"gpu_node_exporter/internal/diag/stress"
	"gpu_node_exporter/internal/monitor/node"
	"gpu_node_exporter/internal/sys/text"
)

func stressCommand(app *kingpin.Application, common *commonFlags) (*kingpin.CmdClause, func() error) {
	cmd := app.Command("stress", "Measure PCIe bandwidth and latency under load. It also reports errors and degraded links.")
	o := stress.Options{Announce: announcePhase}
	cmd.Flag("gpus", "GPUs to load at once: comma-separated indexes, UUIDs or PCI addresses, or all.").Default(load.All).StringsVar(&o.GPUs)
	direction := choiceFlag(cmd.Flag("direction", "h2d (host to device), d2h, or both at once.").Default("both"), new(string), string(load.HostToDevice), string(load.DeviceToHost), "both")
	bind(cmd.Flag("size", "Size of each copy, up to 1GiB.").Default("64MiB"), &o.Size, stress.ParseSize)
	bind(cmd.Flag("streams", "Comma-separated numbers of streams in each direction, tried one after another.").Default("1,2,4"), &o.Streams, stress.ParseStreams)
	durationFlag(cmd.Flag("duration", "How long to copy with each number of streams.").Default("5s"), &o.Duration)
	addLoadFlags(cmd, &o.Timeout, &o.Force, &o.Library)
	format := formatFlag(cmd)
	return cmd, func() error {
		if o.Duration < stress.MinDuration || o.Timeout < time.Second {
			return usageError{errors.New("--duration and --timeout must be 1s or more")}
		}
		o.GPUs, o.Directions = splitAtCommas(o.GPUs), []load.Direction{load.Direction(*direction)}
		if *direction == "both" {
			o.Directions = []load.Direction{load.HostToDevice, load.DeviceToHost}
		}
		return runStress(common, o, *format)
	}
}

// addLoadFlags declares those that stress and diag share.
func addLoadFlags(cmd *kingpin.CmdClause, timeout *time.Duration, force *bool, library *string) {
	durationFlag(cmd.Flag("timeout", "Give up when NVML has not started, or libcuda has not answered, for this long.").Default("1m"), timeout)
	cmd.Flag("force", "Also load a GPU that is in use, or may be.").BoolVar(force)
	cmd.Flag("cuda.library", "Path of libcuda. By default it is searched for.").PlaceHolder("FILE").StringVar(library)
}

func splitAtCommas(values []string) []string { return strings.Split(strings.Join(values, ","), ",") }

func announcePhase(streams int, duration time.Duration) {
	if streams > 0 {
		fmt.Fprintf(os.Stderr, "Copying with %s for %s\n", text.Count(streams, "stream"), duration)
	}
}

func runStress(common *commonFlags, options stress.Options, format string) error {
	config, err := common.monitorConfig(stress.Sources, stress.Wants)
	if err != nil {
		return err
	}
	ctx, stopSignals := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stopSignals()
	logger, _ := common.log.loggers(os.Stderr, "error") // the result tells what could not be read
	n := node.Start(ctx, config.Node, logger, nil)
	defer stopWithin(stopTimeout, n.Stop)

	options.Sysfs = config.Node.Sysfs
	result, err := stress.Run(ctx, n, options)
	if errors.Is(err, load.ErrNoSuchGPU) {
		return usageError{fmt.Errorf("--gpus: %w", err)}
	} else if err != nil {
		return err
	}
	if err := printDocument(format, result); err != nil {
		return err
	}
	if len(result.Errors) > 0 {
		return errors.New(strings.Join(result.Errors, "; "))
	}
	return nil
}
