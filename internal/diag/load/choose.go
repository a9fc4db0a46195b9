package load

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gpu_node_exporter/internal/model"
)

// All names every GPU.
const All = "all"

var (
	// ErrNoGPU is returned for a node that has none.
	ErrNoGPU = errors.New("this node has no NVIDIA GPU")
	// ErrNoSuchGPU is returned for a name that the node does not know.
	ErrNoSuchGPU = errors.New("no such GPU")
)

// GPU is one that may be loaded. Without NVML only its address is known.
type GPU struct {
	Index   *int   `json:"gpu,omitempty"`
	Address string `json:"pci_address"`
	UUID    string `json:"uuid,omitempty"`
	Model   string `json:"model,omitempty"`
}

// candidates are the GPUs that NVML lists and, unless we are kept from some, those that only the bus does.
func candidates(s *model.Snapshot) (gpus []GPU) {
	for _, d := range s.GPU.Devices {
		gpus = append(gpus, GPU{Index: new(d.Index), Address: d.Address, UUID: d.UUID, Model: d.Model})
	}
	for _, endpoint := range s.PCI.Of(model.KindGPU) {
		if s.GPU.Device(endpoint.Address) == nil && !s.GPU.Restricted && !s.PCI.Devices[endpoint.Address].PassedThrough() {
			gpus = append(gpus, GPU{Address: endpoint.Address})
		}
	}
	return gpus
}

// Choose takes indexes, UUIDs and PCI addresses, or All.
func Choose(s *model.Snapshot, names []string) ([]GPU, error) {
	all := candidates(s)
	if len(all) == 0 {
		return nil, ErrNoGPU
	}
	for _, name := range names {
		if !slices.ContainsFunc(all, func(g GPU) bool { return g.isNamed(name) }) {
			known := make([]string, len(all))
			for i, g := range all {
				known[i] = g.Name()
			}
			return nil, fmt.Errorf("%w: %q; there are %s", ErrNoSuchGPU, name, strings.Join(known, ", "))
		}
	}
	return slices.DeleteFunc(all, func(g GPU) bool { return !slices.ContainsFunc(names, g.isNamed) }), nil
}

// isNamed also takes an address as nvidia-smi and lspci spell it.
func (g GPU) isNamed(name string) bool {
	name = strings.ToLower(strings.TrimSpace(name))
	return name == All || g.Index != nil && name == strconv.Itoa(*g.Index) || g.UUID != "" && name == strings.ToLower(g.UUID) ||
		name == g.Address || name == "0000"+g.Address || "0000:"+name == g.Address
}

func (g GPU) Name() string {
	if g.Index == nil {
		return "GPU " + g.Address
	}
	return fmt.Sprintf("GPU %d (%s)", *g.Index, g.Address)
}
