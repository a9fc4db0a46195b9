package main

import (
	"errors"
	"io"
	"os"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"gpu_node_exporter/internal/tool/report"
)

func reportCommand(app *kingpin.Application, _ *commonFlags) (*kingpin.CmdClause, func() error) {
	cmd := app.Command("report", "Summarize a run for each GPU, or compare several runs. Exit 1 if a file could not be read.")
	files := cmd.Arg("FILE", "A recording, or the output of nvidia-smi --query-gpu --format=csv, nvidia-smi dmon or dcgmi dmon, gzipped or not; - is standard input.").Required().Strings()
	format := choiceFlag(cmd.Flag("format", "text, json, or html for one page with plots.").Default("text"), new(string), "text", "json", "html")
	var given bool
	interval := durationFlag(cmd.Flag("interval", "The time between the rows of a file that has no times, such as dmon's. If it is not given, 1s is assumed.").
		PlaceHolder("TIME").IsSetByUser(&given), new(time.Duration))
	return cmd, func() error {
		if given && *interval <= 0 {
			return usageError{errors.New("--interval must be more than zero")}
		}
		runs, err := readRuns(*files, *interval)
		if err != nil {
			return err
		}
		if *format == "html" {
			return report.Of(runs...).WriteHTML(os.Stdout)
		}
		return printDocument(*format, report.Of(runs...))
	}
}

// readRuns reports every file that fails, and then gives no run: a comparison without its first would mislead.
func readRuns(names []string, interval time.Duration) (runs []*report.Run, failed error) {
	for _, name := range names {
		if err := readInput(name, func(name string, r io.Reader) error {
			run, err := report.Read(name, r, interval)
			runs = append(runs, run)
			return err
		}); err != nil {
			printError(err)
			failed = exitCode(exitFailed)
		}
	}
	return runs, failed
}
