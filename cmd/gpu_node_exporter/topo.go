package main

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor/node"
	"gpu_node_exporter/internal/tool/topo"
)

const logReplayTimeout = 5 * time.Second

func topoCommand(app *kingpin.Application, common *commonFlags) (*kingpin.CmdClause, func() error) {
	cmd := app.Command("topo", "Show the GPU and NIC topology. It marks the NIC nearest to each GPU, draws the PCIe tree, and needs no working driver.")
	from, format := fromFlag(cmd), formatFlag(cmd)
	return cmd, func() error {
		s, err := readTopology(common, from)
		if err != nil {
			return err
		}
		if s.PCI.Failure != nil && len(s.PCI.Endpoints) == 0 {
			return errors.New(s.PCI.Failure.Text)
		}
		return printDocument(*format, topo.MapOf(s))
	}
}

func readTopology(common *commonFlags, from *snapshotFlag) (*model.Snapshot, error) {
	if from.given {
		saved, err := from.read(common)
		if err != nil {
			return nil, err
		}
		return saved.Readings, nil
	}
	config, err := common.monitorConfig(model.Sources{model.SourceEvents}, model.Wants{})
	if err != nil {
		return nil, err
	}
	logger, _ := common.log.loggers(os.Stderr, "error") // the tree tells what could not be read, and it does without the kernel log
	n := node.Start(context.Background(), config.Node, logger, nil)
	defer stopWithin(stopTimeout, n.Stop)
	// A reading waits only a short time for the old lines of the kernel log, and a long log takes longer.
	for end := time.Now().Add(logReplayTimeout); ; {
		if s := n.Read(context.Background(), config.Node.Sources); !s.Events.Replaying() || time.Now().After(end) {
			return s, nil
		}
	}
}
