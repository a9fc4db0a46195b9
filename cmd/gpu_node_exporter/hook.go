package main

import (
	"context"
	"errors"
	"fmt"
	"log/syslog"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"gpu_node_exporter/internal/client"
	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor"
	"gpu_node_exporter/internal/monitor/state"
	"gpu_node_exporter/internal/scheduler/slurm"
	"gpu_node_exporter/internal/sys/text"
	"gpu_node_exporter/internal/verdict"
)

const (
	hookHealthCheck = "slurm-health-check"
	hookProlog      = "slurm-prolog"
	hookEpilog      = "slurm-epilog"
	hookDetector    = "node-problem-detector"

	// The exit codes are node-problem-detector's. An error in the exporter must never give exitUnhealthy.
	exitUnhealthy = exitCode(1)
	exitNoVerdict = exitCode(2)

	// askTimeout and check's own fit into node-problem-detector's 30 s.
	askTimeout = 5 * time.Second
)

type hookFlags struct {
	common *commonFlags
	urlFlags
	policy         *policyFlags
	brake          slurm.Brake
	resumeAfter    time.Duration
	scontrol       string
	dryRun, repair bool
	repairFlags    []string
	// told is set once the hook has said what it does not do.
	told bool
}

func hookCommand(app *kingpin.Application, common *commonFlags) (*kingpin.CmdClause, func() error) {
	cmd := app.Command("hook", "Report the node's health to Slurm or node-problem-detector. The scripts in share/gpu_node_exporter run this.")
	name := new(string)
	cmd.Arg("name", "slurm-health-check, slurm-prolog, slurm-epilog or node-problem-detector.").Required().
		SetValue(oneOf("hook", name, hookHealthCheck, hookProlog, hookEpilog, hookDetector))
	f := &hookFlags{common: common, policy: addPolicyFlags(cmd, "")}
	f.add(cmd, "http://localhost:10940", "URL of the running exporter. The hook reads the node itself if the exporter gives no verdict or cannot prove its identity, or if the URL is empty.")
	cmd.Flag("dry-run", "Print what the hook would do, also to the system log, and change nothing.").BoolVar(&f.dryRun)
	countFlag(cmd.Flag("brake.nodes", "Stop draining once the hooks have drained more nodes than this, and more than --brake.percent.").Default(defaultBrakeNodes), &f.brake.Nodes)
	countFlag(cmd.Flag("brake.percent", "The percentage of the cluster that the hooks may drain. 100 turns the brake off.").Default(defaultBrakePercent), &f.brake.Percent)
	durationFlag(cmd.Flag("resume-after", "How long a node must be healthy before the hook resumes it.").Default("10m"), &f.resumeAfter)
	addScontrolFlag(cmd, &f.scontrol)
	cmd.Flag("repair", "Have the health check start repair on a node that it has drained, once its jobs have ended.").BoolVar(&f.repair)
	cmd.Flag("repair.flag", "A flag to pass to that repair. Repeat it for several.").PlaceHolder("FLAG").StringsVar(&f.repairFlags)
	addOwnersFlags(cmd, common)
	return cmd, func() error {
		err := f.run(context.Background(), *name)
		if err != nil && !errors.As(err, new(exitCode)) {
			printError(err)
			return exitNoVerdict
		}
		return err
	}
}

func (f *hookFlags) run(ctx context.Context, name string) (err error) {
	switch {
	case f.brake.Percent > 100:
		return errors.New("--brake.percent takes a whole number from 0 to 100")
	case name == hookDetector:
		return f.detector(ctx)
	case name == hookHealthCheck:
		err = f.withSlurm(ctx, askTimeout, f.healthCheck)
	case name == hookEpilog:
		err = f.withSlurm(ctx, epilogAskTimeout, (*slurm.Node).Epilog)
	default:
		err = f.prolog(ctx)
	}
	if err == nil && f.dryRun && !f.told {
		fmt.Println("Would change nothing.")
	}
	return err
}

// tell writes a dry run's sentences to the system log too, since slurmd drops the output of a hook that succeeds.
func (f *hookFlags) tell(sentence string) {
	f.told = true
	fmt.Println(sentence)
	if !f.dryRun {
		return
	}
	if system, err := syslog.New(syslog.LOG_DAEMON, program); err == nil {
		warn(system.Notice(sentence), system.Close())
	}
}

// policyFlags say when a node is unhealthy.
type policyFlags struct {
	unhealthyOn string
	bootWait    time.Duration
}

func addPolicyFlags(cmd *kingpin.CmdClause, prefix string) *policyFlags {
	f := &policyFlags{}
	choiceFlag(cmd.Flag(prefix+"unhealthy-on", "Minimum severity that makes the node unhealthy: critical or warning.").Default("critical"), &f.unhealthyOn, "critical", "warning")
	durationFlag(cmd.Flag(prefix+"boot-wait", "For this long after a boot, a fault of a driver, a fabric or a port counts as unknown.").Default(model.BootWait.String()), &f.bootWait)
	return f
}

func (f *policyFlags) policy() verdict.Policy {
	return verdict.Policy{UnhealthyOn: model.Severity(f.unhealthyOn), BootWait: f.bootWait}
}

// verdict asks the running exporter first, so that the node gets no second NVML client.
func (f *hookFlags) verdict(ctx context.Context, timeout time.Duration) (v verdict.Verdict, err error) {
	if f.url != "" {
		if v, err = f.ask(ctx, timeout); err == nil {
			return v, nil
		}
		printError(fmt.Errorf("reading the node, since the exporter gives no verdict: %w", err))
	}
	err = evaluateOnce(f.common, health.DefaultUnresponsiveAfter, func(e *monitor.Evaluation) error {
		v = verdict.Of(&e.Evaluation)
		return nil
	})
	v.QuietSince = time.Time{} // with no exporter to save the history, an incident would end again at each run
	return v, err
}

func (f *hookFlags) ask(ctx context.Context, timeout time.Duration) (verdict.Verdict, error) {
	exporter, err := client.New(f.url, f.httpConfigFile)
	if err == nil {
		err = exporter.RequireProof(f.common.config.StateDir)
	}
	if err != nil {
		return verdict.Verdict{}, err
	}
	return exporter.Verdict(ctx, timeout)
}

// detector keeps a problem until the node is healthy, since any other answer would end the condition.
func (f *hookFlags) detector(ctx context.Context) error {
	dir, earlier := f.common.config.StateDir, ""
	if dir != "" && !f.dryRun {
		earlier = state.LoadDetectorProblem(dir)
	}
	v, err := f.verdict(ctx, askTimeout)
	decision := v.Decide(f.policy.policy())
	if earlier != "" && (err != nil || decision.State == verdict.Unknown) {
		warn(err)
		decision = verdict.Decision{State: verdict.Unhealthy, Summary: earlier}
	} else if err != nil {
		return err
	}
	summary, problem := text.Printable(decision.Summary), ""
	if decision.State == verdict.Unhealthy {
		problem = summary
	}
	if problem != "" && f.dryRun {
		f.tell("Would report " + problem)
		return exitNoVerdict
	}
	if dir != "" && problem != earlier {
		warn(state.SaveDetectorProblem(dir, problem))
	}
	fmt.Println(summary)
	return map[verdict.State]error{verdict.Unhealthy: exitUnhealthy, verdict.Unknown: exitNoVerdict}[decision.State]
}
