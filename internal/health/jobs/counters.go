package jobs

import (
	"cmp"
	"strings"

	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
)

// counts holds a part's counters as of one reading. One that could not be read is nil.
type counts map[model.Counter]*float64

func isTime(c model.Counter) bool { return strings.HasSuffix(string(c), "_seconds") }

// countsOfGPU takes nil for a GPU that NVML does not list.
func countsOfGPU(d *model.GPU) counts {
	if d == nil || d.Status != model.GPUAnswering {
		d = &model.GPU{}
	}
	v, flows := &d.Values, model.OrZero(d.Traffic).Flows
	c := counts{
		model.HardwareThermalSeconds:  model.ValueOf(v.ThrottledSeconds, model.ReasonHardwareThermal),
		model.ThermalSeconds:          cmp.Or(model.ValueOf(v.ThrottledSeconds, "sw_thermal"), model.ValueOf(v.ThrottledSeconds, "thermal")),
		model.PowerBrakeSeconds:       model.ValueOf(v.ThrottledSeconds, model.ReasonPowerBrake),
		model.PowerCapSeconds:         model.ValueOf(v.ThrottledSeconds, "sw_power_cap"),
		model.CorrectedMemoryErrors:   model.ValueOf(v.VolatileECC, model.Corrected),
		model.UncorrectedMemoryErrors: model.ValueOf(v.VolatileECC, model.Uncorrected),
		model.PCIeReplays:             v.PCIeReplays,
		model.SaturatedRxSeconds:      flows[model.Receive].NearCapacitySeconds,
		model.SaturatedTxSeconds:      flows[model.Transmit].NearCapacitySeconds,
		model.LinkErrors:              nil,
		model.LinkLosses:              nil,
	}
	for _, count := range v.NVLink.Errors {
		c.add(model.LinkErrors, count)
	}
	// Each rise of the number of links that are down is a loss.
	for _, link := range v.NVLink.Links {
		if c.add(model.LinkLosses, 0); !link.Up {
			c.add(model.LinkLosses, 1)
		}
	}
	return c
}

// countsOfPort takes nil for a port that is gone.
func countsOfPort(port *model.Port) counts {
	p := model.OrZero(port)
	c := counts{
		model.LinkErrors: nil, model.LinkLosses: nil,
		model.RDMARetries: model.ValueOf(p.Counters, model.Retries), model.RDMARetriesExhausted: model.ValueOf(p.Counters, model.RetriesExhausted),
	}
	for _, name := range []string{"symbol_error", "port_rcv_errors", "link_error_recovery"} {
		if count, read := p.Counters[name]; read {
			c.add(model.LinkErrors, count)
		}
	}
	for _, i := range p.Interfaces {
		if i.CarrierLosses != nil {
			c.add(model.LinkLosses, float64(*i.CarrierLosses))
		}
	}
	c[model.LinkLosses] = cmp.Or(c[model.LinkLosses], model.ValueOf(p.Counters, inventory.LinkDowned))
	return c
}

func (c counts) add(counter model.Counter, n float64) { c[counter] = new(model.OrZero(c[counter]) + n) }
