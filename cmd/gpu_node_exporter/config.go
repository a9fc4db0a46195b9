package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/alecthomas/kingpin/v2"
	"github.com/go-kit/log"
	"github.com/go-kit/log/level"

	"gpu_node_exporter/internal/config"
	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/monitor"
	"gpu_node_exporter/internal/sys/text"
)

// defaultConfigFile lets the service, the hooks and a check by hand agree with no flag.
const defaultConfigFile = "/etc/gpu_node_exporter/config.yml"

type configFlag struct {
	path  string
	given bool
}

func (f *configFlag) add(app *kingpin.Application) {
	app.Flag("config.file", "Configuration file with severities, accepted faults and expected hardware. The default file need not exist; an empty value reads none.").
		Default(defaultConfigFile).IsSetByUser(&f.given).StringVar(&f.path)
}

func (f *configFlag) load() (options health.Options, found bool, err error) {
	if f.path == "" {
		return options, false, nil
	}
	options, err = config.Load(f.path)
	if errors.Is(err, fs.ErrNotExist) && !f.given {
		return options, false, nil
	} else if err != nil {
		return options, false, usageError{fmt.Errorf("--config.file: %w", err)}
	}
	return options, true, nil
}

// reloadOn reads the configuration file again at each signal.
func reloadOn(ctx context.Context, signals <-chan os.Signal, common *commonFlags, m *monitor.Monitor, logger log.Logger) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-signals:
		}
		options, fromFile, err := common.siteOptions()
		if err != nil {
			m.NoteBadConfig()
			_ = level.Error(logger).Log("msg", "Keeping the last good configuration", "err", text.Printable(err.Error()))
			continue
		}
		m.Reconfigure(options, fromFile)
		_ = level.Info(logger).Log("msg", "Reloaded the configuration", "file", common.configFile.path, "exists", fromFile)
	}
}
