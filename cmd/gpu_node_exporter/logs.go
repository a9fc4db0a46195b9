package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"gpu_node_exporter/internal/tool/logs"
)

func logsCommand(app *kingpin.Application, _ *commonFlags) (*kingpin.CmdClause, func() error) {
	cmd := app.Command("logs", "Find faults in saved logs, and the host that failed first. Exits 1 if a file could not be read.")
	files := cmd.Arg("FILE", "dmesg, journalctl, syslog, nvidia-bug-report.log, Fabric Manager's log or a job's output, gzipped or not; - is standard input.").Required().Strings()
	format := formatFlag(cmd)
	since := cmd.Flag("since", `Omit lines from before this time, by the log's clock: "2026-03-04 02:11", "Mar 4 02:11:00", or 2h for two hours ago.`).PlaceHolder("TIME").String()
	until := cmd.Flag("until", "Omit lines from after this time.").PlaceHolder("TIME").String()
	return cmd, func() error {
		window, err := logs.ParseWindow(*since, *until, time.Now())
		if err != nil {
			return usageError{err}
		}
		digest := logs.Digest{Window: window}
		scan := func(name string, r io.Reader) error {
			if err := digest.Scan(name, r); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			return nil
		}
		for _, name := range *files {
			if err := readInput(name, scan); err != nil {
				digest.NoteError(err)
				printError(err)
			}
		}
		summary := digest.Summary()
		// With nothing found, a summary of what failed to be read would pass for "no faults".
		if len(summary.Errors) == 0 || !summary.FoundNothing() {
			if err := printDocument(*format, summary); err != nil {
				return err
			}
		}
		if len(summary.Errors) > 0 {
			return exitCode(exitFailed)
		}
		return nil
	}
}

// isStandardStream knows that kingpin may pass "-" on as "".
func isStandardStream(name string) bool { return name == "-" || name == "" }

// readInput hands a file to read, with the name that its errors start with.
func readInput(name string, read func(name string, r io.Reader) error) error {
	if isStandardStream(name) {
		return read("standard input", os.Stdin)
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return read(name, file)
}
