package repair

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"gpu_node_exporter/internal/diag/load"
	"gpu_node_exporter/internal/model"
)

// obstacle is why a step may not be taken.
type obstacle struct {
	step   model.StepName
	device model.Device
	reason string
	kind   obstacleKind
}

type obstacleKind int

const (
	// forNow ends by itself, as when the scheduler's jobs end.
	forNow obstacleKind = iota
	// whileHeld may end, but the scheduler knows nothing of it.
	whileHeld
	permanent
)

// obstaclesTo judges a reset, a reboot or a diag by the latest reading.
func (r *repairer) obstaclesTo(ctx context.Context, name model.StepName, a model.Attempt) (obstacles []obstacle) {
	add := func(address, reason string, kind obstacleKind) {
		if reason != "" {
			obstacles = append(obstacles, obstacle{name, model.PCIDeviceAt(address), reason, kind})
		}
	}
	if name == model.StepReboot && !r.AllowReboot {
		add("", "it needs a reboot, which takes --allow=reset,reboot", permanent)
	}
	if name == model.StepReset && !r.AllowReset {
		add("", "--allow does not include reset", permanent)
	}
	if r.Scheduler != nil {
		if err := r.Scheduler.CheckIdle(ctx, name == model.StepReboot); err != nil {
			add("", err.Error(), forNow)
		}
	}
	switch name {
	case model.StepReset:
		for _, g := range gpusOf(a, model.StepReset) {
			add(g.Address, r.migReason(g.Address), permanent)
			add(g.Address, r.holderOf(g.Address), whileHeld)
			if !slices.ContainsFunc(a.Steps, func(s model.RepairStep) bool { return s.Name == model.StepPauseClients }) {
				add(g.Address, r.clientOf(g.Address), whileHeld)
			}
			if !gpuUUID.MatchString(g.UUID) {
				add(g.Address, "its UUID is not known, without which nvidia-smi could reset another", permanent)
			}
		}
		if _, err := exec.LookPath(r.SMI[0]); err != nil {
			add("", "--nvidia-smi: "+err.Error(), permanent)
		}
		if r.latest.GPU.State.Reason() == model.Released {
			add("", "somebody else has made "+r.ReleaseFile+", so it is not known what uses the GPUs", whileHeld)
		}
	case model.StepReboot:
		for _, address := range r.gpuAddresses() {
			add(address, r.migReason(address), permanent)
			add(address, r.holderOf(address), whileHeld)
		}
	}
	if failure := model.OrZero(r.latest.Owners).Failure; failure != nil {
		add("", "it is not known which jobs have the GPUs: "+failure.Text, whileHeld)
	}
	return obstacles
}

func gpusOf(a model.Attempt, name model.StepName) (gpus []model.RepairGPU) {
	for _, s := range a.Steps {
		if s.Name == name {
			gpus = append(gpus, s.GPUs...)
		}
	}
	return gpus
}

func (r *repairer) gpuAddresses() (addresses []string) {
	for _, p := range r.latest.Health.Parts {
		if p.Kind == model.KindGPU {
			addresses = append(addresses, p.Address)
		}
	}
	return addresses
}

// migReason asks the driver's files about a GPU that NVML does not describe. They list the instances of all GPUs by minor number.
func (r *repairer) migReason(address string) string {
	d := model.OrZero(r.latest.GPU.Device(address))
	var instances []string
	if d.Values.MIGMode == nil {
		instances, _ = filepath.Glob(filepath.Join(r.Procfs, "driver/nvidia/capabilities", "gpu"+r.minorPattern(address), "mig/gi*"))
	}
	switch mode := model.OrZero(d.Values.MIGMode); {
	case len(d.Values.MIGInstances) > 0 || len(instances) > 0:
		return "it would lose its MIG instances; remove them and turn MIG off first"
	case mode.Current || mode.Pending:
		return "it is set to MIG mode, in which diag cannot prove it; turn MIG off first"
	default:
		return ""
	}
}

// holderOf names a job or a program that works on a GPU, or returns "".
func (r *repairer) holderOf(address string) string {
	owners, d := model.OrZero(r.latest.Owners), model.OrZero(r.latest.GPU.Device(address))
	if at := slices.IndexFunc(owners.Jobs, func(j model.Job) bool { return j.Address == address }); at >= 0 {
		return "job " + owners.Jobs[at].ID + " holds it"
	}
	if at := slices.IndexFunc(owners.Pods, func(p model.Pod) bool { return p.Address == address }); at >= 0 {
		return fmt.Sprintf("pod %s/%s holds it", owners.Pods[at].Namespace, owners.Pods[at].Name)
	}
	dying := false
	for _, p := range owners.Processes {
		if p.Address == address && p.ExitingSince.IsZero() {
			return strings.TrimSuffix(fmt.Sprintf("process %d (%s)", p.PID, p.Name), " ()") + " holds it"
		}
		dying = dying || p.Address == address // which is stuck in the driver, and has no work left to lose
	}
	if sign := load.SignOfJob(r.latest.Snapshot, address); sign != "" && !dying {
		return "it is in use: " + sign
	}
	if d.Status != model.GPUAnswering && r.Scheduler == nil {
		return describeHolder(openersOf(r.Procfs, "/dev/nvidia-uvm"), "may compute on it")
	}
	return ""
}

// clientOf names a program that only has a GPU open, which blocks a reset but not a reboot.
func (r *repairer) clientOf(address string) string {
	return describeHolder(openersOf(r.Procfs, "/dev/nvidia"+r.minorPattern(address)), "has it open; stop it, or name its unit in --pause")
}

func (r *repairer) minorPattern(address string) string {
	return cmp.Or(model.OrZero(r.latest.GPU.Device(address)).Minor, "[0-9]*")
}
