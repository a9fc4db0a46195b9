package report

import (
	"maps"
	"math"
	"slices"
)

const (
	// maxDistinct is how many different values are kept exactly.
	maxDistinct = 1 << 13
	// firstDrop leaves 12 bits of a mantissa, which err by 0.012 % at most.
	firstDrop = 52 - 12
)

// distribution counts values. When too many differ, it rounds them all to fewer bits.
type distribution struct {
	counts  map[float64]uint64
	dropped uint
	samples uint64
	max     float64

	sum, weight float64
	// The samples without a weight of their own get the mean of the others.
	unweightedSum float64
	unweighted    uint64
}

// add takes a weight of zero as unknown.
func (d *distribution) add(value, weight float64) {
	if d.samples++; d.counts == nil {
		d.counts, d.max = map[float64]uint64{}, value
	}
	d.max = max(d.max, value)
	if weight > 0 {
		d.sum, d.weight = d.sum+value*weight, d.weight+weight
	} else {
		d.unweightedSum, d.unweighted = d.unweightedSum+value, d.unweighted+1
	}
	d.counts[d.round(value)]++
	for len(d.counts) > maxDistinct {
		d.dropped = max(d.dropped+1, firstDrop)
		coarser := make(map[float64]uint64)
		for value, count := range d.counts {
			coarser[d.round(value)] += count
		}
		d.counts = coarser
	}
}

func (d *distribution) round(value float64) float64 {
	unit := uint64(1) << d.dropped
	return math.Float64frombits((math.Float64bits(value) + unit/2) &^ (unit - 1))
}

func (d *distribution) summary() Summary {
	usual := 1.0
	if d.weight > 0 {
		usual = d.weight / float64(d.samples-d.unweighted)
	}
	values := slices.Sorted(maps.Keys(d.counts))
	return Summary{
		Mean:   tidy((d.sum + d.unweightedSum*usual) / (d.weight + float64(d.unweighted)*usual)),
		Median: tidy(d.quantile(values, 0.5)), P95: tidy(d.quantile(values, 0.95)), Max: tidy(d.max), Samples: d.samples,
	}
}

// quantile interpolates between two samples, as pandas and spreadsheets do.
func (d *distribution) quantile(values []float64, q float64) float64 {
	rank, fraction := math.Modf(q * float64(d.samples-1))
	low, high := d.ranked(values, uint64(rank)), d.ranked(values, uint64(rank)+1)
	return min(low+(high-low)*fraction, d.max)
}

func (d *distribution) ranked(values []float64, rank uint64) float64 {
	for _, value := range values {
		if rank < d.counts[value] {
			return value
		}
		rank -= d.counts[value]
	}
	return d.max
}
