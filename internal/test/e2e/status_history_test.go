package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor/state"
	"gpu_node_exporter/internal/test/harness"
)

func TestStatusPageKeepsAnIncidentsLastMinuteOverAReboot(t *testing.T) {
	t.Parallel()
	node, flag := harness.NewHGX(t), "--path.state="+t.TempDir()
	e := harness.Serve(t, node, flag)
	e.Await(harness.Healthy, harness.Between(1, 1e9, observedSeconds, inflowOf(node.GPUs[3])...))
	node.Break("gpu-off-bus", 3)
	saved := []string{"Incident 1", "NVRM: Xid (PCI:0000:5d:00): 79", "into the GPU", "97 % 64 / 80 GiB 61 °C 612 / 700 W 1980 MHz 68 °C"}
	statusAwaitAt(t, e.URL("/?incident=1"), append(saved, "open GPU fell off the bus", "power it off and on")...)
	e.Stop()
	node.Repair()
	node.Reboot()
	e = harness.Serve(t, node, flag)
	statusAwaitAt(t, e.URL("/?incident=1"), append(saved, "over GPU fell off the bus")...)
	for _, id := range []string{"2", "0", "-1", "", "one"} {
		if code, page, _ := harness.Get(e.URL("/?incident="+id), nil); code != http.StatusNotFound || !strings.Contains(page, "No such incident") {
			t.Errorf("incident %q has the status %d", id, code)
		}
	}
}

// pastIncidents makes a state directory with some incidents of a GPU, each with a reading of as many watts as its id.
func pastIncidents(t *testing.T, count uint64) string {
	dir, history := t.TempDir(), model.History{LastID: count}
	for id := uint64(1); id <= count; id++ {
		at := time.Now().Add(-time.Duration(1+count-id) * time.Hour)
		history.Incidents = append(history.Incidents, model.Incident{
			ID: id, Check: "xid", Severity: model.Warning, Summary: "An Xid", Start: at, End: new(at.Add(5 * time.Minute)), Jobs: []string{"4711"},
			Device: model.ParseDevice(faultyGPU), Part: model.Part{Kind: model.KindGPU, Address: faultyGPU, Index: new(3)},
		})
		reading := model.GPUReadingAt{At: at, Values: model.GPUValues{PowerWatts: new(float64(id))}}
		harness.Check(t, state.SaveLastMinute(dir, id, model.LastMinute{Readings: []model.GPUReadingAt{reading}}))
	}
	harness.Check(t, state.SaveHistory(dir, history))
	return dir
}

func TestStatusPageListsTheHistory(t *testing.T) {
	t.Parallel()
	e := harness.Serve(t, harness.NewHGX(t), "--path.state="+pastIncidents(t, 20))
	if words := statusAwait(t, e, "20: An Xid over GPU 3 0000:5d:00.0 warning", "ago 5 min 4711 19: An Xid", "All 20 incidents"); strings.Count(words, "An Xid") != 8 {
		t.Errorf("want the newest eight: %s", words)
	}
	if words := statusAwaitAt(t, e.URL("/?history"), " 1: An Xid"); strings.Count(words, "An Xid") != 20 {
		t.Errorf("want them all: %s", words)
	}
	// Viewers who ask at once each get their own.
	for id := 1; id <= 20; id++ {
		t.Run(fmt.Sprint(id), func(t *testing.T) {
			t.Parallel()
			mustContain(t, statusAwaitAt(t, e.URL(fmt.Sprint("/?incident=", id)), "Last readings"), fmt.Sprintf("– – – %d W – – –", id), "No trace has been saved")
		})
	}
}

func TestStatusPageWithBadFiles(t *testing.T) {
	t.Parallel()
	node, dir := harness.NewHGX(t), pastIncidents(t, 3)
	harness.Check(t, os.WriteFile(filepath.Join(dir, "incident-1.json.gz"), []byte("{"), 0o644))
	// A pipe that nobody writes to stands for a disk that hangs.
	hung := filepath.Join(dir, "incident-2.json.gz")
	harness.Check(t, os.Remove(hung))
	harness.Check(t, syscall.Mkfifo(hung, 0o644))
	pipe := harness.Must(os.OpenFile(hung, os.O_RDWR, 0))(t)
	e := harness.Serve(t, node, "--path.state="+dir)
	statusAwaitAt(t, e.URL("/?incident=1"), "An Xid", "The last minute cannot be read: ", "incident-1.json.gz is damaged")
	statusAwaitAt(t, e.URL("/?incident=2"), "An Xid", "The last minute cannot be read: no answer in time")
	statusAwait(t, e, "OK 8 GPUs", "2: An Xid")
	harness.Check(t, pipe.Close())
	statusAwaitAt(t, e.URL("/?incident=3"), " 3 W ")
	e.Stop()

	// The ids start again, so the files are those of other incidents.
	harness.Check(t, os.Rename(filepath.Join(dir, "incident-3.json.gz"), filepath.Join(dir, "incident-1.json.gz")))
	harness.Check(t, os.WriteFile(filepath.Join(dir, "history.json"), []byte("{"), 0o644))
	e = harness.Serve(t, node, "--path.state="+dir)
	node.Break("gpu-off-bus", 3)
	statusAwait(t, e, "The stored history could not be read")
	statusAwaitAt(t, e.URL("/?incident=1"), "GPU fell off the bus", "The last minute cannot be read: the history file is unusable")
}

func TestStatusPageShowsTheLastDiag(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	node.InstallCUDA()
	node.VacateAll()
	node.Set("3.cuda.stuck_at_1", highBit)
	runDiag(t, node, "--gpus=2,3", "--tests=memory").expect(t, 2, "fail memory "+faultyGPU)
	e := harness.Serve(t, node, diagState(node))
	const failed, passed = "memory fail GPU 3 (0000:5d:00.0)", "memory pass GPU 2 (0000:3a:00.0)"
	if words := statusAwait(t, e, "Last diag critical Level 2: ", failed, "diag_failed"); strings.Contains(words, passed) {
		t.Errorf("the main page lists what passed: %s", words)
	}
	statusAwaitAt(t, e.URL("/?diag"), failed, passed, " GiB ")
}
