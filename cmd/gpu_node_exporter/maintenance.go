package main

import (
	"cmp"
	"fmt"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor/state"
	"gpu_node_exporter/internal/sys/text"
)

const (
	maintenanceName = "maintenance"
	maxMaintenance  = 30 * 24 * time.Hour
	maxReasonBytes  = 200
)

func maintenanceGroup(app *kingpin.Application) *kingpin.CmdClause {
	return commandGroup(app, maintenanceName, "Mark planned work on this node.")
}

func maintenanceStartCommand(app *kingpin.Application, common *commonFlags) (*kingpin.CmdClause, func() error) {
	cmd := maintenanceGroup(app).Command("start", "Mark planned work. Until it ends, the node raises no alert, its incidents do not count, it does not repair itself, "+
		"and it does not return to service. It does not drain the node.")
	length := durationFlag(cmd.Flag("for", "How long the work may take, up to 30d. It then ends by itself.").Required().PlaceHolder("TIME"), new(time.Duration))
	reason := cmd.Flag("reason", "What is being done.").PlaceHolder("TEXT").String()
	return cmd, func() error {
		if *length < time.Second || *length > maxMaintenance || len(*reason) > maxReasonBytes {
			return fmt.Errorf("--for takes 1s to 30d, and --reason up to %d bytes", maxReasonBytes)
		}
		return changeMaintenance(common, func(m *model.Maintenance, now time.Time) string {
			if !m.Covers(now) {
				*m = model.Maintenance{Start: now}
			}
			m.Until, m.Reason = now.Add(*length), cmp.Or(text.Printable(*reason), m.Reason)
			return "The node is " + text.Printable(m.String())
		})
	}
}

func maintenanceEndCommand(app *kingpin.Application, common *commonFlags) (*kingpin.CmdClause, func() error) {
	return maintenanceGroup(app).Command("end", "End planned work early. What is still broken then raises its alert."), func() error {
		return changeMaintenance(common, func(m *model.Maintenance, now time.Time) string {
			if !m.Covers(now) {
				return "The node is not in maintenance."
			}
			m.Until = now
			return "The maintenance has ended."
		})
	}
}

// changeMaintenance also replaces a file that is damaged, which holds nothing but the last maintenance.
func changeMaintenance(common *commonFlags, change func(*model.Maintenance, time.Time) (outcome string)) error {
	dir, err := existingStateDir(common)
	if err != nil {
		return err
	}
	work, err := state.LoadWork(dir)
	warn(err)
	outcome := change(&work.Maintenance, time.Now().UTC())
	if err := state.SaveMaintenance(dir, work.Maintenance); err != nil {
		return err
	}
	_, err = fmt.Println(outcome)
	return err
}
