package collector

import (
	"fmt"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"gpu_node_exporter/internal/model"
)

func TestSeriesAreSortedAndNoneComesTwice(t *testing.T) {
	// The last two are spelled alike once they are made printable.
	devices := func(*model.Evaluation) []string { return []string{"b", "a", "\x01", `\x01`} }
	names := newTable([]string{"device"}, devices, func(name string) []string { return []string{name} },
		gauge("length", "The name's length.", func(name string) *int { return new(len(name)) }))
	c := &Collector{Name: "test", tables: []table{names}, failed: func(*model.Evaluation) bool { return false }}
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(c.For(&model.Evaluation{Snapshot: &model.Snapshot{}}))
	families, err := registry.Gather()
	got := ""
	for _, metric := range families[0].Metric {
		got += fmt.Sprintf("%s=%g ", metric.Label[0].GetValue(), metric.Gauge.GetValue())
	}
	if got != `\x01=1 a=1 b=1 ` || err == nil {
		t.Error(got, err)
	}
}
