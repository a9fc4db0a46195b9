// Command gpu_node_exporter says whether a GPU node is healthy, which part is not, and what to do about it.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/alecthomas/kingpin/v2"
	"github.com/prometheus/common/version"

	"gpu_node_exporter/internal/diag/load"
	"gpu_node_exporter/internal/diag/worker"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/source/gpu"
	"gpu_node_exporter/internal/source/gpu/nvml"
	"gpu_node_exporter/internal/source/machine"
)

const program = "gpu_node_exporter"

// The exit codes of every command but those that give a verdict, which have their own.
const (
	exitFailed = 1
	exitUsage  = 2
)

// command declares its flags on the application, and returns what runs it.
type command func(*kingpin.Application, *commonFlags) (*kingpin.CmdClause, func() error)

var commands = []command{
	serveCommand, checkCommand, hookCommand, historyCommand, clearCommand, forgetCommand, snapshotCommand, logsCommand, jobCommand,
	fleetStatusCommand, fleetHistoryCommand, fleetDiffCommand, fleetBisectCommand, topoCommand, recordCommand, reportCommand, stressCommand, rulesCommand, diagCommand,
	repairCommand, maintenanceStartCommand, maintenanceEndCommand,
}

// commandGroup returns the first word of several commands, which the first of them declares.
func commandGroup(app *kingpin.Application, name, help string) *kingpin.CmdClause {
	if group := app.GetCommand(name); group != nil {
		return group
	}
	return app.Command(name, help)
}

// exitCode is an error that needs no message.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func main() {
	var err error
	if len(os.Args) == 2 && os.Args[1] == gpu.Child.Command {
		err = nvml.Main()
	} else if len(os.Args) == 2 && os.Args[1] == load.Program.Command {
		err = worker.Main()
	} else if len(os.Args) > 2 && os.Args[1] == machine.ChildCommand {
		err = machine.ChildMain(os.Args[2:])
	} else if len(os.Args) == 4 && os.Args[1] == gpu.KeeperCommand {
		err = nvml.Keep(os.Args[2], os.Args[3])
	} else {
		// Go would exit with 2 after a crash, which callers of check take for a critical fault. This makes it SIGABRT.
		debug.SetTraceback("crash")
		err = run(os.Args[1:])
	}
	os.Exit(exitStatus(err))
}

// newApplication declares every command and flag, and returns what runs each command.
func newApplication() (*kingpin.Application, map[string]func() error) {
	kingpin.EnableFileExpansion = false // a file's name may start with @
	app := kingpin.New(program, "Prometheus exporter and health check for GPU nodes. It reports whether a node is healthy, "+
		"which part is not, and what to do about it. With no command, it runs serve.")
	app.Version(version.Print(program))
	addHelp(app)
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
	chosen, err := parse(app, args)
	if err == nil {
		err = runners[chosen]()
	}
	// To the caller of a command that gives a verdict, our usual exit codes would be a warning and a critical fault.
	if err != nil && !errors.As(err, new(exitCode)) && (givesVerdict(chosen) || errors.As(err, new(commandError))) {
		printError(err)
		return exitUnknown
	}
	return err
}

func givesVerdict(command string) bool {
	group, _, _ := strings.Cut(command, " ")
	return slices.Contains([]string{checkName, jobName, fleetName, model.Diag, repairName, maintenanceName}, group)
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
