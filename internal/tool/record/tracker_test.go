package record

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor"

	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/tool/recording"
)

const address = "0000:18:00.0"

func at(second int) time.Time { return time.Unix(1e9+int64(second), 0) }

func snapshot(second int, devices ...*model.GPU) *model.Snapshot {
	return &model.Snapshot{Time: at(second), GPU: &model.GPUReading{State: model.NVMLAttached, Devices: devices}, RDMA: &model.RDMAReading{}, Events: &model.EventsReading{}}
}

func device(status model.GPUStatus) *model.GPU {
	return &model.GPU{GPUIdentity: model.GPUIdentity{Address: address}, Status: status}
}

func cell(row recording.Row, m recording.Measure) string {
	if value, ok := row.Get(m); ok {
		return fmt.Sprint(value)
	}
	return ""
}

func faults(rows []recording.Row) (list []string) {
	for _, row := range rows {
		if row.Kind == recording.Fault {
			list = append(list, row.Fault+" "+cell(row, recording.FaultCount))
		}
	}
	return list
}

func TestCountersAcrossGapsAndResets(t *testing.T) {
	tracker := newTracker(time.Second)
	for _, step := range []struct {
		second       int
		count        float64
		energy, rate string
	}{
		{0, 1000, "", ""},
		{1, 1500, "500", "500"},
		{3, 2100, "600", "300"},
		{4, 50, "", ""},
		{5, 150, "100", "100"},
		{60, 950, "800", ""},
	} {
		d := device(model.GPUAnswering)
		d.Values = model.GPUValues{EnergyJoules: &step.count, NVLink: model.NVLinks{Bytes: map[string]float64{"rx": step.count}}}
		row := tracker.of(snapshot(step.second, d))[0]
		if energy, rate := cell(row, recording.Energy), cell(row, recording.NVLinkRx); energy != step.energy || rate != step.rate {
			t.Errorf("%+v: got the energy %q and the rate %q", step, energy, rate)
		}
	}
}

func TestOnlyALongSilenceIsAFaultAndOnlyOnce(t *testing.T) {
	tracker := newTracker(time.Second)
	tracker.of(snapshot(0, device(model.GPUAnswering)))
	stuck := device(model.GPUStuck)
	stuck.SilentSince = at(1)
	for i, want := range []int{0, 0, 1, 0} {
		if got := faults(tracker.of(snapshot(1+i, stuck))); len(got) != want {
			t.Errorf("after %d s of silence: got the faults %q", i, got)
		}
	}
	if got := faults(newTracker(time.Second).of(snapshot(0, device(model.GPULost)))); got != nil {
		t.Errorf("a GPU that was lost before the start gave %q", got)
	}
}

func TestACrashedLibraryIsAFaultAndAReleasedOneIsNot(t *testing.T) {
	for state, want := range map[model.NVMLState]int{model.NVMLFailed: 1, model.NVMLHung: 1, model.NVMLReleased: 0} {
		tracker := newTracker(time.Second)
		tracker.of(snapshot(0, device(model.GPUAnswering)))
		var got []string
		for second := 1; second < 6; second++ {
			s := snapshot(second, device(model.GPUUnlisted))
			s.GPU.State, s.GPU.SilentSince = state, at(1)
			got = append(got, faults(tracker.of(s))...)
		}
		if len(got) != want {
			t.Errorf("%s: got the faults %q", state, got)
		}
	}
}

func TestAFindingHasARowWhenItStartsChangesAndEnds(t *testing.T) {
	tracker := newTracker(time.Second)
	for _, step := range []struct {
		change   model.Change
		severity model.Severity
		status   model.Status
		want     string
	}{
		{model.Started, model.Warning, model.StatusWarning, "[mlx5_0/1 warning checks warning]"},
		{model.Recorded, "", model.StatusWarning, "[checks warning]"},
		{model.Changed, model.Critical, model.StatusCritical, "[mlx5_0/1 critical checks critical]"},
		{model.Ended, model.Critical, model.StatusOK, "[mlx5_0/1 ended checks ok]"},
	} {
		finding := model.Finding{Check: "rdma_port_down", Severity: step.severity, Device: model.PortOf("mlx5_0", "1"), PCIAddress: address}
		update := monitor.Update{Evaluation: &monitor.Evaluation{}, Transitions: []model.Transition{{Change: step.change, Finding: finding}}}
		update.Health = &model.Result{Status: step.status}
		var got []string
		for _, row := range tracker.checked(update) {
			got = append(got, row.Device, row.Status)
		}
		if fmt.Sprint(got) != step.want {
			t.Errorf("got %v, want %s", got, step.want)
		}
	}
}

func TestALogThatOpensLateBringsNoOldFaults(t *testing.T) {
	tracker := newTracker(time.Second)
	closed := snapshot(0)
	closed.Events.LogFailure = model.NewProblem(model.Unreadable, "not yet")
	tracker.of(closed)

	key, opened := kernlog.Key{Kind: kernlog.Xid, Address: address, Code: 13}, snapshot(2)
	opened.Events.Serial, opened.Events.Entries = 3, []model.LoggedFault{{Key: key, Count: 3}}
	opened.Events.Recent = []model.Occurrence{{Key: key}, {Key: key, At: at(-500)}, {Key: key, At: at(1)}}
	if got := faults(tracker.of(opened)); !slices.Equal(got, []string{"xid 1"}) {
		t.Errorf("got the faults %q", got)
	}
}

func TestAGPUThatIsSlowToReportItsAddressAfterAnAttachIsNotLost(t *testing.T) {
	for silentSince, want := range map[time.Time]string{at(1): recording.NoAnswer, {}: recording.Lost} {
		s := snapshot(1, device(model.GPUUnlisted))
		s.GPU.SilentSince = silentSince
		if got := newTracker(time.Second).of(s)[0].Status; got != want {
			t.Errorf("with NVML silent since %s, the status is %q", silentSince, got)
		}
	}
}
