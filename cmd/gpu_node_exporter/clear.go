package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/checks"
	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor"
	"gpu_node_exporter/internal/monitor/state"
	"gpu_node_exporter/internal/sys/text"
)

const deviceHelp = `A PCI address, port, RDMA device, serial, UUID, "GPU 3", "slot 4", or node for the faults of no one part.`

func clearCommand(app *kingpin.Application, common *commonFlags) (*kingpin.CmdClause, func() error) {
	cmd := app.Command(model.Clear, "End a part's findings from the kernel log and from diag, such as after a reset. Its incidents still count towards a repeated fault.")
	repaired := cmd.Flag("repaired", "The part has been repaired, so that its incidents so far no longer count.").Bool()
	run := requestRunner(cmd, cmd.Arg("device", deviceHelp).Required().Strings(), "Cleared", common)
	return cmd, func() error { return run(model.Request{Command: model.Clear, KeepRepeats: !*repaired}) }
}

func forgetCommand(app *kingpin.Application, common *commonFlags) (*kingpin.CmdClause, func() error) {
	cmd := app.Command(model.Forget, "Mark a part as removed or unplugged on purpose. It is no longer reported as missing.")
	run := requestRunner(cmd, cmd.Arg("device", deviceHelp+" all is every part that is not working.").Required().Strings(), "Forgot", common)
	return cmd, func() error { return run(model.Request{Command: model.Forget}) }
}

// requestRunner leaves a request in the state directory, which check and history use at once and serve at its next reading.
func requestRunner(cmd *kingpin.CmdClause, words *[]string, done string, common *commonFlags) func(model.Request) error {
	timeout := timeoutFlag(cmd)
	return func(request model.Request) error {
		if _, err := existingStateDir(common); err != nil {
			return err
		}
		return evaluateOnce(common, *timeout, func(e *monitor.Evaluation) error {
			// A fault from now on is a new one, which the user has not repaired.
			request.At, request.BootID, request.Seen = time.Now(), e.Host.BootID, inventory.SeenBy(e.Snapshot, e.Inventory, e.Health.History)
			if err := resolve(&request, deviceNames(*words), e); err != nil {
				return usageError{err}
			}
			if failed, gaveUp := e.Health.Work.GaveUp(e.Health.History); gaveUp && request.Command == model.Clear && slices.ContainsFunc(request.Targets, model.Target.IsNode) {
				request.SettlesRepair = failed.ID
			}
			if err := state.WriteRequest(common.config.StateDir, request); err != nil {
				return err
			}
			printOutcome(done, request, e)
			return nil
		})
	}
}

// deviceNames joins what a shell has split: GPU 3, slot 4, and the words of a finding that were pasted whole.
func deviceNames(words []string) (names []string) {
	for i, word := range words {
		if i > 0 && (slices.Contains([]string{"former", "gpu", "nic", "slot", "serial"}, strings.ToLower(words[i-1])) || strings.HasSuffix(words[i-1], ",")) {
			names[len(names)-1] += " " + word
		} else {
			names = append(names, word)
		}
	}
	return names
}

func resolve(request *model.Request, names []string, e *monitor.Evaluation) error {
	for _, name := range names {
		if request.Command == model.Forget && strings.EqualFold(name, inventory.ForgetAll) {
			request.All = true
			continue
		}
		targets, err := inventory.Resolve(name, e.Targets(), e.Health.History)
		if err != nil {
			return err
		}
		request.Targets = append(request.Targets, targets...)
	}
	return nil
}

// printOutcome also says what the request does not end.
func printOutcome(done string, request model.Request, e *monitor.Evaluation) {
	for _, target := range request.Targets {
		fmt.Printf("%s %s.\n", done, text.Printable(target.String()))
	}
	if request.All {
		fmt.Printf("%s every part that is not working.\n", done)
	}
	options := e.Options
	options.Requests = append(slices.Clone(options.Requests), request)
	after, _ := health.Evaluate(checks.All, e.Snapshot, e.MemoryBefore, options)
	for _, f := range after.Findings {
		named := slices.ContainsFunc(request.Targets, func(t model.Target) bool { return t.Has(model.Incident{Device: f.Device, Part: f.Part}) })
		if f.Severity != model.Advice && (named || request.All) {
			fmt.Printf("This fault is still active: %s\n", text.Printable(f.Subject().String()+": "+f.Evidence))
		}
	}
}
