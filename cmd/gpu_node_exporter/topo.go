package main

import (
	"context"
	"errors"
	"os"

	"gpu_node_exporter/internal/model"

	"github.com/alecthomas/kingpin/v2"

	"gpu_node_exporter/internal/monitor/node"
	"gpu_node_exporter/internal/tool/topo"
)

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
		return printDocument(*format, topo.MapOf(s.Host, s.PCI))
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
	config, err := common.monitorConfig(nil, model.Wants{})
	if err != nil {
		return nil, err
	}
	logger, _ := common.log.loggers(os.Stderr, "warn")
	n := node.Start(context.Background(), config.Node, logger, nil)
	defer stopWithin(stopTimeout, n.Stop)
	return n.Read(context.Background(), config.Node.Sources), nil
}
