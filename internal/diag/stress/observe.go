package stress

import (
	"gpu_node_exporter/internal/diag/load"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/pcie"
)

// observation is what the node showed of one GPU during one phase.
type observation struct {
	first, last *model.Traffic
	peaks       [2]*float64
	// capacity and bottleneck are as last seen, since a link speeds up under load.
	capacity   *float64
	bottleneck *Bottleneck
	latest     *model.Snapshot
}

func (o *observation) add(s *model.Snapshot, address string, trace model.Trace) {
	o.capacity, o.bottleneck, o.latest = nil, nil, s
	if d := s.GPU.Device(address); d != nil && d.Traffic != nil {
		if o.first == nil {
			o.first = d.Traffic
		}
		o.last, o.capacity = d.Traffic, d.Traffic.Capacity
	}
	for direction, points := range trace {
		if peak := model.Peak(points); peak != nil && (o.peaks[direction] == nil || *peak > *o.peaks[direction]) {
			o.peaks[direction] = peak
		}
	}
	if s.AttachedByC2C(s.PCI.Endpoint(address)) {
		o.capacity = nil // the copies do not cross PCIe
	}
	links := s.DataLinks(s.PCI.Endpoint(address))
	if len(links) == 0 {
		return
	}
	if own := capacityOf(links[len(links)-1].Lower); own > 0 {
		o.capacity = &own
	}
	for _, link := range links[:len(links)-1] {
		capacity := capacityOf(link.Lower)
		if capacity > 0 && o.capacity != nil && capacity < *o.capacity && (o.bottleneck == nil || capacity < o.bottleneck.Capacity) {
			o.bottleneck = &Bottleneck{Address: link.Lower.Address, Capacity: capacity}
		}
	}
}

// capacityOf is zero if unknown.
func capacityOf(d *model.PCIDevice) float64 {
	if d == nil || d.Speed == nil || d.Width == nil {
		return 0
	}
	return pcie.Capacity(pcie.Generation(*d.Speed), int(*d.Width))
}

func (o *observation) phase(address string, streams int, directions []load.Direction, copies []load.Copies) Phase {
	p := Phase{Streams: streams, Capacity: o.capacity, Bottleneck: o.bottleneck}
	if streams > 0 && o.latest != nil {
		p.Degraded = degradedLinks(o.latest, address)
	}
	for i, direction := range directions {
		c, way := copies[i], samplerDirection(direction)
		flow := Flow{Direction: direction, Bytes: c.Bytes, Latency: c.Latency, SampledPeak: o.peaks[way]}
		if c.Took > 0 {
			flow.Rate = new(float64(c.Bytes) / c.Took.Seconds())
		}
		if o.first != nil {
			if first, last := o.first.Flows[way], o.last.Flows[way]; last.Seconds > first.Seconds {
				flow.SampledMean = new((last.Bytes - first.Bytes) / (last.Seconds - first.Seconds))
			}
		}
		p.Flows = append(p.Flows, flow)
	}
	return p
}
