package repair

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/monitor"
)

const (
	maxAttempts, attemptsWithin = 2, 3 * 24 * time.Hour
	// The PCI ids of NVIDIA's GPUs rise with their generation. The A100's chip comes first of Ampere's, and Turing's with NVLink are all below it.
	firstAmpereID, afterA100ID = "10de:2000", "10de:2100"
)

// sortFindings returns those that a reset or a reboot should cure, and those that keep the node out of service whatever is done.
func sortFindings(e *monitor.Evaluation) (curable, forPerson []model.Finding) {
	for _, f := range e.Health.Findings {
		switch {
		case f.Severity == model.Advice || model.IsRepairCheck(f.Check):
		case f.Action.IsResetOrReboot():
			curable = append(curable, f)
		case f.Severity == model.Critical || f.Check == model.CheckRepeatedFault:
			forPerson = append(forPerson, f)
		}
	}
	return curable, forPerson
}

func needPerson(findings []model.Finding) (obstacles []obstacle) {
	for _, f := range findings {
		obstacles = append(obstacles, obstacle{model.StepName(f.Action), f.Device, fmt.Sprintf("no reset or reboot fixes %s. %s", f.Check, f.Advice), permanent})
	}
	return obstacles
}

// plan has no steps if there is nothing to do. A node whose last repair gave up is at least tested.
func (r *repairer) plan(ctx context.Context, gaveUp bool) (a model.Attempt, obstacles []obstacle) {
	curable, forPerson := sortFindings(r.latest)
	for _, f := range slices.Concat(curable, forPerson) {
		a.Faults = append(a.Faults, model.RepairFault{Check: f.Check, Device: f.Device, UUID: f.Part.UUID})
	}
	switch last := r.repairs.Last(); {
	case len(forPerson) > 0:
		return a, needPerson(forPerson)
	case len(curable) == 0 && gaveUp:
		a.Steps = r.proof()
	case len(curable) == 0 && last.Result == model.Repaired && slices.ContainsFunc(last.Steps, isPending) && r.latest.Health.Status == model.StatusOK:
		return last, nil // which was killed just before it could return the node
	case len(curable) == 0:
	case slices.ContainsFunc(curable, func(f model.Finding) bool { return f.Action == action.RebootNode }) || !r.AllowReset:
		a.Steps = r.rebootSteps()
	default:
		var err error
		if a.Steps, err = r.resetSteps(ctx, curable); err != nil {
			obstacles = append(obstacles, obstacle{model.StepPauseClients, model.WholeNode, err.Error(), forNow})
		}
	}
	for _, f := range a.Faults {
		if count := attemptsFor(f, r.repairs.Attempts, time.Now()); count >= maxAttempts {
			return a, []obstacle{{nextAction(a), f.Device, fmt.Sprintf("it has had %d attempts within three days, so a person must look at it", count), permanent}}
		}
	}
	return a, obstacles
}

// attemptsFor also counts those that a clock which was set back shows in the future.
func attemptsFor(f model.RepairFault, attempts []model.Attempt, now time.Time) (count int) {
	samePart := func(other model.RepairFault) bool {
		if f.UUID != "" && other.UUID != "" {
			return f.UUID == other.UUID
		}
		return f.Device == other.Device
	}
	for _, a := range attempts {
		if now.Sub(a.Start).Abs() < attemptsWithin && len(a.Tried()) > 0 && slices.ContainsFunc(a.Faults, samePart) {
			count++
		}
	}
	return count
}

func step(name model.StepName, reason string, gpus ...model.RepairGPU) model.RepairStep {
	s := model.RepairStep{Name: name, Status: model.StepPlanned, Reason: reason, GPUs: gpus}
	if len(gpus) == 1 {
		s.Device = model.PCIDeviceAt(gpus[0].Address)
	}
	return s
}

func (r *repairer) proof() []model.RepairStep {
	steps := []model.RepairStep{
		step(model.StepWaitForFabric, "wait for the driver, the fabric and the ports"), step(model.StepCheck, "read the verdict again"), step(model.StepDiag, "test the node under load"),
	}
	if r.Scheduler != nil {
		steps = append(steps, step(model.StepReturn, "put the node back in service"))
	}
	return steps
}

func (r *repairer) rebootSteps() []model.RepairStep {
	return append([]model.RepairStep{step(model.StepReboot, "reboot the node")}, r.proof()...)
}

func (r *repairer) resetSteps(ctx context.Context, findings []model.Finding) (steps []model.RepairStep, err error) {
	if r.Clients != nil {
		var running []string
		if running, err = r.Clients.Running(ctx); len(running) > 0 {
			steps = append(steps, step(model.StepPauseClients, "pause "+strings.Join(running, ", ")))
		}
	}
	steps = append(steps, step(model.StepReleaseNVML, "have the exporter release NVML"))
	groups, why := resetGroups(&r.latest.Evaluation, findings)
	if on := slices.DeleteFunc(slices.Concat(groups...), func(g model.RepairGPU) bool { return !hasPersistence(r.latest.GPU, g.Address) }); len(on) > 0 {
		steps = append(steps, step(model.StepPersistenceOff, "turn persistence mode off", on...))
	}
	for _, group := range groups {
		steps = append(steps, step(model.StepReset, why, group...))
	}
	return slices.Concat(steps, []model.RepairStep{step(model.StepRestore, "undo the changes above")}, r.proof()), err
}

// hasPersistence goes by the other GPUs for one that does not tell, as one that needs a reset may not.
func hasPersistence(r *model.GPUReading, address string) bool {
	if own := model.OrZero(r.Device(address)).Values.Persistence; own != nil {
		return *own
	}
	return slices.ContainsFunc(r.Devices, func(d *model.GPU) bool { return model.OrZero(d.Values.Persistence) })
}

// resetGroups returns the GPUs for each call of nvidia-smi, by the rules of its manual.
func resetGroups(e *model.Evaluation, findings []model.Finding) (groups [][]model.RepairGPU, why string) {
	var all, faulty, linked []model.RepairGPU
	chip := afterA100ID
	for _, p := range e.Health.Parts {
		if p.Kind != model.KindGPU || !e.PCI.Lists(p.Address) {
			continue
		}
		g := model.RepairGPU{Address: p.Address, UUID: p.UUID}
		if all = append(all, g); slices.ContainsFunc(findings, func(f model.Finding) bool { return f.Device.Address() == p.Address }) {
			faulty, chip = append(faulty, g), min(chip, e.PCI.Endpoint(p.Address).ID)
		}
		if len(model.OrZero(e.GPU.Device(p.Address)).Values.NVLink.Links) > 0 {
			linked = append(linked, g)
		}
	}
	switch switched := len(e.PCI.NVSwitches) > 0; {
	case slices.ContainsFunc(findings, func(f model.Finding) bool { return f.Part.Kind != model.KindGPU }):
		return [][]model.RepairGPU{all}, "reset all GPUs, since the fault names none"
	case chip < firstAmpereID && len(linked) > 0:
		together := slices.DeleteFunc(all, func(g model.RepairGPU) bool { return !slices.Contains(linked, g) && !slices.Contains(faulty, g) })
		return [][]model.RepairGPU{together}, "reset all GPUs that have NVLink together, as those before Ampere need"
	case chip < afterA100ID && switched && e.GPU.FabricManager != model.FabricManagerReady:
		return [][]model.RepairGPU{all}, "reset all GPUs together, as an HGX A100 needs unless its fabric manager is known to run"
	default:
		return slices.Collect(slices.Chunk(faulty, 1)), "reset this GPU alone with nvidia-smi"
	}
}

func isPending(s model.RepairStep) bool { return s.Status == model.StepPlanned }

// nextAction returns the first pending step that could disturb a job, or "".
func nextAction(a model.Attempt) model.StepName {
	for _, s := range a.Steps {
		if isPending(s) && slices.Contains([]model.StepName{model.StepReset, model.StepReboot, model.StepDiag}, s.Name) {
			return s.Name
		}
	}
	return ""
}

// resumed returns an unfinished attempt as it must go on. What an earlier run had changed has been undone by now.
func (r *repairer) resumed(a model.Attempt) model.Attempt {
	a.Steps = slices.Clone(a.Steps)
	rebooted, resetting := a.BootID != r.latest.Host.BootID, nextAction(a) == model.StepReset
	for i := range a.Steps {
		switch s := &a.Steps[i]; s.Name {
		case model.StepPauseClients, model.StepReleaseNVML, model.StepPersistenceOff:
			if resetting && !rebooted {
				s.Status = model.StepPlanned
			}
			fallthrough
		case model.StepReset, model.StepReboot:
			if rebooted && isPending(*s) {
				s.Status, s.Reason = model.StepDone, "the node has rebooted"
			}
		case model.StepWaitForFabric, model.StepCheck: // the node may have changed since
			if s.Status == model.StepDone && !slices.ContainsFunc(a.Steps[i:], func(later model.RepairStep) bool { return later.Status == model.StepFailed }) {
				s.Status = model.StepPlanned
			}
		}
	}
	return a
}
