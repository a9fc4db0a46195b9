package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/verdict"
	"gpu_node_exporter/internal/monitor"
	"gpu_node_exporter/internal/source/gpu"
)

const checkName = "check"

// exitUnknown is also for a wrong call, so that no mistake passes for a verdict.
const exitUnknown = exitCode(3)

var checkExitCodes = map[health.Status]error{
	health.StatusOK: nil, health.StatusWarning: exitCode(1), health.StatusCritical: exitCode(2), health.StatusUnknown: exitUnknown,
}

func mentionsCheck(args []string) bool { return slices.Contains(args, checkName) }

func checkCommand(app *kingpin.Application, common *commonFlags) (*kingpin.CmdClause, func() error) {
	cmd := app.Command(checkName, "Judge the node once. Exit 0 if it is ok, 1 on a warning, 2 if critical, 3 if unknown.")
	timeout := cmd.Flag("timeout", "End within this time. A GPU that has not answered by then is unresponsive.").Default(health.DefaultPatience.String()).Duration()
	format := formatFlag(cmd)
	return cmd, func() error {
		if *timeout < time.Second {
			return errors.New("--timeout must be 1s or more")
		}
		end := time.Now().Add(*timeout - 100*time.Millisecond)
		config, err := common.monitorConfig(monitor.Health, gpu.Wants{})
		if err != nil {
			return err
		}
		config.Node.OneShot = true
		logger, _ := common.log.loggers("warn")
		m := monitor.Start(context.Background(), config, logger)
		defer func() { stopWithin(min(time.Until(end), stopLimit), m.Stop) }()

		// The last of the time is for stopping the child in order.
		report := m.Settle(context.Background(), time.Until(end)-min(*timeout/5, gpu.StopGrace))
		v := verdict.Of(report)
		if err := printDocument(*format, v); err != nil {
			return err
		}
		return checkExitCodes[v.Status]
	}
}
