package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/alecthomas/kingpin/v2"

	"gpu_node_exporter/alerts"
	"gpu_node_exporter/internal/sys/jsonfile"
	"gpu_node_exporter/internal/sys/textfile"
)

const maxSettingsMebibytes = 1

func rulesCommand(app *kingpin.Application, _ *commonFlags) (*kingpin.CmdClause, func() error) {
	cmd := app.Command("rules", "Write the Prometheus rule files with your own thresholds. It reads no hardware.")
	path := cmd.Flag("settings", "A YAML file with the keys of alerts/settings.yml that differ from their defaults.").PlaceHolder("FILE").String()
	dir := cmd.Flag("output-dir", "Directory for the *.rules.yml files. It is created if missing.").PlaceHolder("DIR").Required().String()
	return cmd, func() error {
		files, err := renderRules(*path)
		if err != nil {
			return fmt.Errorf("--settings=%s: %w", *path, err)
		}
		if err := os.MkdirAll(*dir, 0o755); err != nil {
			return fmt.Errorf("--output-dir: %w", err)
		}
		for _, name := range slices.Sorted(maps.Keys(files)) {
			file := filepath.Join(*dir, name)
			if err := os.WriteFile(file, files[name], 0o644); err != nil {
				return fmt.Errorf("--output-dir: %w", err)
			}
			fmt.Println(file)
		}
		return nil
	}
}

func renderRules(path string) (map[string][]byte, error) {
	var content []byte
	if path != "" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer func() { _ = file.Close() }()
		if content, err = jsonfile.ReadAtMost(textfile.Decode(file), maxSettingsMebibytes); err != nil {
			return nil, fmt.Errorf("it %w", err)
		}
	}
	settings, err := alerts.ParseSettings(textfile.StripFormatting(content))
	if err != nil {
		return nil, err
	}
	return alerts.Render(settings)
}
