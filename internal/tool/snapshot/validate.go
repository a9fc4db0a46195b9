package snapshot

import (
	"errors"
	"fmt"
	"slices"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/checks"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/sysfs"
)

// maxDevices bounds each list of devices or faults that the checks compare among themselves.
const maxDevices = 2048

// validate holds a file to what the sources guarantee. With a part missing, a broken node could pass for an empty one.
func (f *File) validate() error {
	if f.Options == nil || f.Memory == nil || f.Readings == nil {
		return errors.New("it lacks its options, memory or readings")
	}
	s := f.Readings
	if s.Time.IsZero() || s.Host == nil || s.PCI == nil || s.GPU == nil || s.RDMA == nil || s.Events == nil {
		return errors.New("its readings lack one of time, host, pci, gpu, rdma and events")
	}
	machine, ports := model.OrZero(s.Machine), 0
	for _, d := range s.RDMA.Devices {
		ports += len(model.OrZero(d).Ports)
	}
	if max(len(s.PCI.Endpoints), len(s.PCI.PlainNICs), len(s.GPU.Devices), len(s.RDMA.Devices), ports, len(s.Events.Entries),
		len(f.Memory.Boot.Held), len(f.Memory.Inventory.GPUs), len(f.Memory.Inventory.Ports), len(f.Memory.Inventory.Parts), len(f.Options.Requests),
		len(machine.Drives), len(machine.Mounts), len(machine.Scripts), len(model.OrZero(machine.BMC).Sensors), len(f.Memory.Inventory.Machine.Parts)) > maxDevices {
		return fmt.Errorf("it lists more than %d devices, ports or faults", maxDevices)
	}
	return errors.Join(validatePCI(s.PCI), validateGPUs(s.GPU), validateRDMA(s.RDMA), validateMemory(f.Memory), f.Memory.History.Validate())
}

func validatePCI(r *model.PCIReading) error {
	if !slices.IsSorted(r.Listed) {
		return errors.New("its PCI addresses are out of order")
	}
	for address, d := range r.Devices {
		if d == nil || d.Address != address || !sysfs.IsPCIAddress(address) {
			return fmt.Errorf("PCI device %q is empty, or under a wrong address", address)
		}
		if d.Kind != "" && r.Endpoint(address).Kind != d.Kind {
			return fmt.Errorf("PCI device %s is not among the endpoints", address)
		}
	}
	for _, e := range r.Endpoints {
		if e.Kind != model.KindGPU && e.Kind != model.KindNIC || !r.Lists(e.Address) {
			return fmt.Errorf("endpoint %q has an unknown kind, or is not on the bus", e.Address)
		}
		if len(e.Path) == 0 || e.Path[len(e.Path)-1] != e.Address || slices.ContainsFunc(e.Path, func(hop string) bool { return r.Devices[hop] == nil }) {
			return fmt.Errorf("the PCI path to %s is incomplete", e.Address)
		}
	}
	return nil
}

func validateGPUs(r *model.GPUReading) error {
	if !slices.Contains(model.NVMLStates, r.State) {
		return fmt.Errorf("%q is not a state of NVML", r.State)
	}
	statuses := []model.GPUStatus{model.GPUAnswering, model.GPULost, model.GPUStuck, model.GPUUnlisted}
	for i, d := range r.Devices {
		if d == nil || !sysfs.IsPCIAddress(d.Address) || !slices.Contains(statuses, d.Status) {
			return fmt.Errorf("GPU entry %d lacks a valid address or status", i)
		}
	}
	return nil
}

func validateRDMA(r *model.RDMAReading) error {
	for i, d := range r.Devices {
		if d == nil || d.Name == "" {
			return fmt.Errorf("RDMA device entry %d has no name", i)
		}
		for _, p := range d.Ports {
			if p.State != "" && !slices.Contains(model.PortStates, p.State) {
				return fmt.Errorf("%q is not a state of a port", p.State)
			}
		}
	}
	return nil
}

func validateMemory(m *health.Memory) error {
	for _, f := range m.Boot.Held {
		if !checks.All.Has(f.Check) || f.Severity.Rank() < 0 {
			return fmt.Errorf("it remembers a finding %q of severity %q, which this release does not know", f.Check, f.Severity)
		}
	}
	return nil
}
