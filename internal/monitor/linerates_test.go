package monitor

import (
	"slices"
	"testing"
	"time"

	"gpu_node_exporter/internal/model"
)

func TestLineRatesReachOnlyFromReadingToReading(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	var rates LineRates
	read := func(second int64, capacity *float64) {
		gpu := &model.GPU{GPUIdentity: model.GPUIdentity{Address: "a"}, Traffic: &model.Traffic{Capacity: capacity}}
		rates = rates.after(&model.Snapshot{Time: at(second), GPU: &model.GPUReading{Devices: []*model.GPU{gpu}}})
	}
	read(0, new(32.0))
	read(50, new(63.0))
	published := rates
	read(65, new(63.0))
	read(80, new(4.0))
	read(79, new(63.0))
	read(95, nil)
	read(110, new(4.0))
	if want := []LineRate{{at(50), at(65), 63, false}, {at(80), at(80), 4, true}, {at(110), at(110), 4, false}}; !slices.Equal(rates["a"], want) {
		t.Errorf("%v, want %v", rates["a"], want)
	}
	if !published["a"][1].To.Equal(at(50)) {
		t.Errorf("what a viewer holds has changed to %v", published)
	}
}
