//go:build bench

// Package bench measures the real binary against its peers. Each figure is a ratio from one run.
package bench

import (
	"fmt"
	"math"
	"slices"
	"testing"
)

type figure struct {
	name      string
	value     float64
	low, high float64
	detail    string
}

func atMost(name string, value, limit float64, detail string) figure {
	return figure{name, value, math.Inf(-1), limit, fmt.Sprintf("at most %g; %s", limit, detail)}
}

func atLeast(name string, value, limit float64, detail string) figure {
	return figure{name, value, limit, math.Inf(1), fmt.Sprintf("at least %g; %s", limit, detail)}
}

func unlimited(name string, value float64, detail string) figure {
	return figure{name, value, math.Inf(-1), math.Inf(1), detail}
}

// missed is also true for a value that is not a number.
func (f figure) missed() bool { return !(f.value >= f.low && f.value <= f.high) }

// judge prints the figures, and fails for each that misses its limit.
func judge(b *testing.B, figures ...figure) {
	for _, f := range figures {
		fmt.Printf("%-44s %7.4g  %s\n", f.name, f.value, f.detail)
		if f.missed() {
			b.Errorf("%s misses its limit", f.name)
		}
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
