package main

import (
	"context"

	"github.com/alecthomas/kingpin/v2"

	"gpu_node_exporter/internal/monitor/node"
	"gpu_node_exporter/internal/source/gpu"
	"gpu_node_exporter/internal/tool/topo"
)

func topoCommand(app *kingpin.Application, common *commonFlags) (*kingpin.CmdClause, func() error) {
	cmd := app.Command("topo", "Show which NIC is nearest to which GPU, and the PCIe path to each. It needs no driver.")
	format := formatFlag(cmd)
	return cmd, func() error {
		config, err := common.monitorConfig(node.PCI, gpu.Wants{})
		if err != nil {
			return err
		}
		logger, _ := common.log.loggers("warn")
		n := node.Start(context.Background(), config.Node, logger, nil)
		defer stopWithin(stopLimit, n.Stop)
		snapshot := n.Read(context.Background(), node.PCI)
		if snapshot.PCI.Err != nil && len(snapshot.PCI.Endpoints) == 0 {
			return snapshot.PCI.Err
		}
		return printDocument(*format, topo.MapOf(snapshot.PCI, snapshot.Virtual()))
	}
}
