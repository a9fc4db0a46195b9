package health

import (
	"reflect"
	"testing"
	"time"

	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
)

const gpuAddress = "0000:01:00.0"

func oneGPUAndOnePort() *model.Snapshot {
	return &model.Snapshot{
		Time: time.Unix(1e9, 0),
		Host: &model.HostReading{Boot: model.Boot{BootID: "boot"}},
		PCI: &model.PCIReading{
			Listed:    []string{gpuAddress},
			Endpoints: []model.Endpoint{{Address: gpuAddress, Kind: model.KindGPU, Path: []string{gpuAddress}}},
			Devices:   map[string]*model.PCIDevice{gpuAddress: {Address: gpuAddress, Driver: NVIDIADriver}},
		},
		GPU: &model.GPUReading{State: model.NVMLAttached, Devices: []*model.GPU{{
			GPUIdentity: model.GPUIdentity{Address: gpuAddress, UUID: "GPU-1"}, Status: model.GPUAnswering,
			Values: model.GPUValues{NVLink: model.NVLinks{Links: []model.NVLink{{Number: 3, Up: true}}}},
		}}},
		RDMA: &model.RDMAReading{Devices: []*model.RDMADevice{{Name: "rxe0", Ports: []model.Port{{Number: "1", State: model.PortActive}}}}},
	}
}

func catalogueOf(run func(*View, *Report)) Catalogue {
	return Catalogue{{Name: "test", Severity: model.Warning, Run: run, Remedies: []Remedy{{Action: action.ResetGPU, Advice: "Reset ADDRESS."}}}}
}

func TestACheckCannotChangeWhatIsRemembered(t *testing.T) {
	_, want := Evaluate(nil, oneGPUAndOnePort(), Memory{}, Options{})
	_, got := Evaluate(catalogueOf(func(v *View, _ *Report) {
		v.KnownPorts()[0] = inventory.KnownPort{}
		v.KnownGPUAt(gpuAddress).NVLinks[0] = 9
		v.Targets()[0].Part.UUID = "another"
		remembered := v.Remembered(gpuAddress)
		remembered.Throttling(model.ReasonPowerBrake).Value = 1
	}), oneGPUAndOnePort(), Memory{}, Options{})
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got\n%+v, want\n%+v", got, want)
	}
}

func TestAdviceNamesThePartAndCoversAnActionThatTheCheckLacks(t *testing.T) {
	for todo, want := range map[action.Action]string{action.ResetGPU: "Reset " + gpuAddress + ".", action.RebootNode: action.RebootNode.Sentence()} {
		result, _ := Evaluate(catalogueOf(func(_ *View, r *Report) {
			f := model.FindingAt(gpuAddress, "a fault")
			f.Action = todo
			r.Add(f)
		}), oneGPUAndOnePort(), Memory{}, Options{})
		if got := result.Findings[0].Advice; got != want {
			t.Errorf("%s: %q", todo, got)
		}
	}
}
