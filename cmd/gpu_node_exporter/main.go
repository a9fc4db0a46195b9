// Command gpu_node_exporter says whether a GPU node is sound, which part is not, and what to do about it.
package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/alecthomas/kingpin/v2"
	"github.com/prometheus/common/version"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/source/gpu"
	"gpu_node_exporter/internal/source/gpu/nvml"
	"gpu_node_exporter/internal/tool/diag"
	"gpu_node_exporter/internal/tool/diag/worker"
	"gpu_node_exporter/internal/tool/stress"
	"gpu_node_exporter/internal/tool/stress/copier"
)

const program = "gpu_node_exporter"

// The exit codes of every command but check and diag, which have their own.
const (
	exitFailed = 1
	exitUsage  = 2
)

// command declares its flags on the application, and returns what runs it.
type command func(*kingpin.Application, *commonFlags) (*kingpin.CmdClause, func() error)

var commands = []command{serveCommand, checkCommand, hookCommand, historyCommand, clearCommand, forgetCommand, snapshotCommand, logsCommand, topoCommand, recordCommand, reportCommand, stressCommand, rulesCommand, diagCommand}

// exitCode is an error that needs no message.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

// usageError is an error in the arguments.
type usageError struct{ error }

func main() {
	var err error
	if len(os.Args) == 2 && os.Args[1] == gpu.Child.Command {
		err = nvml.Main()
	} else if len(os.Args) == 2 && os.Args[1] == stress.Child.Command {
		err = copier.Main()
	} else if len(os.Args) == 2 && os.Args[1] == diag.Child.Command {
		err = worker.Main()
	} else if len(os.Args) == 4 && os.Args[1] == gpu.KeeperCommand {
		err = nvml.Keep(os.Args[2], os.Args[3])
	} else {
		err = run(os.Args[1:])
	}
	os.Exit(exitStatus(err))
}

// newApplication declares every command and flag, and returns what runs each command.
func newApplication() (*kingpin.Application, map[string]func() error) {
	kingpin.EnableFileExpansion = false // a file's name may start with @
	app := kingpin.New(program, "Says whether a GPU node is sound, which part is not, and what to do about it. With no command, it serves.")
	app.Version(version.Print(program)).UsageWriter(os.Stdout).UsageTemplate(usageTemplate).HelpFlag.Short('h')
	common := addCommonFlags(app)
	runners := map[string]func() error{}
	for _, declare := range commands {
		clause, runner := declare(app, common)
		runners[clause.FullCommand()] = runner
	}
	return app, runners
}

func run(args []string) error {
	app, runners := newApplication()
	chosen, err := app.Parse(args)
	if err != nil {
		err = usageError{fmt.Errorf("%w; try --help", err)}
	} else {
		err = runners[chosen]()
	}
	givesVerdict := chosen == checkName || chosen == model.Diag || chosen == "" && (mentionsCheck(args) || slices.Contains(args, model.Diag))
	if err != nil && givesVerdict && !errors.As(err, new(exitCode)) {
		printError(err)
		return exitUnknown
	}
	return err
}

// exitStatus also prints an error that has a message.
func exitStatus(err error) int {
	var code exitCode
	if err == nil || errors.As(err, &code) {
		return int(code)
	}
	printError(err)
	if errors.As(err, new(usageError)) {
		return exitUsage
	}
	return exitFailed
}

// usageTemplate adds the flags of serve to the first page of help, since they need no command.
var usageTemplate = kingpin.DefaultUsageTemplate + `{{if not .Context.SelectedCommand}}{{range .App.Commands}}{{if .Default -}}
Flags of {{.Name}}:
{{.Flags|FlagsToTwoColumns|FormatTwoColumns}}{{end}}{{end}}{{end}}`
