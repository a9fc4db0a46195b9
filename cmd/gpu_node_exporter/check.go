package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"gpu_node_exporter/internal/client"
	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor"
	"gpu_node_exporter/internal/source/gpu"
	"gpu_node_exporter/internal/verdict"
)

const checkName = "check"

// exitUnknown is also for a usage error, so that no mistake passes for a verdict.
const exitUnknown = exitCode(3)

var checkExitCodes = map[model.Status]error{
	model.StatusOK: nil, model.StatusWarning: exitCode(1), model.StatusCritical: exitCode(2), model.StatusUnknown: exitUnknown,
}

func checkCommand(app *kingpin.Application, common *commonFlags) (*kingpin.CmdClause, func() error) {
	cmd := app.Command(checkName, "Check the node's health once. Exits 0 if it is ok, 1 on a warning, 2 if critical, and 3 if unknown or on a usage error.")
	timeout, from, format := timeoutFlag(cmd), fromFlag(cmd), formatFlag(cmd)
	verbose := cmd.Flag("verbose", "Also list every check with its result, including those that passed.").Short('v').Bool()
	addOwnersFlags(cmd, common)
	var running urlFlags
	running.add(cmd, "", "Query a running exporter, such as http://localhost:10940, instead of reading the node.")
	printVerdict := func(v verdict.Verdict) error {
		var result document = v
		if *verbose {
			result = verdict.Verbose{Verdict: v}
		}
		if err := printDocument(*format, result); err != nil {
			return err
		}
		return checkExitCodes[v.Status]
	}
	return cmd, func() error {
		switch {
		case from.given && running.given:
			return errors.New("--from and --url cannot be used together")
		case from.given:
			saved, err := from.read(common)
			if err != nil {
				return err
			}
			return printVerdict(verdict.Of(saved.Evaluate()))
		case running.given:
			exporter, err := client.New(running.url, running.httpConfigFile)
			if err != nil {
				return err
			}
			v, err := exporter.Verdict(context.Background(), *timeout)
			if err != nil {
				return err
			}
			return printVerdict(v)
		default:
			return evaluateOnce(common, *timeout, func(e *monitor.Evaluation) error { return printVerdict(verdict.Of(&e.Evaluation)) })
		}
	}
}

// urlFlags say how to reach a running exporter.
type urlFlags struct {
	url, httpConfigFile string
	given               bool
}

func (f *urlFlags) add(cmd *kingpin.CmdClause, fallback, help string) {
	cmd.Flag("url", help).PlaceHolder(cmp.Or(fallback, "URL")).Default(fallback).IsSetByUser(&f.given).StringVar(&f.url)
	cmd.Flag("http.config.file", "TLS and authentication for --url, in the format of Prometheus's http_config.").PlaceHolder("FILE").StringVar(&f.httpConfigFile)
}

func timeoutFlag(cmd *kingpin.CmdClause) *time.Duration {
	return durationFlag(cmd.Flag("timeout", "Time limit. A GPU that has not answered by then counts as unresponsive.").
		Default(health.DefaultUnresponsiveAfter.String()), new(time.Duration))
}

// evaluateOnce calls use before it stops NVML, which may hang.
func evaluateOnce(common *commonFlags, timeout time.Duration, use func(*monitor.Evaluation) error) error {
	if timeout < time.Second {
		return usageError{errors.New("--timeout must be 1s or more")}
	}
	end := time.Now().Add(timeout - 100*time.Millisecond)
	config, err := common.checkingConfig(model.HealthSources.Union(model.Sources{model.SourceOwners}), model.Wants{Processes: true})
	if err != nil {
		return err
	}
	config.Node.OneShot = true
	logger, _ := common.log.loggers(os.Stderr, "warn")
	m := monitor.Start(context.Background(), config, logger)
	defer func() { stopWithin(min(time.Until(end), stopTimeout), m.Stop) }()
	// The rest of the time is needed to stop the child cleanly.
	return use(m.WaitUntilStable(context.Background(), time.Until(end)-min(timeout/5, gpu.StopGrace)))
}
