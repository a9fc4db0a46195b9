package health

import (
	"slices"
	"strings"

	"gpu_node_exporter/internal/monitor/node"
	"gpu_node_exporter/internal/source/gpu"
	"gpu_node_exporter/internal/source/pci"
)

// gpuView is one GPU as the bus and NVML show it. Either may not.
type gpuView struct {
	address, rootPort string
	bus               *pci.Device
	nvml              *gpu.Device
}

func viewGPUs(s *node.Snapshot) []*gpuView {
	var views []*gpuView
	for _, endpoint := range s.PCI.Of(pci.GPU) {
		views = append(views, &gpuView{address: endpoint.Address, rootPort: endpoint.Path[0], bus: s.PCI.Devices[endpoint.Address]})
	}
	if s.GPU == nil {
		return views
	}
	for _, device := range s.GPU.Devices {
		if i := slices.IndexFunc(views, func(g *gpuView) bool { return g.address == device.Address }); i >= 0 {
			views[i].nvml = device
		} else if device.Status == gpu.Answering || len(s.PCI.Listed) == 0 || slices.Contains(s.PCI.Unidentified, device.Address) ||
			device.Status != gpu.Unlisted && len(views) == 0 {
			// WSL and some sandboxes show no GPU on the bus.
			views = append(views, &gpuView{address: device.Address, nvml: device})
		}
	}
	slices.SortFunc(views, func(a, b *gpuView) int { return strings.Compare(a.address, b.address) })
	return views
}

func (g *gpuView) answering() bool     { return g.nvml != nil && g.nvml.Status == gpu.Answering }
func (g *gpuView) passedThrough() bool { return g.bus != nil && g.bus.PassedThrough() }

// uuid is only that of a GPU that NVML lists now: another may have taken the address of one that it does not.
func (g *gpuView) uuid() string {
	if g.nvml == nil || g.nvml.Status == gpu.Unlisted {
		return ""
	}
	return g.nvml.UUID
}

// ours returns the GPUs that are this machine's to look after.
func (e *evaluation) ours() []*gpuView {
	return slices.DeleteFunc(slices.Clone(e.gpus), (*gpuView).passedThrough)
}

func (e *evaluation) gpuAt(address string) *gpuView {
	if i := slices.IndexFunc(e.gpus, func(g *gpuView) bool { return g.address == address }); i >= 0 {
		return e.gpus[i]
	}
	return nil
}

func (e *evaluation) listed(address string) bool {
	_, found := slices.BinarySearch(e.PCI.Listed, address)
	return found
}

var stateReasons = map[gpu.State]Reason{
	gpu.Starting: Starting, gpu.Releasing: Released, gpu.Released: Released, gpu.NoDriver: NoDriver, gpu.NoLibrary: NoLibrary,
	gpu.Denied: NoPrivilege, gpu.Mismatch: VersionMismatch, gpu.Failed: NoAnswer, gpu.Hung: NoAnswer, gpu.Attached: NoAnswer,
}

// whySilent says why NVML tells nothing of a GPU, and is empty if it does.
func (e *evaluation) whySilent(g *gpuView) Reason {
	switch {
	case e.GPU == nil:
		return notLooked
	case g.answering():
		return ""
	case e.GPU.State == gpu.Attached && e.GPU.Restricted && g.nvml == nil:
		return NoPrivilege
	default:
		return stateReasons[e.GPU.State]
	}
}

func (e *evaluation) released() bool {
	return e.GPU != nil && stateReasons[e.GPU.State] == Released
}

func (e *evaluation) up() map[string]bool {
	up := map[string]bool{}
	for _, g := range e.ours() {
		if reason := e.whySilent(g); reason == "" || reason == NoAnswer {
			up[g.address] = reason == ""
		}
	}
	for _, f := range e.findings {
		if g := e.gpuAt(f.Device); f.Device != "" && slices.Contains(gpuOut, f.Check) && !e.released() && (g == nil || !g.passedThrough()) {
			// Another GPU may answer at the address of one that is missing.
			up[f.Device] = f.Check == GPUMissing && up[f.Device]
		}
	}
	return up
}

func (e *evaluation) countPresentGPUs() int {
	present := 0
	for _, g := range e.gpus {
		if g.bus != nil || g.answering() {
			present++
		}
	}
	return present
}
