package state

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"gpu_node_exporter/internal/health/checks"
	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"

	"golang.org/x/sys/unix"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/source/events"
)

// Whatever parses must also be safe to judge by, and to save again.
func FuzzStateFile(f *testing.F) {
	sample, err := os.ReadFile("../../../fixtures/state/version-1.json")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(sample)
	f.Fuzz(func(t *testing.T, content []byte) {
		state, err := parse(content)
		if err != nil {
			return
		}
		snapshot := &model.Snapshot{
			Time: time.Now(), Host: &model.HostReading{}, PCI: &model.PCIReading{}, RDMA: &model.RDMAReading{},
			Events: &model.EventsReading{EventCounts: events.NewLedger(state.Boot.Events, nil).Counts()},
		}
		_, memory := health.Evaluate(checks.All, snapshot, health.Restore(state.Inventory, state.Boot.Health, model.History{}), health.Options{})
		state.Inventory, state.Boot.Health = memory.Inventory, memory.Boot
		saved, err := json.Marshal(state)
		if _, again := parse(saved); err != nil || again != nil {
			t.Error(err, again)
		}
	})
}

func load(t *testing.T, sample string) State {
	t.Helper()
	content, err := os.ReadFile("../../../fixtures/state/" + sample)
	if err != nil {
		t.Fatal(err)
	}
	state, err := parse(content)
	if err != nil {
		t.Fatal(err)
	}
	return state
}

func TestEveryKeyOfVersion1IsMigrated(t *testing.T) {
	at := time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)
	got := load(t, "version-1-every-key.json")
	card, software := inventory.KnownPort{Address: "0000:19:00.0", Number: "1"}, inventory.KnownPort{RDMAName: "rxe0", Number: "1"}
	want := health.BootMemory{
		Held: []health.HeldFinding{{Finding: model.Finding{
			Check: "gpu_off_bus", Severity: model.Critical, Device: model.ParseDevice("0000:2a:00.0"), PCIAddress: "0000:2a:00.0", Evidence: "gone", Action: "reboot_node",
		}}},
		Devices: map[string]health.DeviceMemory{
			"0000:18:00.0": {
				AnsweredAfter: 7, RecoveredAfter: 5, RecoveringAfter: 7, SlowSpeedUnderLoad: 8e9,
				ThermalSlowdown: health.Growth{Value: 1.5, At: at}, PowerBrake: health.Growth{Value: 2.5}, NonFatalErrors: health.Growth{Value: 3, At: at},
			},
			"0000:15:01.0": {RootNonFatalErrors: health.Growth{Value: 4, At: at}},
		},
		DriverUnloaded: true, DriverReloadedAfter: 4,
		PortBaselines: []health.PortBaseline{{KnownPort: card, LinkDowned: 6}, {KnownPort: software}},
	}
	if !reflect.DeepEqual(got.Boot.Health, want) || !reflect.DeepEqual(got.Inventory.UnusedPorts, []inventory.KnownPort{card, software}) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestEachVersionSurvivesBeingSavedAgain(t *testing.T) {
	for _, sample := range []string{"version-1.json", "version-1-every-key.json", "version-2.json"} {
		state, dir := load(t, sample), t.TempDir()
		if err := Save(dir, state); err != nil {
			t.Fatal(err)
		}
		state.Version = Version
		if again, err := Load(dir); err != nil || !reflect.DeepEqual(again, state) || len(again.Boot.Health.Held) == 0 {
			t.Errorf("%s: %v, and\n%+v, not\n%+v", sample, err, again, state)
		}
	}
}

// A field that was renamed would be dropped in silence.
func TestEveryFieldOfVersion2IsKnown(t *testing.T) {
	file, err := os.Open("../../../fixtures/state/version-2.json")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	decoder := json.NewDecoder(file)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(new(State)); err != nil {
		t.Error(err)
	}
}

func TestAFullDiskCostsNoSave(t *testing.T) {
	dir := t.TempDir()
	if err := unix.Mount("none", dir, "tmpfs", 0, "size=64k"); err != nil {
		t.Skip("cannot mount a small file system:", err)
	}
	t.Cleanup(func() { _ = unix.Unmount(dir, 0) })
	for _, bootID := range []string{"first", "second", "third"} {
		if err := Save(dir, State{Boot: Boot{ID: bootID}}); err != nil {
			t.Fatal(err)
		}
		if got, err := Load(dir); err != nil || got.Boot.ID != bootID {
			t.Errorf("%+v, %v", got, err)
		}
		if err := os.WriteFile(filepath.Join(dir, bootID), make([]byte, 1<<20), 0o600); !errors.Is(err, unix.ENOSPC) {
			t.Fatal("the disk did not fill:", err)
		}
	}
}
