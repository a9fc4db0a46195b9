package collector

import (
	"fmt"
	"testing"
)

func TestSeriesAreSortedAndNoneComesTwice(t *testing.T) {
	names := newTable([]string{"device"}, nil, func(name string) []string { return []string{name} },
		gauge("length", "", func(name string) *int { return new(len(name)) }))
	got := ""
	// The last two are spelt alike once they are made printable.
	for _, metric := range names.families([]string{"b", "a", "\x01", `\x01`})[0].Metric {
		got += fmt.Sprintf("%s=%g ", metric.Label[0].GetValue(), metric.Gauge.GetValue())
	}
	if got != `\x01=1 a=1 b=1 ` {
		t.Error(got)
	}
}
