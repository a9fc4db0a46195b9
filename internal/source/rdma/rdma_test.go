package rdma

import (
	"slices"
	"testing"

	"gpu_node_exporter/internal/model"
)

var rates = map[string]float64{"400 Gb/sec (4X NDR)": 50e9, "2.5 Gb/sec (1X SDR)": 0.3125e9, "10 Gb/sec (4X)": 1.25e9, "0 GB/sec": 0, "NaN Gb/sec": 0}

func TestParseRate(t *testing.T) {
	for content, want := range rates {
		if got, err := parseRate(content); got != want || (err == nil) != (want != 0) {
			t.Errorf("%q: %v, %v", content, got, err)
		}
	}
}

func FuzzValues(f *testing.F) {
	for seed := range rates {
		f.Add(seed)
	}
	f.Add("4: ACTIVE")
	f.Fuzz(func(t *testing.T, content string) {
		_, _ = parseCounter(content)
		if rate, err := parseRate(content); err == nil && !(rate > 0 && rate < 1e300) {
			t.Errorf("rate %v", rate)
		}
		if state, err := enumParser(model.PortStates)(content); err == nil && !slices.Contains(model.PortStates, state) {
			t.Errorf("state %q", state)
		}
	})
}
