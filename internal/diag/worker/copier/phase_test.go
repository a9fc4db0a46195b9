package copier

import (
	"testing"
	"time"

	"gpu_node_exporter/internal/diag/load"
)

func TestSummarizeTakesNearestRanks(t *testing.T) {
	for _, want := range []load.Latency{
		{Copies: 1, Median: 1, P99: 1, Max: 1}, {Copies: 3, Median: 2, P99: 3, Max: 3}, {Copies: 200, Median: 100, P99: 198, Max: 200},
	} {
		var latencies []time.Duration
		for i := range want.Copies {
			latencies = append(latencies, time.Duration(want.Copies-i)*time.Second)
		}
		if got := summarize(latencies); *got != want {
			t.Errorf("got %+v, want %+v", *got, want)
		}
	}
	if got := summarize(nil); got != nil {
		t.Errorf("no copies give %+v", *got)
	}
}
