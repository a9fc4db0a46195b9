package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/signal"
	"regexp"
	"syscall"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"gpu_node_exporter/internal/client/nodes"
	"gpu_node_exporter/internal/sys/text"
	"gpu_node_exporter/internal/tool/bisect"
)

// launchable keeps a name from Prometheus from being an option of the launcher, or code for a shell that the user has put in the command.
var launchable = regexp.MustCompile(`^\w[\w.:-]*$`)

func fleetBisectCommand(app *kingpin.Application, _ *commonFlags) (*kingpin.CmdClause, func() error) {
	cmd := fleetGroup(app).Command("bisect", "Find the nodes that are slow, hang or give wrong sums in an all-reduce. It runs your launcher on pairs of nodes, and then on groups. "+
		"Exits 2 if a node is at fault, 1 if the fabric may be, and otherwise 3 if anything is unknown.")
	f := addNodeListFlags(cmd)
	var timeout time.Duration
	var options bisect.Options
	durationFlag(cmd.Flag("timeout", "How long each run may take.").Default("5m"), &timeout)
	countFlag(cmd.Flag("group-size", "The most nodes to run together once the pairs have passed. By default it is all of them, and 2 runs only pairs.").PlaceHolder("N"), &options.GroupSize)
	format := formatFlag(cmd)
	command := cmd.Arg("command", "After --, the launcher of diag --tests=all_reduce or of all_reduce_perf. {nodes} becomes the names between commas, and {count} their number.").Required().Strings()
	return cmd, func() (err error) {
		if timeout <= 0 {
			return errors.New("--timeout must be more than zero")
		}
		if options.Launch, err = bisect.Command(*command, timeout); err != nil {
			return err
		}
		names, err := namesToLaunch(f)
		if err != nil {
			return err
		}
		ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		show := progressLine()
		options.Progress = func(round, runs int) { show(fmt.Sprintf("Round %d: %s", round, text.Count(runs, "run"))) }
		result := bisect.Search(ctx, names, options)
		show("")
		return cmp.Or(printDocument(*format, result), checkExitCodes[result.Status])
	}
}

func namesToLaunch(f *nodesFlags) (names []string, err error) {
	targets, err := f.find(context.Background())
	if err != nil {
		return nil, err
	} else if len(targets) < 2 {
		return nil, errors.New("name two nodes or more with --nodes, --nodes-file or --prometheus")
	}
	short := nodes.ShortNames(targets)
	for _, n := range targets {
		if !launchable.MatchString(short[n.Target]) {
			return nil, fmt.Errorf("%.80q is not a name to give to a launcher", short[n.Target])
		}
		names = append(names, short[n.Target])
	}
	return names, nil
}
