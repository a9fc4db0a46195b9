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
}

// after takes in a reading.
func (before LineRates) after(s *model.Snapshot) LineRates {
	if s.GPU == nil {
		return before
	}
	rates := LineRates{}
	for _, d := range s.GPU.Devices {
		kept := slices.DeleteFunc(slices.Clone(before[d.Address]), func(r LineRate) bool { return s.Time.Sub(r.To) > model.TraceSpan })
		capacity, last := model.OrZero(d.Traffic).Capacity, len(kept)-1
		switch {
		case capacity == nil:
		case last >= 0 && s.Time.Before(kept[last].To): // scrapes that overlap can end in any order
		case last >= 0 && kept[last].BytesPerSecond == *capacity:
			kept[last].To = s.Time
		default:
			kept = append(kept, LineRate{s.Time, s.Time, *capacity})
		}
		rates[d.Address] = kept
	}
	return rates
}
