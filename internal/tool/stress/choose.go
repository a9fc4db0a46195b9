package stress

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gpu_node_exporter/internal/model"

	"gpu_node_exporter/internal/sys/text"
)

// All names every GPU.
const All = "all"

// idleMemory is more than a driver keeps for itself, and less than a job holds.
const idleMemory = 1 << 30

// candidates are the GPUs that NVML lists and, unless we are kept from some, those that only the bus does.
func candidates(s *model.Snapshot) (gpus []*GPU) {
	for _, d := range s.GPU.Devices {
		gpus = append(gpus, &GPU{Index: new(d.Index), Address: d.Address, UUID: d.UUID, Model: d.Model})
	}
	for _, endpoint := range s.PCI.Of(model.KindGPU) {
		if s.GPU.Device(endpoint.Address) == nil && !s.GPU.Restricted && !s.PCI.Devices[endpoint.Address].PassedThrough() {
			gpus = append(gpus, &GPU{Address: endpoint.Address})
		}
	}
	return gpus
}

func choose(s *model.Snapshot, names []string) ([]*GPU, error) {
	all := candidates(s)
	if len(all) == 0 {
		return nil, errors.New("this node has no NVIDIA GPU")
	}
	for _, name := range names {
		if !slices.ContainsFunc(all, func(g *GPU) bool { return g.isNamed(name) }) {
			known := make([]string, len(all))
			for i, g := range all {
				known[i] = g.name()
			}
			return nil, fmt.Errorf("%w: %q; there are %s", ErrNoSuchGPU, name, strings.Join(known, ", "))
		}
	}
	return slices.DeleteFunc(all, func(g *GPU) bool { return !slices.ContainsFunc(names, g.isNamed) }), nil
}

// isNamed also takes an address as nvidia-smi and lspci spell it.
func (g *GPU) isNamed(name string) bool {
	name = strings.ToLower(strings.TrimSpace(name))
	return name == All || g.Index != nil && name == strconv.Itoa(*g.Index) || g.UUID != "" && name == strings.ToLower(g.UUID) ||
		name == g.Address || name == "0000"+g.Address || "0000:"+name == g.Address
}

func (g *GPU) name() string {
	if g.Index == nil {
		return "GPU " + g.Address
	}
	return fmt.Sprintf("GPU %d (%s)", *g.Index, g.Address)
}

// refuseBusy names every GPU that is in use, or may be.
func refuseBusy(r *model.GPUReading, gpus []*GPU) error {
	var reasons []string
	for _, g := range gpus {
		if use := signOfUse(r.Device(g.Address)); use != "" {
			reasons = append(reasons, fmt.Sprintf("%s is in use: %s", g.name(), use))
		} else if doubt := causeForDoubt(r, r.Device(g.Address)); doubt != "" {
			reasons = append(reasons, fmt.Sprintf("%s may be in use: %s", g.name(), doubt))
		}
	}
	if len(reasons) == 0 {
		return nil
	}
	return fmt.Errorf("%s; choose others with --gpus, or go on with --force", strings.Join(reasons, "; "))
}

func signOfUse(d *model.GPU) string {
	if d == nil {
		return ""
	}
	switch v := &d.Values; {
	case len(v.PIDs) > 0:
		return fmt.Sprintf("process %d computes on it", v.PIDs[0])
	case len(v.VGPUs) > 0:
		return "it hosts " + text.Count(len(v.VGPUs), "vGPU")
	case v.Utilization != nil && *v.Utilization > 0:
		return fmt.Sprintf("it is %.0f %% busy", *v.Utilization*100)
	// NVML hides the processes of other containers, and a job that has stalled is not busy.
	case v.Memory.Used != nil && *v.Memory.Used > idleMemory:
		return fmt.Sprintf("%.1f GiB of its memory is taken", *v.Memory.Used/(1<<30))
	default:
		return ""
	}
}

func causeForDoubt(r *model.GPUReading, d *model.GPU) string {
	switch {
	case r.State != model.NVMLAttached && r.Failure != nil:
		return fmt.Sprintf("NVML cannot be asked (%s: %s)", r.State, r.Failure)
	case r.State != model.NVMLAttached:
		return fmt.Sprintf("NVML cannot be asked (%s)", r.State)
	case d == nil:
		return "NVML does not list it"
	case d.Status != model.GPUAnswering:
		return fmt.Sprint(d.Failure)
	case d.Values.Utilization == nil && d.Values.Memory.Used == nil: // GB10 lacks the one, and MIG the other
		return "NVML does not give its utilisation and memory"
	}
	for call, failure := range d.Problems {
		if strings.Contains(call, "RunningProcesses") {
			return "NVML does not list its processes: " + failure.Text
		}
		if strings.Contains(call, "Utilization") || strings.Contains(call, "MemoryInfo") {
			return "NVML does not give its utilisation and memory: " + failure.Text
		}
	}
	return ""
}
