package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"gpu_node_exporter/internal/model"

	"gpu_node_exporter/internal/model/pcie"
)

const gibibyte = 1 << 30

type gpuRow struct {
	Index, Address, UUID, Model, Serial string
	State                               badge
	Busy, Memory, Temperature, Power    string
	SMClock, Link, Capacity             string
}

func (v view) GPURows() (rows []gpuRow) {
	for _, address := range v.gpuAddresses() {
		d := v.nvmlDevice(address)
		values := &d.Values
		rows = append(rows, gpuRow{
			Index: v.gpuIndex(address), Address: address, UUID: d.UUID, Model: d.Model, Serial: d.Serial, State: v.gpuState(address),
			Busy:        quantity("%.0f %%", values.Utilization, 0.01),
			Memory:      share(values.Memory.Used, values.Memory.Capacity, gibibyte, "GiB"),
			Temperature: quantity("%.0f °C", values.Celsius, 1),
			Power:       share(values.PowerWatts, values.PowerLimitWatts, 1, "W"),
			SMClock:     quantity("%.0f MHz", lookUp(values.ClockHertz, "sm"), 1e6),
			Link:        link(v.busDevice(address)),
			Capacity:    quantity("%.0f", model.OrZero(d.Traffic).Capacity, 1),
		})
	}
	return rows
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

func (v view) gpuState(address string) badge {
	level, word := model.StatusUnknown, "not read"
	switch status := v.nvmlDevice(address).Status; {
	case status == model.GPUAnswering:
		level, word = model.StatusOK, string(status)
	case v.busDevice(address).PassedThrough():
		word = "passed through"
	case status == model.GPULost, status == model.GPUStuck:
		word = string(status)
	}
	return v.state(func(f model.Finding) bool { return v.onPathTo(address, f) }, level, word)
}

func share(part, whole *float64, unit float64, unitName string) string {
	if part == nil || whole == nil {
		return quantity("%.0f "+unitName, part, unit)
	}
	return fmt.Sprintf("%.0f / %.0f %s", *part/unit, *whole/unit, unitName)
}

func link(d *model.PCIDevice) string {
	if d.Speed == nil && d.Width == nil {
		return ""
	}
	return pcie.Describe(d.Speed, d.Width)
}
