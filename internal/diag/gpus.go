package diag

import (
	"fmt"
	"slices"
	"time"

	"gpu_node_exporter/internal/diag/load"
	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/pcie"
	"gpu_node_exporter/internal/sys/inflight"
)

// maxHangs ends a test that takes parts in turn, since each costs a whole timeout.
const (
	maxHangs     = 3
	tooManyHangs = "skipped after several hangs"
)

func (r *run) allGPUsAtOnce(t test) []row {
	return r.gpuRows(t, inflight.Map(r.gpus, func(g *target) outcome { return r.measureGPU(t, g, r.duration(t)) }))
}

// gpusInTurn is for copies that would otherwise share a switch's uplink.
func (r *run) gpusInTurn(t test) []row {
	var outcomes []outcome
	share, hangs := r.duration(t)/time.Duration(max(1, len(r.fitGPUs()))), 0
	for _, g := range r.gpus {
		o := skipped(tooManyHangs)
		if hangs < maxHangs {
			o = r.measureGPU(t, g, share)
		}
		if outcomes = append(outcomes, o); o.hung {
			hangs++
		}
	}
	return r.gpuRows(t, outcomes)
}

func (r *run) measureGPU(t test, g *target, duration time.Duration) outcome {
	if g.skipReason != "" {
		return skipped(g.skipReason)
	}
	o, _ := r.ask(&g.session, load.Request{Test: t.name, Duration: duration}, g)
	if o.hung {
		g.skipReason = "not loaded after a hang in " + t.name
	}
	device := model.OrZero(r.first.GPU.Device(g.Address))
	o.minimum, o.rating, o.model = r.before.Options.DiagMinimums[t.name], ratedSpeed(t.name, device), g.Model
	switch {
	case t.name == model.TestHostCopy:
		o.capacity = r.hostCapacity(g.Address)
		o.peerGroup = fmt.Sprint(g.Model, o.capacity)
	case g.Model != "":
		o.peerGroup = fmt.Sprint(g.Model, model.OrZero(device.Values.PowerLimitWatts), model.OrZero(device.Values.ECCMode).Current)
	}
	return o
}

func (r *run) gpuRows(t test, outcomes []outcome) (rows []row) {
	if len(r.gpus) == 0 {
		return forNode(notApplicable(load.ErrNoGPU.Error()))
	}
	for i, o := range rateSpeeds(t, r.allowForSoftwareFaults(t, outcomes)) {
		rows = append(rows, r.gpus[i].row(o))
	}
	return rows
}

// allowForSoftwareFaults blames no GPU for what may be the driver or a library: a hang of several
// where none got through, or an error where no other of its model got through.
func (r *run) allowForSoftwareFaults(t test, outcomes []outcome) []outcome {
	hangs := len(filter(outcomes, func(o outcome) bool { return o.hung }))
	common := hangs > 1 && !slices.ContainsFunc(outcomes, func(o outcome) bool { return o.value > 0 })
	for i, o := range outcomes {
		if o.hung && (common || o.status == model.TestSkipped) {
			outcomes[i] = o.inconclusive()
			r.result.AddError(fmt.Errorf("the driver hung in %s", t.name))
		}
		if o.aborted && !slices.ContainsFunc(outcomes, func(other outcome) bool { return other.value > 0 && other.model == o.model }) {
			outcomes[i] = o.inconclusive()
		}
	}
	return outcomes
}

// hostCapacity is zero if unknown, and under confidential computing, where the CPU encrypts each copy.
func (r *run) hostCapacity(address string) float64 {
	if r.first.GPU.Confidential {
		return 0
	}
	return r.pcieCapacity(address)
}

// pcieCapacity is what the narrowest link above a device should carry, or zero if that is unknown.
func (r *run) pcieCapacity(address string) (least float64) {
	for _, link := range r.first.DataLinks(r.first.PCI.Endpoint(address)) {
		speed, width := link.Best()
		if r.toleratesSlowLink(link.Lower) {
			speed, width = link.Lower.Speed, link.Lower.Width
		}
		if speed == nil || width == nil {
			return 0
		}
		if capacity := pcie.Capacity(pcie.Generation(*speed), int(*width)); least == 0 || capacity < least {
			least = capacity
		}
	}
	return least
}

// toleratesSlowLink follows the site's configuration, since the site may know that a slot is narrower or slower than its port says.
func (r *run) toleratesSlowLink(lower *model.PCIDevice) bool {
	const check = "pcie_link_degraded"
	return r.before.Options.Checks[check] == health.Ignore || slices.ContainsFunc(r.before.Health.Findings, func(f model.Finding) bool {
		return f.Check == check && f.Device.Address() == lower.Address && f.Severity == model.Advice
	})
}
