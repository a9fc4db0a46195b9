package checks

import (
	"fmt"
	"strings"
	"testing"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/kernlog"
)

// tray makes each GPU a GB200 with a name that tells nothing, and with some of its links up.
func tray(nvlinks, c2cLinks int, hasFabric bool) func(*node) {
	return func(n *node) {
		for i := range nodeSize {
			n.endpoint(gpuAddress(i)).ID, n.gpu(i).Model, n.gpu(i).Rack = "10de:2941", "NVIDIA Graphics Device", model.Rack{Chassis: "C1", Tray: 4}
			values := n.values(i)
			values.NVLink.Links, values.C2CLinks, values.Fabric = nil, nil, nil
			for link := range 18 {
				values.NVLink.Links = append(values.NVLink.Links, model.NVLink{Number: link, Up: link < nvlinks})
			}
			for link := range 6 {
				values.C2CLinks = append(values.C2CLinks, model.C2CLink{Number: link, Up: link < c2cLinks})
			}
			if hasFabric {
				values.Fabric = &model.Fabric{State: model.FabricCompleted, Cluster: "5a", Clique: new(uint32(32766))}
			}
		}
	}
}

func onEachGPU(check string) string {
	return fmt.Sprintf("%s g0.0, %[1]s g1.0, %[1]s g2.0, %[1]s g3.0", check)
}

var wholeTray = tray(18, 5, true)

var rackScenarios = map[string]scenario{
	"no links and no fabric, with nothing remembered": {is(onEachGPU("nvlink_down"), tray(0, 5, false))},
	"a switch tray, with nothing remembered":          {is(onEachGPU("nvlink_down"), tray(16, 5, true))},
	"a link to the CPU on each GPU":                   {is(onEachGPU("c2c_link_down"), tray(18, 4, true))},
	"a fabric that is gone":                           {is("", tray(18, 5, false)), is("", wholeTray), is(onEachGPU("fabric_failed"), tray(18, 5, false)), is("", tray(18, 5, false), forgets("all"))},
}

func TestARacksVictimsGatherNoRepeatsAndItsAdviceFits(t *testing.T) {
	for _, c := range []struct {
		code, subcode int
		role          model.RackRole
	}{{145, 0, model.RackVictim}, {149, 21, model.RackVictim}, {149, 4, model.RackSuspect}} {
		result := scenario{is("xid g1.0", wholeTray, func(n *node) {
			fault := n.log(kernlog.Xid, "g1.0", c.code).Active
			fault.Action, fault.Subcode = action.ResetGPU, c.subcode
		})}.run(t)[0]
		f, incident := result.Findings[0], result.History.Incidents[0]
		if f.RackRole != c.role || (incident.Hardware || incident.Software) != (c.role == model.RackSuspect) || !strings.Contains(f.Where, "chassis C1, tray 4") {
			t.Errorf("%v: got %+v and %+v", c, f, incident)
		}
	}
	result := scenario{is("fabric_not_started g1.0", wholeTray, func(n *node) { n.values(1).Fabric.State = model.FabricNotStarted })}.run(t)[0]
	if advice := result.Findings[0].Advice; strings.Contains(advice, "nvidia-fabricmanager") {
		t.Error(advice)
	}
}
