package repair

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/text"
)

// maxTries ends a reset or a diag that takes the node down each time.
const maxTries = 3

// refusal is a failure that says nothing against the GPU, so that a reboot is no answer to it.
type refusal struct{ error }

var errRebooting = errors.New("the node is about to reboot")

// carryOut saves each step before it takes it.
func (r *repairer) carryOut(ctx context.Context, a model.Attempt) (*Result, error) {
	r.begin(&a)
	for at := slices.IndexFunc(a.Steps, isPending); at >= 0; at = slices.IndexFunc(a.Steps, isPending) {
		if a.Steps[at].Name == model.StepReturn {
			break
		}
		s := &a.Steps[at]
		if s.Tries++; s.Start.IsZero() {
			s.Start = time.Now().UTC()
		}
		a.BootID = r.latest.Host.BootID
		if err := r.save(a); err != nil {
			return nil, errors.Join(err, r.restore(ctx, &a))
		}
		r.Tell(text.Printable(strings.TrimSpace(fmt.Sprint(s.Name, " ", s.Device)) + ": " + s.Reason))
		switch err := r.take(ctx, &a, s); {
		case err == nil:
			s.Status = model.StepDone
		case errors.Is(err, errRebooting):
			return r.resultOf(a, model.StatusUnknown, "the node is about to reboot; afterwards, repair must run again to test it"), nil
		case ctx.Err() == nil:
			if reason := r.fail(ctx, &a, at, err); reason != "" {
				err := r.end(ctx, &a, model.RepairGaveUp, reason)
				return r.resultOf(a, model.StatusCritical, "repair gave up: "+reason), err
			}
		}
		if ctx.Err() != nil {
			err := errors.Join(r.restore(ctx, &a), r.save(a))
			return r.resultOf(a, model.StatusUnknown, "repair was interrupted; run it again to go on"), err
		}
	}
	return r.finish(ctx, a)
}

// fail undoes the changes, and plans a reboot if that may help. Otherwise it returns why the attempt ends.
func (r *repairer) fail(ctx context.Context, a *model.Attempt, at int, err error) (reason string) {
	s, refused := &a.Steps[at], errors.As(err, new(refusal))
	if s.Status, s.Reason = model.StepFailed, text.Printable(err.Error()); refused {
		s.Status = model.StepRefused
	}
	a.Steps, reason = a.Steps[:at+1], fmt.Sprintf("%s %s: %s", s.Name, s.Status, s.Reason)
	mayHelp := !refused && s.Name != model.StepDiag && !slices.ContainsFunc(a.Steps, func(s model.RepairStep) bool { return s.Name == model.StepReboot })
	if changed(a.Changes) {
		undo := step(model.StepRestore, "undo the changes above")
		if undo.Status = model.StepDone; r.restore(ctx, a) != nil {
			undo.Status, undo.Reason = model.StepFailed, "not everything could be undone, which the next repair tries again"
		}
		a.Steps = append(a.Steps, undo)
	}
	switch {
	case mayHelp && r.AllowReboot:
		a.Steps = append(a.Steps, r.rebootSteps()...)
		return ""
	case mayHelp:
		return reason + "; a reboot may help, which takes --allow=reset,reboot"
	default:
		return reason
	}
}

// finish records the proof before it returns the node, or the health check would drain that again.
func (r *repairer) finish(ctx context.Context, a model.Attempt) (*Result, error) {
	if a.Result != model.Repaired {
		if err := r.end(ctx, &a, model.Repaired, ""); err != nil {
			return nil, err
		}
	}
	summary := "repaired " + a.Summary()
	if last := &a.Steps[len(a.Steps)-1]; last.Name == model.StepReturn {
		last.Status = model.StepDone
		if err := r.returnNode(ctx); err != nil {
			last.Status, last.Reason = model.StepRefused, text.Printable(err.Error())
			summary += "; the node is still out of service"
		}
	}
	status := model.StatusOK
	if slices.ContainsFunc(r.latest.Health.Findings, func(f model.Finding) bool { return f.Severity == model.Warning }) {
		status = model.StatusWarning
	}
	return r.resultOf(a, status, summary), r.save(a)
}
