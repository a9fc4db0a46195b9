//go:build bench

// Package bench measures the real binary against its peers. Each figure is a ratio from one run.
package bench

import (
	"fmt"
	"math"
	"slices"
	"testing"
)

// tries is how often in a row a figure must miss its limit to fail the run. One miss may be the machine's noise.
const tries = 3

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

// judge prints what measure gives, and measures anew while some figure has missed its limit each time.
func judge(b *testing.B, measure func(*testing.B) []figure) {
	misses := map[string]int{}
	for try, again := 1, true; again; try++ {
		again = false
		// Each try is a benchmark of its own, so that its processes end with it.
		b.Run(fmt.Sprint("try", try), func(b *testing.B) {
			for _, f := range measure(b) {
				verdict := ""
				if f.missed() {
					verdict = "MISSED"
					misses[f.name]++
				}
				fmt.Printf("%-44s %7.4g  %-6s %s\n", f.name, f.value, verdict, f.detail)
				again = again || misses[f.name] == try && try < tries
			}
		})
	}
	for name, count := range misses {
		if count == tries {
			b.Errorf("%s missed its limit %d times in a row", name, tries)
		}
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
