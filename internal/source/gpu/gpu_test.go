package gpu

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"gpu_node_exporter/internal/model"
)

func TestThePeakIsOfTheLastMinuteAndTheTotalsStay(t *testing.T) {
	var m meter
	start := time.Now()
	for i, bytes := range []uint64{800e6, 20e6} {
		m.add(&Samples{Windows: Windows{}.Append(Window{Length: model.SampleInterval, Bytes: bytes})}, start.Add(time.Duration(i)*30*time.Second))
	}
	for after, want := range map[time.Duration]float64{59 * time.Second: 40e9, 61 * time.Second: 1e9, 91 * time.Second: 0} {
		flow := m.snapshot(start.Add(after)).Flows[model.Receive]
		if (flow.Peak == nil) != (want == 0) || want > 0 && *flow.Peak != want || flow.Bytes != 820e6 || flow.NearCapacitySeconds != nil {
			t.Errorf("after %s: %+v", after, flow)
		}
	}
}

func FuzzMessagesOfTheChild(f *testing.F) {
	f.Add(`{"Hello":{"State":"attached","Count":2}}` + "\n" + `{"Response":{"Identity":{"index":1,"pci_address":"0000:01:00.0"}}}` + "\n" +
		`{"Xid":{"Address":"0000:01:00.0","Code":13}}` + "\n" + `{"Samples":{"Address":"0000:01:00.0","Windows":"AQAFAAUAAA=="}}`)
	f.Fuzz(func(t *testing.T, stream string) {
		source := New(Options{OnXid: func(XidEvent) {}})
		p := &process{greeted: make(chan struct{}), deliver: source.deliver, changed: func() {}}
		for line := range strings.Lines(stream) {
			var message Message
			if json.Unmarshal([]byte(line), &message) != nil || p.receive(message) != nil {
				break
			}
		}
		for _, m := range source.meters {
			for _, flow := range m.snapshot(time.Now()).Flows {
				if !(flow.Seconds >= 0 && flow.Bytes >= 0) || flow.Buckets[len(model.RateBounds)-1] > flow.Windows {
					t.Errorf("got %+v", flow)
				}
			}
		}
	})
}
