package repair

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/color"
	"gpu_node_exporter/internal/sys/text"
	"gpu_node_exporter/internal/verdict"
)

// Result is the JSON of repair.
type Result struct {
	Version int          `json:"version"`
	Status  model.Status `json:"status"`
	Summary string       `json:"summary"`
	// Attempt is the id in the history, or zero if nothing was recorded.
	Attempt uint64             `json:"attempt,omitempty"`
	Steps   []model.RepairStep `json:"steps"`
}

func (r *repairer) resultOf(a model.Attempt, status model.Status, summary string) *Result {
	return &Result{Version: 1, Status: status, Summary: text.Printable(summary), Attempt: a.ID, Steps: append([]model.RepairStep{}, a.Steps...)}
}

// nothingToDo also says what a person must do about each warning.
func (r *repairer) nothingToDo() *Result {
	e := &r.latest.Evaluation
	warnings := slices.DeleteFunc(slices.Clone(e.Health.Findings), func(f model.Finding) bool { return f.Severity == model.Advice })
	return r.resultOf(model.Attempt{Steps: withRefusals(nil, needPerson(warnings))}, e.Health.Status, "nothing to repair: "+verdict.Of(e).Explanation(e))
}

// notCarriedOut is for a dry run or a refusal.
func (r *repairer) notCarriedOut(a model.Attempt, obstacles []obstacle) *Result {
	if len(obstacles) == 0 {
		return r.resultOf(a, r.latest.Health.Status, "this is the plan, and nothing was changed")
	}
	a.Steps = withRefusals(a.Steps, obstacles)
	return r.resultOf(a, model.StatusCritical, "refused: "+strings.TrimPrefix(obstacles[0].device.String()+": "+obstacles[0].reason, ": "))
}

// withRefusals puts a refused step for each obstacle in the place of the planned ones of its name.
func withRefusals(steps []model.RepairStep, obstacles []obstacle) []model.RepairStep {
	steps = slices.Clone(steps)
	for _, o := range obstacles {
		at := slices.IndexFunc(steps, func(s model.RepairStep) bool { return s.Name == o.step && isPending(s) })
		refused := model.RepairStep{Name: o.step, Device: o.device, Status: model.StepRefused, Reason: text.Printable(o.reason)}
		if at < 0 {
			at = len(steps)
		} else {
			refused.Device = cmp.Or(o.device, steps[at].Device)
		}
		steps = slices.Insert(steps, at, refused)
	}
	return slices.DeleteFunc(steps, func(s model.RepairStep) bool {
		return isPending(s) && slices.ContainsFunc(obstacles, func(o obstacle) bool { return o.step == s.Name })
	})
}

var stepColors = map[model.StepStatus]model.Status{model.StepDone: model.StatusOK, model.StepFailed: model.StatusCritical, model.StepRefused: model.StatusWarning}

func (r *Result) WriteText(w io.Writer) error {
	out, palette := color.NewTable(w, 0), color.For(w)
	fmt.Fprintln(out, palette.Paint(color.OfStatus(r.Status), strings.ToUpper(string(r.Status))+": "+r.Summary))
	if len(r.Steps) > 0 {
		fmt.Fprintln(out, "\nSTATUS\tSTEP\tDEVICE\tWHAT")
	}
	for _, s := range r.Steps {
		device := cmp.Or(s.Device.String(), "node")
		if len(s.GPUs) > 1 {
			device = text.Count(len(s.GPUs), "GPU")
		}
		fmt.Fprintf(out, "%s\t%s\t%s\t%s\n", palette.Paint(color.OfStatus(stepColors[s.Status]), string(s.Status)), text.Printable(string(s.Name)), text.Printable(device), text.Printable(s.Reason))
	}
	return out.Flush()
}
