package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model/pcie"
	"gpu_node_exporter/internal/source/gpu"
	"gpu_node_exporter/internal/source/pci"
)

const gibibyte = 1 << 30

func (v view) gpus() markup {
	var rows []markup
	for _, address := range v.gpuAddresses() {
		rows = append(rows, v.gpuRow(address))
	}
	content := note("None found.")
	if len(rows) > 0 {
		content = table(rows, "GPU", "PCI address", "State", "Model", "Busy", "Memory", "Temp.", "Power", "SM clock", "PCIe link", "Serial")
	}
	if v.PCI != nil {
		content += problem("The PCI bus could not all be read", v.PCI.Err)
	}
	return section("gpus", "GPUs", content, v.driver())
}

// gpuAddresses includes the GPUs that only the bus, only NVML or only the memory of them shows.
func (v view) gpuAddresses() []string {
	addresses := slices.Collect(maps.Keys(v.Health.Up))
	if v.PCI != nil {
		for _, endpoint := range v.PCI.Of(pci.GPU) {
			addresses = append(addresses, endpoint.Address)
		}
	}
	if v.GPU != nil {
		for _, device := range v.GPU.Devices {
			if device.Status != gpu.Unlisted {
				addresses = append(addresses, device.Address)
			}
		}
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

// nvmlDevice is empty, with no Status, for a GPU that NVML does not know.
func (v view) nvmlDevice(address string) *gpu.Device {
	if v.GPU == nil {
		return &gpu.Device{}
	}
	return cmp.Or(v.GPU.Device(address), &gpu.Device{})
}

func (v view) busDevice(address string) *pci.Device {
	if v.PCI == nil {
		return &pci.Device{}
	}
	return cmp.Or(v.PCI.Devices[address], &pci.Device{})
}

// gpuName is empty for a GPU that NVML no longer lists, whose index may be another's by now.
func (v view) gpuName(address string) string {
	if d := v.nvmlDevice(address); d.Status != "" && d.Status != gpu.Unlisted {
		return fmt.Sprint("GPU ", d.Index)
	}
	return ""
}

func (v view) gpuRow(address string) markup {
	d, bus := v.nvmlDevice(address), v.busDevice(address)
	values := &d.Values
	// The plots take their labels and scales from the row.
	tag := "tr" + attribute("data-address", address) + attribute("data-name", v.gpuName(address))
	if d.Traffic != nil && d.Traffic.Capacity != nil {
		tag += attribute("data-capacity", fmt.Sprintf("%.0f", *d.Traffic.Capacity))
	}
	var smClock *float64
	if hertz, ok := values.ClockHertz["sm"]; ok {
		smClock = &hertz
	}
	return element(tag, each("td",
		known(strings.TrimPrefix(v.gpuName(address), "GPU ")), element("code", plain(address)), v.gpuState(address), known(d.Model),
		quantity("%.0f %%", values.Utilization, 0.01), share(values.Memory.Used, values.Memory.Capacity, gibibyte, "GiB"),
		quantity("%.0f °C", values.Celsius, 1), share(values.PowerWatts, values.PowerLimitWatts, 1, "W"), quantity("%.0f MHz", smClock, 1e6),
		link(bus), element("span"+attribute("title", d.UUID), known(d.Serial))))
}

func (v view) gpuState(address string) markup {
	level, word := health.StatusUnknown, "not read"
	switch status := v.nvmlDevice(address).Status; {
	case status == gpu.Answering:
		level, word = health.StatusOK, string(status)
	case v.busDevice(address).PassedThrough():
		word = "passed through"
	case status == gpu.Lost, status == gpu.Stuck:
		word = string(status)
	}
	return v.state(func(f health.Finding) bool { return v.onPathTo(address, f) }, level, word)
}

func share(part, whole *float64, unit float64, unitName string) markup {
	if part == nil || whole == nil {
		return quantity("%.0f "+unitName, part, unit)
	}
	return plainf("%.0f / %.0f %s", *part/unit, *whole/unit, unitName)
}

func link(d *pci.Device) markup {
	if d.Speed == nil && d.Width == nil {
		return absent
	}
	return plain(pcie.Describe(d.Speed, d.Width))
}

func (v view) driver() markup {
	switch r := v.GPU; {
	case r == nil:
		return ""
	case r.State == gpu.Attached:
		return note("Driver ", known(r.DriverVersion), ", CUDA ", known(r.CUDAVersion), ".")
	case r.Err != nil:
		return problem("NVML is not attached ("+plain(r.State)+")", r.Err)
	default:
		return note("NVML is not attached (", plain(r.State), ").")
	}
}
