package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kingpin/v2"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/monitor/state"
	"gpu_node_exporter/internal/scheduler/slurm"
	"gpu_node_exporter/internal/verdict"
)

const (
	// epilogAskTimeout waits for a process that is exiting.
	epilogAskTimeout = 15 * time.Second
	// prologAskTimeout keeps a prolog within a second while the exporter runs.
	prologAskTimeout = 500 * time.Millisecond
	prologInterval   = 2 * time.Second

	defaultBrakeNodes, defaultBrakePercent = "5", "20"
)

func addScontrolFlag(cmd *kingpin.CmdClause, path *string) {
	cmd.Flag("scontrol", "Path of scontrol, with sinfo beside it, if they are not beside slurmd or on PATH.").PlaceHolder("FILE").StringVar(path)
}

func slurmNodeName() string {
	host, _ := os.Hostname()
	short, _, _ := strings.Cut(host, ".")
	return cmp.Or(os.Getenv("SLURMD_NODENAME"), short)
}

func (f *hookFlags) slurmNode() (*slurm.Node, error) {
	programs, err := slurm.FindPrograms(f.scontrol)
	if err != nil {
		return nil, err
	}
	return &slurm.Node{
		Name: slurmNodeName(), Controller: programs, Policy: f.policy.policy(), Brake: f.brake,
		ResumeAfter: f.resumeAfter, StateDir: cmp.Or(f.common.config.StateDir, defaultStateDir), DryRun: f.dryRun, Tell: f.tell,
	}, nil
}

func (f *hookFlags) withSlurm(ctx context.Context, timeout time.Duration, act func(*slurm.Node, context.Context, verdict.Verdict) error) error {
	node, err := f.slurmNode()
	if err != nil {
		return err
	}
	v, err := f.verdict(ctx, timeout)
	if err != nil {
		return err
	}
	return act(node, ctx, v)
}

func (f *hookFlags) healthCheck(node *slurm.Node, ctx context.Context, v verdict.Verdict) error {
	if err := node.HealthCheck(ctx, v); err != nil || !f.repair {
		return err
	}
	if f.dryRun && v.CallsForRepair() {
		f.tell("Would repair " + node.Name + " once it is drained and idle.")
		return nil
	}
	if should, err := node.ShouldRepair(ctx, v); !should {
		return err
	}
	return f.startRepair(node.StateDir)
}

// startRepair gives it a session of its own, since slurmd kills what a health check leaves in its process group.
func (f *hookFlags) startRepair(dir string) error {
	lock, err := state.LockRepairs(dir)
	if errors.Is(err, state.ErrRepairRunning) {
		return nil
	} else if err != nil {
		return err
	}
	log, logErr := state.CreateRepairLog(dir)
	programs, slurmErr := slurm.FindPrograms(f.scontrol)
	self, selfErr := os.Executable()
	if err := cmp.Or(lock.Close(), logErr, slurmErr, selfErr); err != nil {
		return err
	}
	scontrol, environment := programs.Inherited()
	cmd := exec.Command(self, append([]string{
		repairName, "--unattended", "--scontrol=" + scontrol, fmt.Sprint("--brake.nodes=", f.brake.Nodes), fmt.Sprint("--brake.percent=", f.brake.Percent),
	}, f.repairFlags...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = append(os.Environ(), environment...), log, log, &syscall.SysProcAttr{Setsid: true}
	return cmd.Start()
}

func (f *hookFlags) prolog(ctx context.Context) error {
	decision, err := f.awaitDecision(ctx)
	if err != nil || decision.State != verdict.Unhealthy {
		return err
	}
	node, err := f.slurmNode()
	refused := true
	if err == nil {
		refused, err = node.Refuse(ctx, decision)
	}
	// No error is returned, since the script would then try again with the default brake.
	if warn(err); !refused {
		return nil
	}
	if f.dryRun {
		f.tell("Would fail the prolog, and so keep the job off this node: " + decision.Reason())
		return nil
	}
	fmt.Println(decision.Reason())
	return exitUnhealthy
}

// awaitDecision holds a job back while the node boots or the exporter starts. A node that saves power gets its job before it is ready.
func (f *hookFlags) awaitDecision(ctx context.Context) (verdict.Decision, error) {
	policy := f.policy.policy()
	for start := time.Now(); ; time.Sleep(prologInterval) {
		v, err := f.verdict(ctx, prologAskTimeout)
		if err != nil {
			return verdict.Decision{}, err
		}
		decision, waited := v.Decide(policy), time.Since(start)
		switch early := v.Booting(policy) && waited < policy.BootWait || v.Starting() && waited < health.DefaultUnresponsiveAfter; {
		case decision.State != verdict.Unknown:
			return decision, nil
		case !early:
			return v.Decide(verdict.Policy{UnhealthyOn: policy.UnhealthyOn}), nil
		case f.dryRun:
			f.tell("Would hold the job back until the node has a verdict: " + decision.Reason())
			return decision, nil
		}
	}
}
