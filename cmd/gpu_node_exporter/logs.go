package main

import (
	"fmt"
	"os"

	"github.com/alecthomas/kingpin/v2"

	"gpu_node_exporter/internal/tool/logs"
)

func logsCommand(app *kingpin.Application, _ *commonFlags) (*kingpin.CmdClause, func() error) {
	cmd := app.Command("logs", "Tell what broke, from saved kernel logs. Exit 1 if a file could not be read.")
	files := cmd.Arg("FILE", "dmesg, journalctl, syslog, raw kmsg or nvidia-bug-report.log, gzipped or not; - is standard input.").Required().Strings()
	format := formatFlag(cmd)
	return cmd, func() error {
		var digest logs.Digest
		for _, name := range *files {
			if err := scanLog(&digest, name); err != nil {
				digest.NoteError(err)
				printError(err)
			}
		}
		summary := digest.Summary()
		// With nothing found, a summary of what failed to be read would pass for "no faults".
		if len(summary.Errors) == 0 || len(summary.Faults) > 0 {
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

func scanLog(digest *logs.Digest, name string) error {
	file, name, err := openInput(name)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if err := digest.Scan(file); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// isStandardStream knows that kingpin may pass "-" on as "".
func isStandardStream(name string) bool { return name == "-" || name == "" }

func openInput(name string) (file *os.File, shownName string, err error) {
	if isStandardStream(name) {
		return os.Stdin, "standard input", nil
	}
	file, err = os.Open(name)
	return file, name, err
}
