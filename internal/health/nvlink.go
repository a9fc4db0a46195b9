package health

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/source/gpu"
)

func fabricFailed(_ *evaluation, d *gpu.Device) *Finding {
	if f := d.Values.Fabric; f != nil && f.State == gpu.FabricFailed {
		return &Finding{Action: action.CheckFabric, Evidence: "it could not join the NVSwitch fabric: " + f.Failure}
	}
	return nil
}

// fabricNotStarted includes "in progress", where a GPU stays while no fabric manager answers.
func fabricNotStarted(_ *evaluation, d *gpu.Device) *Finding {
	if f := d.Values.Fabric; f != nil && (f.State == gpu.FabricNotStarted || f.State == gpu.FabricInProgress) {
		return &Finding{Action: action.CheckFabric, Evidence: "it has not joined the NVSwitch fabric, whose state is " + f.State}
	}
	return nil
}

func linksUp(d *gpu.Device) []int {
	up := make([]int, 0, len(d.Values.NVLink.Links))
	for _, link := range d.Values.NVLink.Links {
		if link.Up {
			up = append(up, link.Number)
		}
	}
	return up
}

// nvlinkDown goes by what this GPU had before, or else by what most like it have: some are built with fewer links.
func nvlinkDown(e *evaluation, d *gpu.Device) *Finding {
	// MIG takes the links down, and so does the loss of a GPU at their other end.
	if mode := d.Values.MIGMode; mode != nil && mode.Current {
		return nil
	}
	up := linksUp(d)
	var down []string
	inventory := e.memory.Inventory.GPUs
	if i := slices.IndexFunc(inventory, func(k KnownGPU) bool { return k.Address == d.Address && k.UUID == d.UUID }); i >= 0 {
		for _, link := range d.Values.NVLink.Links {
			if !link.Up && slices.Contains(inventory[i].NVLinks, link.Number) {
				down = append(down, strconv.Itoa(link.Number))
			}
		}
		if !slices.Equal(inventory[i].NVLinks, up) {
			inventory[i].NVLinks = slices.Compact(slices.Sorted(slices.Values(slices.Concat(inventory[i].NVLinks, up))))
		}
	}
	if len(up) == len(d.Values.NVLink.Links) || d.Values.Fabric == nil && e.peerExplainsLinks() {
		return nil
	}
	if len(down) > 0 {
		return &Finding{Action: action.ResetGPU, Evidence: fmt.Sprintf("%d of its NVLinks are up; down, and up before: %s", len(up), strings.Join(down, ", "))}
	}
	var counts []int
	for _, g := range e.gpus {
		if g.answering() && g.nvml.Model == d.Model {
			counts = append(counts, len(linksUp(g.nvml)))
		}
	}
	// A PCIe card with no link up may just have no bridge.
	usual, ok := majority(counts)
	if ok && len(up) < usual && (len(up) > 0 || d.Values.Fabric != nil) {
		return &Finding{Action: action.ResetGPU, Evidence: fmt.Sprintf("%d of its NVLinks are up, and %d of most GPUs like it", len(up), usual)}
	}
	return nil
}

func (e *evaluation) peerExplainsLinks() bool {
	return slices.ContainsFunc(e.findings, func(f Finding) bool { return slices.Contains(gpuOut, f.Check) })
}

// majority returns the value that more than half have.
func majority[T comparable](values []T) (T, bool) {
	counts := map[T]int{}
	for _, value := range values {
		if counts[value]++; 2*counts[value] > len(values) {
			return value, true
		}
	}
	return *new(T), false
}
