package repair

import (
	"fmt"
	"testing"
	"time"

	"gpu_node_exporter/internal/model"
)

func TestWhichGPUsAreResetTogether(t *testing.T) {
	for name, c := range map[string]struct {
		id               string
		linked, switched bool
		manager          model.FabricManagerState
		device, want     string
	}{
		"V100 with NVLink":             {"10de:1db5", true, false, "", "b", "[[a b c]]"},
		"V100 without":                 {"10de:1db4", false, false, "", "b", "[[b]]"},
		"A100 with no switch":          {"10de:20b5", true, false, "", "b", "[[b]]"},
		"HGX A100":                     {"10de:20b2", true, true, model.FabricManagerReady, "b", "[[b]]"},
		"HGX A100 without its manager": {"10de:20b2", true, true, model.FabricManagerAbsent, "b", "[[a b c]]"},
		"HGX H100 without its manager": {"10de:2330", true, true, model.FabricManagerAbsent, "b", "[[b]]"},
		"a fault that names no GPU":    {"10de:2330", true, true, model.FabricManagerReady, "", "[[a b c]]"},
	} {
		e := &model.Evaluation{Health: &model.Result{}, Snapshot: &model.Snapshot{PCI: &model.PCIReading{Devices: map[string]*model.PCIDevice{}}, GPU: &model.GPUReading{FabricManager: c.manager}}}
		finding := model.FindingAt(c.device, "")
		for _, address := range []string{"a", "b", "c"} {
			part, gpu := model.Part{Kind: model.KindGPU, Address: address}, &model.GPU{GPUIdentity: model.GPUIdentity{Address: address}}
			if c.linked {
				gpu.Values.NVLink.Links = []model.NVLink{{Up: true}}
			}
			if address == c.device {
				finding.Part = part
			}
			e.Health.Parts, e.GPU.Devices, e.PCI.Devices[address] = append(e.Health.Parts, part), append(e.GPU.Devices, gpu), &model.PCIDevice{}
			e.PCI.Listed = append(e.PCI.Listed, address)
			e.PCI.Endpoints = append(e.PCI.Endpoints, model.Endpoint{Address: address, Kind: model.KindGPU, ID: c.id})
		}
		if c.switched {
			e.PCI.NVSwitches = []string{"s"}
		}
		groups, _ := resetGroups(e, []model.Finding{finding})
		got := make([][]string, len(groups))
		for i, group := range groups {
			for _, g := range group {
				got[i] = append(got[i], g.Address)
			}
		}
		if fmt.Sprint(got) != c.want {
			t.Errorf("%s: got %v, want %s", name, got, c.want)
		}
	}
}

func TestWhichAttemptsCount(t *testing.T) {
	now, fault := time.Now(), model.RepairFault{Device: model.PCIDeviceAt("a"), UUID: "GPU-1"}
	for name, c := range map[string]struct {
		age    time.Duration
		uuid   string
		status model.StepStatus
		want   int
	}{
		"the same card":          {71 * time.Hour, "GPU-1", model.StepDone, 1},
		"four days ago":          {96 * time.Hour, "GPU-1", model.StepDone, 0},
		"before a step backward": {-time.Hour, "GPU-1", model.StepFailed, 1},
		"the card it replaced":   {time.Hour, "GPU-2", model.StepDone, 0},
		"a reset that was held":  {time.Hour, "GPU-1", model.StepRefused, 0},
	} {
		earlier := model.Attempt{Start: now.Add(-c.age), Faults: []model.RepairFault{{Device: fault.Device, UUID: c.uuid}}, Steps: []model.RepairStep{{Name: model.StepReset, Status: c.status, Tries: 1}}}
		if got := attemptsFor(fault, []model.Attempt{earlier}, now); got != c.want {
			t.Errorf("%s: got %d", name, got)
		}
	}
}
