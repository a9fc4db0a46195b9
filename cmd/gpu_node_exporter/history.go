package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/checks"
	incidents "gpu_node_exporter/internal/health/history"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor/state"
	"gpu_node_exporter/internal/sys/usertime"
	"gpu_node_exporter/internal/tool/history"
)

func historyCommand(app *kingpin.Application, common *commonFlags) (*kingpin.CmdClause, func() error) {
	cmd := app.Command("history", "List the incidents that serve has recorded. For one device, print a report to send to its vendor. It reads no hardware.")
	device := cmd.Arg("device", deviceHelp).Strings()
	since := cmd.Flag("since", "Omit incidents that ended before this: a duration such as 7d, a date, or a time such as 2027-03-01T14:00:00Z.").PlaceHolder("TIME").String()
	from, format := fromFlag(cmd), formatFlag(cmd)
	return cmd, func() error {
		source, err := readHistory(common, from)
		if err != nil {
			return err
		}
		query := history.Query{Device: strings.Join(*device, " ")}
		if *since != "" {
			typed, err := usertime.Parse(*since, source.Now)
			if err != nil {
				return usageError{fmt.Errorf("--since: %w", err)}
			}
			query.Since = typed.Latest(source.Now)
		}
		listing, err := source.List(query)
		if err != nil {
			return usageError{err}
		}
		return printDocument(*format, listing)
	}
}

func readHistory(common *commonFlags, from *snapshotFlag) (*history.Source, error) {
	if from.given {
		saved, err := from.read(common)
		if err != nil {
			return nil, err
		}
		result, memory := health.Evaluate(checks.All, saved.Readings, *saved.Memory, *saved.Options)
		if failure := result.History.Failure; failure != nil {
			return nil, errors.New("when the snapshot was taken, " + failure.Text)
		}
		minutes := func([]model.Incident) map[uint64]model.LastMinute { return saved.LastMinutes }
		return &history.Source{Now: saved.Readings.Time, History: result.History, Work: result.Work, Inventory: memory.Inventory, LastMinutes: minutes}, nil
	}
	dir, err := existingStateDir(common)
	if err != nil {
		return nil, err
	}
	requests, requestsErr := state.ReadRequests(dir)
	stored, stateErr := state.Load(dir)
	saved, err := state.LoadHistory(dir)
	if err != nil {
		return nil, err
	}
	work, workErr := state.LoadWork(dir)
	warn(requestsErr, stateErr, workErr)
	if stored.Version == 0 && stateErr == nil && saved.LastID == 0 && len(requests) == 0 {
		warn(fmt.Errorf("serve has saved nothing in %s yet", dir))
	}
	minutes := func(of []model.Incident) map[uint64]model.LastMinute { return loadLastMinutes(dir, of) }
	return &history.Source{Now: time.Now(), History: incidents.Apply(saved, requests.List()), Work: work, Inventory: stored.Inventory, LastMinutes: minutes}, nil
}

// existingStateDir is for the commands that mean nothing without one.
func existingStateDir(common *commonFlags) (string, error) {
	dir := common.config.StateDir
	if _, err := os.ReadDir(dir); err != nil {
		return "", usageError{fmt.Errorf("--path.state must name the state directory of serve: %w", err)}
	}
	return dir, nil
}

func loadLastMinutes(dir string, incidents []model.Incident) map[uint64]model.LastMinute {
	if dir == "" {
		return nil
	}
	minutes, err := state.LoadLastMinutes(dir, incidents)
	warn(err)
	return minutes
}
