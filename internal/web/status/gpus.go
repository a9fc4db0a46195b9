package status

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/pcie"
	"gpu_node_exporter/internal/sys/text"
)

type gpuRow struct {
	Index, Address, UUID, Model, Serial, Link string
	State                                     badge
	gpuLoad
	// MIG is empty unless the GPU is in that mode.
	MIG string
}

// gpuLoad is what both the table of GPUs and an incident's last readings show.
type gpuLoad struct{ Busy, Memory, Temperature, Power, SMClock string }

func loadOf(values *model.GPUValues) gpuLoad {
	load := gpuLoad{
		Busy:        quantity("%.0f %%", values.Utilization, 0.01),
		Memory:      share(values.Memory.Used, values.Memory.Capacity, gibibyte, "GiB"),
		Temperature: quantity("%.0f °C", values.Celsius, 1),
		Power:       share(values.PowerWatts, values.PowerLimitWatts, 1, "W"),
		SMClock:     quantity("%.0f MHz", model.ValueOf(values.ClockHertz, "sm"), 1e6),
	}
	if model.OrZero(values.MIGMode).Current {
		load.Busy = cmp.Or(load.Busy, "MIG")
	}
	return load
}

func (v view) GPURows() (rows []gpuRow) {
	for _, address := range v.gpuAddresses() {
		d, known := v.nvmlDevice(address), v.knownGPU(address)
		rows = append(rows, gpuRow{
			Index: v.gpuIndex(address), Address: address, UUID: cmp.Or(d.UUID, known.UUID), Model: cmp.Or(d.Model, known.Model), Serial: cmp.Or(d.Serial, known.Serial),
			Link: link(v.busDevice(address)), State: v.gpuState(address, known), gpuLoad: loadOf(&d.Values), MIG: describeMIG(&d.Values),
		})
	}
	// Another GPU may have taken the address of one that is missing.
	for _, p := range v.Health.Parts {
		if p.Kind == model.KindGPU && !slices.ContainsFunc(rows, func(row gpuRow) bool { return p.Is(model.Part{Address: row.Address, UUID: row.UUID}) }) {
			state := v.state(func(f model.Finding) bool { return f.Check == model.CheckGPUMissing && f.Part.Is(p) }, model.StatusUnknown, "missing")
			rows = append(rows, gpuRow{Address: p.Address, UUID: p.UUID, Model: p.Model, Serial: p.Serial, State: state})
		}
	}
	return rows
}

// knownGPU is the one that is at an address, or else was last there.
func (v view) knownGPU(address string) model.Part {
	if at := slices.IndexFunc(v.Health.Parts, func(p model.Part) bool { return p.Kind == model.KindGPU && p.Address == address }); at >= 0 {
		return v.Health.Parts[at]
	}
	return model.Part{}
}

func describeMIG(values *model.GPUValues) string {
	if !model.OrZero(values.MIGMode).Current {
		return ""
	}
	if len(values.MIGInstances) == 0 {
		return "no visible instance"
	}
	var profiles []string
	for _, instance := range values.MIGInstances {
		profiles = append(profiles, cmp.Or(instance.Profile, "unknown"))
	}
	return text.Count(len(profiles), "instance") + " (" + strings.Join(profiles, ", ") + ")"
}

// gpuAddresses includes the GPUs that only the bus, only NVML or only the memory of them shows.
func (v view) gpuAddresses() []string {
	addresses := slices.Collect(maps.Keys(v.Health.Up))
	if v.PCI != nil {
		for _, endpoint := range v.PCI.Of(model.KindGPU) {
			addresses = append(addresses, endpoint.Address)
		}
	}
	if v.GPU != nil {
		for _, device := range v.GPU.Devices {
			if device.Status != model.GPUUnlisted {
				addresses = append(addresses, device.Address)
			}
		}
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

// nvmlDevice is empty, with no Status, for a GPU that NVML does not know.
func (v view) nvmlDevice(address string) *model.GPU {
	if v.GPU == nil {
		return &model.GPU{}
	}
	return cmp.Or(v.GPU.Device(address), &model.GPU{})
}

func (v view) busDevice(address string) *model.PCIDevice {
	if v.PCI == nil {
		return &model.PCIDevice{}
	}
	return cmp.Or(v.PCI.Devices[address], &model.PCIDevice{})
}

// gpuIndex is empty for a GPU that NVML no longer lists, whose index may be another's by now.
func (v view) gpuIndex(address string) string {
	if d := v.nvmlDevice(address); d.Status != "" && d.Status != model.GPUUnlisted {
		return strconv.Itoa(d.Index)
	}
	return ""
}

func (v view) gpuState(address string, known model.Part) badge {
	level, word := model.StatusUnknown, "not read"
	switch status := v.nvmlDevice(address).Status; {
	case status == model.GPUAnswering:
		level, word = model.StatusOK, string(status)
	case v.busDevice(address).PassedThrough():
		word = "passed through"
	case status == model.GPULost:
		word = string(status)
	case status == model.GPUStuck:
		word = "no answer"
	}
	return v.state(func(f model.Finding) bool {
		return v.onPathTo(address, f) && (f.Check != model.CheckGPUMissing || f.Part.Is(known))
	}, level, word)
}

func link(d *model.PCIDevice) string {
	if d.Speed == nil && d.Width == nil {
		return ""
	}
	return pcie.Describe(d.Speed, d.Width)
}
