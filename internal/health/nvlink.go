package health

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gpu_node_exporter/internal/model"
)

func fabricFailed(_ *view, d *model.GPU) *model.Finding {
	fabric := model.OrZero(d.Values.Fabric)
	return findingIf(fabric.State == model.FabricFailed, "it could not join the NVSwitch fabric: "+fabric.Failure)
}

// fabricNotStarted includes "in progress", where a GPU stays while no fabric manager answers.
func fabricNotStarted(_ *view, d *model.GPU) *model.Finding {
	state := model.OrZero(d.Values.Fabric).State
	return findingIf(state == model.FabricNotStarted || state == model.FabricInProgress, "it has not joined the NVSwitch fabric, whose state is "+state)
}

func nvlinksUp(d *model.GPU) []int {
	up := make([]int, 0, len(d.Values.NVLink.Links))
	for _, link := range d.Values.NVLink.Links {
		if link.Up {
			up = append(up, link.Number)
		}
	}
	return up
}

// nvlinkDown goes by what this GPU had before, or else by what most like it have: some are built with fewer links.
func nvlinkDown(v *view, d *model.GPU) *model.Finding {
	up := nvlinksUp(d)
	// MIG takes the links down.
	if model.OrZero(d.Values.MIGMode).Current || len(up) == len(d.Values.NVLink.Links) {
		return nil
	}
	var lost []string
	before := model.OrZero(v.knownAs(v.gpuAt(d.Address))).NVLinks
	for _, link := range d.Values.NVLink.Links {
		if !link.Up && slices.Contains(before, link.Number) {
			lost = append(lost, strconv.Itoa(link.Number))
		}
	}
	if len(lost) > 0 {
		return &model.Finding{Evidence: fmt.Sprintf("%d of its NVLinks are up; down, and up before: %s", len(up), strings.Join(lost, ", "))}
	}
	var counts []float64
	for _, g := range v.gpus {
		if g.answering() && g.nvml.Model == d.Model {
			counts = append(counts, float64(len(nvlinksUp(g.nvml))))
		}
	}
	// A PCIe card with no link up may just have no bridge.
	usual := reachedByMost(counts)
	return findingIf(float64(len(up)) < usual && (len(up) > 0 || d.Values.Fabric != nil),
		fmt.Sprintf("%d of its NVLinks are up, and %g of most GPUs like it", len(up), usual))
}

// reachedByMost is the highest value that more than half reach, or zero if there are none.
func reachedByMost(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(values))[(len(values)-1)/2]
}
