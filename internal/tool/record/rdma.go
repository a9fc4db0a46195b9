package record

import (
	"maps"
	"slices"
	"strings"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/tool/recording"
)

type portTracker struct {
	received, transmitted counter
	// active is the last state that was known.
	active bool
}

// portRows has a row for every port seen so far, including those whose card is silent or gone.
func (t *tracker) portRows(s *model.Snapshot) (rows []recording.Row) {
	ports := map[string]*model.Port{}
	for _, device := range s.RDMA.Devices {
		for i, port := range device.Ports {
			name := device.Name + "/" + port.Number
			ports[name] = &device.Ports[i]
			if t.ports[name] == nil {
				t.ports[name] = &portTracker{}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.ports)) {
		p, row := t.ports[name], recording.Row{Kind: recording.RDMA, Device: name}
		if port := ports[name]; port != nil {
			row.Status = port.State
			row.Put(recording.RDMARx, p.received.rate(bytesOf(port, "port_rcv_data"), s.Time, t.longestStep))
			row.Put(recording.RDMATx, p.transmitted.rate(bytesOf(port, "port_xmit_data"), s.Time, t.longestStep))
		} else {
			row.Status = absence(s.RDMA, name)
		}
		rows = append(rows, row)
		switch row.Status {
		case model.PortActive, model.PortActiveDefer:
			p.active = true
		case model.PortDown, model.PortInit, recording.Lost:
			if p.active {
				rows = append(rows, t.faultOf(row, recording.RDMAPortDown, 1))
			}
			p.active = false
		}
	}
	return rows
}

// bytesOf is nil for a counter that has stopped at its maximum, whose rate would read as zero.
func bytesOf(port *model.Port, counter string) *float64 {
	if slices.Contains(port.StuckCounters, counter) {
		return nil
	}
	return model.ValueOf(port.Counters, counter)
}

func absence(r *model.RDMAReading, port string) string {
	name, _, _ := strings.Cut(port, "/")
	listed := slices.ContainsFunc(r.Devices, func(d *model.RDMADevice) bool { return d.Name == name })
	if listed || r.Failure != nil && len(r.Devices) == 0 {
		return recording.NoAnswer
	}
	return recording.Lost
}
