package monitor

import (
	"slices"
	"time"

	"gpu_node_exporter/internal/model"
)

// LineRates holds by PCI address what each GPU's link could carry in the last minute, oldest first. It is replaced, never changed.
type LineRates map[string][]LineRate

// LineRate is one that all readings from one time to another have shown.
type LineRate struct {
	From, To       time.Time
	BytesPerSecond float64
	// ended is set once a reading has shown none.
	ended bool
}

func (before LineRates) after(s *model.Snapshot) LineRates {
	if s.GPU == nil {
		return before
	}
	rates := LineRates{}
	for _, d := range s.GPU.Devices {
		kept := slices.DeleteFunc(slices.Clone(before[d.Address]), func(r LineRate) bool { return s.Time.Sub(r.To) > model.TraceSpan })
		capacity, last := model.OrZero(d.Traffic).Capacity, len(kept)-1
		switch {
		case last >= 0 && s.Time.Before(kept[last].To): // scrapes that overlap can end in any order
		case last >= 0 && capacity == nil:
			kept[last].ended = true
		case last >= 0 && !kept[last].ended && kept[last].BytesPerSecond == *capacity:
			kept[last].To = s.Time
		case capacity != nil:
			kept = append(kept, LineRate{From: s.Time, To: s.Time, BytesPerSecond: *capacity})
		}
		rates[d.Address] = kept
	}
	return rates
}
