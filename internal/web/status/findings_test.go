package status

import (
	"testing"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/kernlog"
)

const first, second = "0000:18:00.0", "0000:2a:00.0"

// twoGPUs has NVML say something of each, or nothing with an empty status.
func twoGPUs(reading model.GPUReading, statuses [2]model.GPUStatus, findings ...model.Finding) view {
	e := &model.Evaluation{Snapshot: &model.Snapshot{Time: time.Now(), GPU: &reading, PCI: &model.PCIReading{}}, Health: &model.Result{Findings: findings}}
	for i, address := range []string{first, second} {
		e.PCI.Endpoints = append(e.PCI.Endpoints, model.Endpoint{Address: address, Kind: model.KindGPU})
		e.Health.Parts = append(e.Health.Parts, model.Part{Address: address, Kind: model.KindGPU, Index: new(i)})
		if statuses[i] != "" {
			reading.Devices = append(reading.Devices, &model.GPU{GPUIdentity: model.GPUIdentity{Address: address}, Status: statuses[i]})
		}
	}
	return view{Evaluation: e}
}

func TestSilence(t *testing.T) {
	type statuses = [2]model.GPUStatus
	const driver, gpu1 = "The NVIDIA driver does not answer", "GPU 1 (0000:2a:00.0) does not answer"
	silent := func(state model.NVMLState, ago time.Duration) model.GPUReading {
		return model.GPUReading{State: state, SilentSince: time.Now().Add(-ago)}
	}
	attached := model.GPUReading{State: model.NVMLAttached}
	unresponsive := func(device string) model.Finding {
		return model.Finding{Check: "gpu_unresponsive", Severity: model.Critical, Device: model.ParseDevice(device)}
	}
	for name, c := range map[string]struct {
		view view
		want string
	}{
		"all answer":                  {twoGPUs(attached, statuses{model.GPUAnswering, model.GPUAnswering}), ""},
		"one is stuck":                {twoGPUs(attached, statuses{model.GPUAnswering, model.GPUStuck}), gpu1},
		"one never told its name":     {twoGPUs(silent(model.NVMLAttached, time.Hour), statuses{model.GPUAnswering}), gpu1},
		"all are stuck":               {twoGPUs(attached, statuses{model.GPUStuck, model.GPUStuck}), driver},
		"a start":                     {twoGPUs(silent(model.NVMLStarting, -time.Hour), statuses{}), ""},
		"a start that goes on":        {twoGPUs(silent(model.NVMLStarting, time.Minute), statuses{}), driver},
		"no library":                  {twoGPUs(silent(model.NVMLNoLibrary, time.Hour), statuses{}), ""},
		"a finding tells of the GPU":  {twoGPUs(attached, statuses{model.GPUAnswering, model.GPUStuck}, unresponsive(second)), ""},
		"a finding tells of them all": {twoGPUs(silent(model.NVMLHung, time.Hour), statuses{}, unresponsive("")), ""},
	} {
		if got := c.view.Silence(); got != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}

func TestLikeFindingsShareACard(t *testing.T) {
	of := func(check, device string) model.Finding {
		return model.Finding{Check: check, Severity: model.Critical, Device: model.ParseDevice(device), PCIAddress: device}
	}
	cards := twoGPUs(model.GPUReading{}, [2]model.GPUStatus{}, of("fabric_failed", first), of("xid", first), of("fabric_failed", second)).FindingCards()
	if len(cards) != 2 || len(cards[0].Findings) != 2 || cards[0].Findings[1].Device.Address() != second {
		t.Errorf("%+v", cards)
	}
	advice := func(index int, device string) model.Finding {
		return model.Finding{Check: "persistence_mode_off", Severity: model.Advice, Device: model.ParseDevice(device), Part: model.Part{Kind: model.KindGPU, Index: &index}}
	}
	cards = twoGPUs(model.GPUReading{}, [2]model.GPUStatus{}, advice(0, first), advice(1, second)).FindingCards()
	if len(cards) != 1 || len(cards[0].Findings) != 1 || cards[0].Findings[0].Place.Name != "GPU 0, GPU 1" {
		t.Errorf("%+v", cards)
	}
}

func TestALoggedFaultIsOverUnlessAFindingStandsForIt(t *testing.T) {
	xid := model.LoggedFault{Key: kernlog.Key{Kind: kernlog.Xid, Address: first, Code: 119}, Active: &model.ActiveFault{}}
	finding := func(check string, severity model.Severity, device string, logged ...kernlog.Key) model.Finding {
		return model.Finding{Check: check, Severity: severity, Device: model.PCIDeviceAt(device), PCIAddress: device, Logged: logged}
	}
	for name, c := range map[string]struct {
		entry   model.LoggedFault
		finding model.Finding
		want    string
	}{
		"quoted":               {xid, finding("xid", model.Warning, first, xid.Key), "xid"},
		"hidden":               {xid, finding("gpu_off_bus", model.Critical, first), "gpu_off_bus"},
		"ended by the log":     {model.LoggedFault{Key: xid.Key}, finding("gpu_off_bus", model.Critical, first), "over"},
		"an unrelated warning": {xid, finding("pcie_link_degraded", model.Warning, first), "over"},
		"another GPU's":        {xid, finding("xid", model.Critical, second, xid.Key), "over"},
	} {
		v := twoGPUs(model.GPUReading{}, [2]model.GPUStatus{}, c.finding)
		v.Events = &model.EventsReading{EventCounts: model.EventCounts{Entries: []model.LoggedFault{c.entry}}}
		if got := v.Logged().Rows[0].State.Word; got != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}
