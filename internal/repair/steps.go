package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"gpu_node_exporter/internal/health/checks"
	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor/state"
)

const (
	// stepTimeout is for the steps that have no flag. A pod has 30 s to end.
	stepTimeout = 2 * time.Minute
	// rebootTimeout is from the request until the node goes down.
	rebootTimeout = 30 * time.Minute
	pollInterval  = 250 * time.Millisecond
	// settleInterval is the pause between two readings, each of which starts NVML.
	settleInterval = 3 * time.Second
)

func (r *repairer) take(ctx context.Context, a *model.Attempt, s *model.RepairStep) error {
	if s.Tries > maxTries && (s.Name == model.StepReset || s.Name == model.StepDiag) {
		return fmt.Errorf("it was started %d times, and never ended", maxTries)
	}
	timeout := map[model.StepName]time.Duration{model.StepReset: r.ResetTimeout, model.StepWaitForFabric: r.SettleTimeout, model.StepDiag: r.DiagTimeout}[s.Name]
	if s.Name == model.StepReset || s.Name == model.StepPersistenceOff { // which are not safe to cut short
		ctx = context.WithoutCancel(ctx)
	}
	limited, cancel := context.WithTimeout(ctx, cmp.Or(timeout, stepTimeout))
	defer cancel()
	switch s.Name {
	case model.StepPauseClients:
		return asRefusal(r.pauseClients(limited, a))
	case model.StepReleaseNVML:
		return asRefusal(r.releaseNVML(limited, a))
	case model.StepPersistenceOff:
		a.Changes.PersistenceOff = model.Union(a.Changes.PersistenceOff, uuidsOf(s.GPUs))
		if err := r.save(*a); err != nil {
			return refusal{err}
		}
		return r.smi(limited, uuidsOf(s.GPUs), "-pm", "0")
	case model.StepReset:
		return r.reset(limited, *a, s.GPUs)
	case model.StepRestore:
		return r.restore(ctx, a)
	case model.StepReboot:
		return r.reboot(limited, *a, s)
	case model.StepWaitForFabric:
		return cmp.Or(r.awaitFabric(limited), ctx.Err())
	case model.StepCheck:
		return r.check()
	case model.StepDiag:
		return r.diag(limited, *a)
	default:
		return refusal{fmt.Errorf("%.40q is not a step that this release knows", s.Name)}
	}
}

func asRefusal(err error) error {
	if err == nil {
		return nil
	}
	return refusal{err}
}

// await returns the last error if ctx ends first.
func await(ctx context.Context, check func() error) error {
	for {
		if err := check(); err == nil || pause(ctx, pollInterval) != nil {
			return err
		}
	}
}

func (r *repairer) pauseClients(ctx context.Context, a *model.Attempt) error {
	if r.Clients == nil {
		return errors.New("this run lacks the --pause that the repair was planned with")
	}
	running, err := r.Clients.Running(ctx)
	if err != nil || len(running) == 0 {
		return err
	}
	a.Changes.PausedClients = model.Union(a.Changes.PausedClients, running)
	if err := r.save(*a); err != nil {
		return err
	}
	return r.Clients.Pause(ctx, running)
}

func (r *repairer) releaseNVML(ctx context.Context, a *model.Attempt) error {
	a.Changes.ReleasedNVML = true
	if err := r.save(*a); err != nil {
		return err
	}
	if err := os.WriteFile(r.ReleaseFile, nil, 0o644); err != nil {
		return err
	}
	return await(ctx, func() error {
		for _, g := range gpusOf(*a, model.StepReset) {
			if client := r.clientOf(g.Address); client != "" {
				return errors.New(g.Address + ": " + client)
			}
		}
		return checkReleased(r.NVMLLibrary)
	})
}

// reset tells the exporter that the faults which were logged before it are over, since a reset leaves no line in the log.
func (r *repairer) reset(ctx context.Context, a model.Attempt, gpus []model.RepairGPU) error {
	e, err := r.Read()
	if err != nil {
		return refusal{err}
	}
	request := model.Request{Command: model.Reset, At: time.Now(), BootID: e.Host.BootID, Seen: inventory.SeenBy(e.Snapshot, e.Inventory, e.Health.History)}
	for _, g := range gpus {
		request.Targets = append(request.Targets, model.Target{Part: model.Part{Address: g.Address}})
	}
	for _, f := range a.Faults {
		if f.UUID == "" {
			request.Targets = append(request.Targets, model.Target{Part: model.Part{Address: f.Device.Address()}})
		}
	}
	if err := r.smi(ctx, uuidsOf(gpus), "--gpu-reset"); err != nil {
		return err
	}
	return asRefusal(state.WriteRequest(r.StateDir, request))
}

func changed(c model.Changes) bool {
	return c.ReleasedNVML || len(c.PersistenceOff)+len(c.PausedClients) > 0
}

// restore goes on after an error and after Ctrl-C. What it could not undo stays in the attempt.
func (r *repairer) restore(ctx context.Context, a *model.Attempt) (failures error) {
	// undone gives each change a deadline of its own, since a GPU that hangs uses one up.
	undone := func(undo func(context.Context) error) bool {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), min(stepTimeout, r.ResetTimeout))
		defer cancel()
		err := undo(ctx)
		failures = errors.Join(failures, err)
		return err == nil
	}
	c := &a.Changes
	if len(c.PersistenceOff) > 0 && (a.BootID != r.latest.Host.BootID || undone(func(ctx context.Context) error { return r.smi(ctx, c.PersistenceOff, "-pm", "1") })) {
		c.PersistenceOff = nil // a boot sets it anew
	}
	if c.ReleasedNVML && undone(func(context.Context) error {
		if err := os.Remove(r.ReleaseFile); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}) {
		c.ReleasedNVML = false
	}
	if len(c.PausedClients) > 0 && undone(func(ctx context.Context) error {
		if r.Clients == nil {
			return fmt.Errorf("%.200q were paused, and this run lacks their --pause", c.PausedClients)
		}
		return r.Clients.Resume(ctx, c.PausedClients)
	}) {
		c.PausedClients = nil
	}
	return failures
}

// reboot looks at the node once more, since a failed reset may have changed it. To ask twice for a reboot does no harm.
func (r *repairer) reboot(ctx context.Context, a model.Attempt, s *model.RepairStep) error {
	if time.Since(s.Start) > rebootTimeout {
		return fmt.Errorf("the node did not go down within %s", rebootTimeout)
	}
	if err := r.read(); err != nil {
		return refusal{err}
	}
	_, forPerson := sortFindings(r.latest)
	if obstacles := append(needPerson(forPerson), r.obstaclesTo(ctx, model.StepReboot, a)...); len(obstacles) > 0 {
		return refusal{errors.New(obstacles[0].reason)}
	}
	return cmp.Or(r.Reboot(ctx), errRebooting)
}

// awaitFabric leaves what has not come up in time to the check.
func (r *repairer) awaitFabric(ctx context.Context) error {
	comesUpLate := func(f model.Finding) bool {
		return f.Severity == model.Critical && checks.All.Lookup(f.Check).Category.ComesUpLate() || f.Check == "nvlink_down"
	}
	for {
		if err := r.read(); err != nil {
			return refusal{err}
		}
		h := r.latest.Health
		unknown := slices.ContainsFunc(h.Unknown, func(u model.Unknown) bool { return !u.Minor })
		if !unknown && !h.Settling && !slices.ContainsFunc(h.Findings, comesUpLate) || pause(ctx, settleInterval) != nil {
			return nil //nolint:nilerr // the time is up
		}
	}
}

// check takes the reading that ended the wait.
func (r *repairer) check() error {
	curable, forPerson := sortFindings(r.latest)
	switch at := slices.IndexFunc(r.latest.Health.Unknown, func(u model.Unknown) bool { return !u.Minor }); {
	case len(forPerson) > 0:
		return refusal{errors.New(needPerson(forPerson)[0].reason)}
	case len(curable) > 0:
		return fmt.Errorf("the node still has %s: %s", curable[0].Subject(), curable[0].Evidence)
	case at >= 0:
		u := r.latest.Health.Unknown[at]
		return refusal{fmt.Errorf("the check %s could not run (%s)", u.Check, u.Reason)}
	default:
		return nil
	}
}

// diag leaves out the other GPUs if they are in use or in MIG mode.
func (r *repairer) diag(ctx context.Context, a model.Attempt) error {
	if r.Scheduler != nil {
		if err := r.Scheduler.CheckIdle(ctx, false); err != nil {
			return refusal{err}
		}
	}
	var only []string
	if slices.ContainsFunc(r.gpuAddresses(), func(address string) bool { return r.holderOf(address)+r.migReason(address) != "" }) {
		for _, g := range gpusOf(a, model.StepReset) {
			only = append(only, g.Address)
		}
	}
	return r.Diag(ctx, only)
}

func (r *repairer) returnNode(ctx context.Context) error {
	work, err := state.LoadWork(r.StateDir)
	switch {
	case err != nil:
		return err
	case work.Maintenance.Covers(time.Now()):
		return errors.New("the node is " + work.Maintenance.String())
	case r.Scheduler == nil:
		return errors.New("this run has no scheduler")
	default:
		return r.Scheduler.Return(ctx)
	}
}
