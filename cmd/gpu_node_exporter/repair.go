package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"gpu_node_exporter/internal/diag"
	"gpu_node_exporter/internal/diag/load"
	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor"
	"gpu_node_exporter/internal/repair"
	"gpu_node_exporter/internal/sys/text"
)

const repairName = "repair"

type repairFlags struct {
	repair.Options
	common       *commonFlags
	scheduler    *schedulerFlags
	diag         diagFlags
	allow, pause []string
	smi          string
}

func repairCommand(app *kingpin.Application, common *commonFlags) (*kingpin.CmdClause, func() error) {
	cmd := app.Command(repairName, "Reset the GPUs that need it, or reboot, and then test the node with diag. It refuses a node that is in use. "+
		"Exits 0 if the node is fit, 2 if it refuses or gives up, and 3 if the result is not known yet.")
	f := &repairFlags{common: common}
	cmd.Flag("dry-run", "Print the plan, and change nothing.").BoolVar(&f.DryRun)
	cmd.Flag("allow", "What it may do, comma-separated: reset, reboot.").Default("reset").StringsVar(&f.allow)
	durationFlag(cmd.Flag("wait", "How long to wait for the node's jobs to end, and for its turn.").Default("0s"), &f.Wait)
	cmd.Flag("unattended", "No person is watching: do nothing during maintenance or after a failed repair, and raise an alert for a refusal.").BoolVar(&f.Unattended)
	cmd.Flag("pause", "systemd units that hold the GPUs open, such as nvidia-dcgm, to stop for a reset and start again.").PlaceHolder("UNIT,...").StringsVar(&f.pause)
	cmd.Flag("nvidia-smi", "The command that runs nvidia-smi. It is split at spaces.").Default("nvidia-smi").StringVar(&f.smi)
	durationFlag(cmd.Flag("reset-timeout", "How long a reset may take.").Default("5m"), &f.ResetTimeout)
	durationFlag(cmd.Flag("settle-timeout", "How long the driver, the fabric and the ports may take to come back.").Default(model.BootWait.String()), &f.SettleTimeout)
	f.scheduler = addSchedulerFlags(cmd)
	choiceFlag(cmd.Flag("diag.level", "The level of the diag that proves the node.").Default("2"), &f.diag.level, "2", "3")
	cmd.Flag("diag.tests", "Prove it with only these tests, comma-separated, as on a node without cuBLAS.").PlaceHolder("LIST").StringsVar(&f.diag.Tests)
	durationFlag(cmd.Flag("diag.timeout", "How long that diag may take.").Default("30m"), &f.DiagTimeout)
	cmd.Flag("cuda.library", "Path of libcuda. By default it is searched for.").PlaceHolder("FILE").StringVar(&f.diag.Library)
	f.diag.addToolFlags(cmd)
	addOwnersFlags(cmd, common)
	format := formatFlag(cmd)
	return cmd, func() error {
		ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		signal.Ignore(syscall.SIGPIPE) // a terminal or a pipe that goes must not leave the node half changed
		if err := f.complete(ctx); err != nil {
			return err
		}
		result, err := repair.Run(ctx, f.Options)
		if result == nil {
			return err
		}
		return cmp.Or(printDocument(*format, result), err, checkExitCodes[result.Status])
	}
}

// complete checks every flag before anything is changed.
func (f *repairFlags) complete(ctx context.Context) (err error) {
	allowed := splitAtCommas(f.allow)
	if at := slices.IndexFunc(allowed, func(word string) bool { return word != "reset" && word != "reboot" }); at >= 0 {
		return fmt.Errorf("--allow: %q is neither reset nor reboot", allowed[at])
	}
	f.AllowReset, f.AllowReboot, f.SMI = slices.Contains(allowed, "reset"), slices.Contains(allowed, "reboot"), strings.Fields(f.smi)
	node := f.common.config.Node
	f.StateDir, f.ReleaseFile, f.Procfs, f.NVMLLibrary = f.common.config.StateDir, node.ReleaseFile, node.Procfs, node.Library
	switch {
	case len(f.SMI) == 0 || f.ReleaseFile == "":
		return errors.New("--nvidia-smi and --nvml.release-file must not be empty")
	case min(f.ResetTimeout, f.SettleTimeout, f.DiagTimeout) < time.Second:
		return errors.New("each timeout must be 1s or more")
	case !f.DryRun:
		if _, err := existingStateDir(f.common); err != nil {
			return err
		}
	}
	f.diag.GPUs, f.diag.Timeout, f.diag.forRepair = []string{load.All}, time.Minute, true
	if err := f.diag.parse(); err != nil {
		return fmt.Errorf("the flags of diag: %w", err)
	}
	f.Read, f.Diag, f.Tell = f.read, f.prove, func(line string) { fmt.Fprintln(os.Stderr, time.Now().UTC().Format(time.TimeOnly), line) }
	return f.scheduler.connect(ctx, &f.Options, slices.DeleteFunc(splitAtCommas(f.pause), func(unit string) bool { return unit == "" }))
}

func (f *repairFlags) read() (latest *monitor.Evaluation, err error) {
	err = evaluateOnce(f.common, health.DefaultUnresponsiveAfter, func(e *monitor.Evaluation) error { latest = e; return nil })
	return latest, err
}

// prove leaves the ports alone if only some GPUs are tested, since the others' jobs may be using them.
func (f *repairFlags) prove(ctx context.Context, gpus []string) error {
	flags := f.diag
	if len(gpus) > 0 {
		flags.GPUs = gpus
		flags.Tests = slices.DeleteFunc(slices.Clone(flags.Tests), func(test string) bool { return test == model.TestRDMA || test == model.TestAllReduce })
	}
	if len(flags.Tests) == 0 {
		return errors.New("--diag.tests names no test of a GPU alone, and other GPUs are in use")
	}
	return runDiag(ctx, f.common, &flags, func(result *diag.Result) error {
		if result.ProvesFit() {
			return nil
		}
		return errors.New(text.Shorten(strings.Join(append([]string{result.Headline()}, result.Errors...), "; "), 500))
	})
}
