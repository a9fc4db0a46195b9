package health

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gpu_node_exporter/internal/model"
)

// maxBitErrorRatio is where DCGM fails a link.
const maxBitErrorRatio = 1e-12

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
	_, linksUnread := d.FailedTopics[model.TopicNVLink]
	_, migUnread := d.FailedTopics[model.TopicMIG]
	if linksUnread || migUnread || model.OrZero(d.Values.MIGMode).Current { // MIG takes the links down
		return nil
	}
	up := nvlinksUp(d)
	var lost []string
	for _, number := range model.OrZero(v.knownAs(v.gpuAt(d.Address))).NVLinks {
		if !slices.Contains(up, number) {
			lost = append(lost, strconv.Itoa(number))
		}
	}
	if len(lost) > 0 {
		return &model.Finding{Evidence: fmt.Sprintf("%d of its NVLinks are up; down, and up before: %s", len(up), strings.Join(lost, ", "))}
	}
	if want := v.options.Expect.NVLinks; len(up) < want {
		return &model.Finding{Evidence: fmt.Sprintf("%d of its NVLinks are up, and %d are expected", len(up), want)}
	}
	// A PCIe card with no link up may just have no bridge.
	onBoard := strings.Contains(d.Model, "SXM") || strings.Contains(d.Model, "HBM")
	var counts []float64
	for _, g := range v.gpusLike(d) {
		// What a GPU has had stands in for what it does not tell now.
		counts = append(counts, float64(max(len(nvlinksUp(g.nvml)), len(model.OrZero(v.knownGPU(g.address)).NVLinks))))
		onBoard = onBoard || g.nvml.Values.Fabric != nil
	}
	usual := reachedByMost(counts)
	return findingIf(float64(len(up)) < usual && (len(up) > 0 || onBoard), fmt.Sprintf("%d of its NVLinks are up, and %g of most GPUs like it", len(up), usual))
}

func (v *view) gpusLike(d *model.GPU) []*gpuView {
	return slices.DeleteFunc(slices.Clone(v.gpus), func(g *gpuView) bool { return g.nvml == nil || g.nvml.Model != d.Model })
}

func nvlinkBitErrors(_ *view, d *model.GPU) *model.Finding {
	ratio := d.Values.Wear.BitErrorRatio[model.BitErrorsEffective]
	return findingIf(ratio > maxBitErrorRatio, fmt.Sprintf("its worst NVLink has a bit error ratio of %.2g after correction", ratio))
}

// judgeC2C goes by like GPUs, since a module may be built with links to spare.
func judgeC2C(v *view, r *report) {
	eachGPU(func(v *view, d *model.GPU) *model.Finding {
		var peers peerValues
		for _, g := range v.gpusLike(d) {
			peers.add(c2cLinksUp(g))
		}
		up := c2cLinksUp(v.gpuAt(d.Address))
		if up == nil || len(d.Values.C2CLinks) == 0 {
			return nil
		}
		usual := peers.usual(r, d.Address, *up)
		return findingIf(*up < usual, fmt.Sprintf("%g of its links to the CPU are up, and %g of most GPUs like it", *up, usual))
	}, model.TopicC2C)(v, r)
}

// c2cLinksUp is nil if they could not be read.
func c2cLinksUp(g *gpuView) *float64 {
	if _, failed := g.nvml.FailedTopics[model.TopicC2C]; failed || !g.answering() {
		return nil
	}
	return new(float64(len(slices.DeleteFunc(slices.Clone(g.nvml.Values.C2CLinks), func(link model.C2CLink) bool { return !link.Up }))))
}
