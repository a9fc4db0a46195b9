package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"gpu_node_exporter/internal/tool/logs"
)

func logsCommand(app *kingpin.Application, _ *commonFlags) (*kingpin.CmdClause, func() error) {
	cmd := app.Command("logs", "Say what failed first, from saved logs, a job's output or its Flight Recorder dumps. Exits 1 if a file could not be read.")
	files := cmd.Arg("FILE", "dmesg, journalctl, syslog, nvidia-bug-report.log, Fabric Manager's log, a job's output, a Flight Recorder dump or a directory of dumps, gzipped or not; - is standard input.").Required().Strings()
	format := formatFlag(cmd)
	since := cmd.Flag("since", `Omit lines from before this time, by the log's clock: "2026-03-04 02:11", "Mar 4 02:11:00", or 2h for two hours ago.`).PlaceHolder("TIME").String()
	until := cmd.Flag("until", "Omit lines from after this time.").PlaceHolder("TIME").String()
	return cmd, func() error {
		window, err := logs.ParseWindow(*since, *until, time.Now())
		if err != nil {
			return usageError{err}
		}
		summary := readLogs(&logs.Digest{Window: window}, *files)
		if !summary.ReadNothing() {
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

// readLogs also prints the errors.
func readLogs(digest *logs.Digest, names []string) *logs.Summary {
	if slices.ContainsFunc(names, isStandardStream) {
		if err := digest.Scan(standardInput, os.Stdin); err != nil {
			digest.NoteError(fmt.Errorf("%s: %w", standardInput, err))
		}
	}
	digest.ReadFiles(slices.DeleteFunc(slices.Clone(names), isStandardStream))
	summary := digest.Summary()
	for _, message := range summary.Errors {
		printError(errors.New(message))
	}
	return summary
}

const standardInput = "standard input"

// isStandardStream knows that kingpin may pass "-" on as "".
func isStandardStream(name string) bool { return name == "-" || name == "" }

// readInput hands a file to read, with the name that its errors start with.
func readInput(name string, read func(name string, r io.Reader) error) error {
	if isStandardStream(name) {
		return read(standardInput, os.Stdin)
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return read(name, file)
}
