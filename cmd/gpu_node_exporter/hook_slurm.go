package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/scheduler/slurm"
	"gpu_node_exporter/internal/verdict"
)

const (
	// epilogAskTimeout waits for a process that is exiting.
	epilogAskTimeout = 15 * time.Second
	// prologAskTimeout keeps a prolog within a second while the exporter runs.
	prologAskTimeout = 500 * time.Millisecond
	prologInterval   = 2 * time.Second
)

func (f *hookFlags) slurmNode() (*slurm.Node, error) {
	programs, err := slurm.FindPrograms(f.scontrol)
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname()
	short, _, _ := strings.Cut(host, ".")
	return &slurm.Node{
		Name: cmp.Or(os.Getenv("SLURMD_NODENAME"), short), Controller: programs, Policy: f.policy.policy(), Brake: f.brake,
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
