package health

import (
	"fmt"
	"strings"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/kernlog"
)

// registrationGrace allows for several tries, which come every 5 s from each start of a GPU.
const registrationGrace = 30 * time.Second

func fabricFailed(_ *view, d *model.GPU) *model.Finding {
	fabric := model.OrZero(d.Values.Fabric)
	return findingIf(fabric.State == model.FabricFailed, "it could not join the NVSwitch fabric: "+fabric.Failure)
}

// judgeRegistration includes "in progress", where a GPU stays while no fabric manager answers.
func judgeRegistration(v *view, r *report) {
	eachGPU(func(v *view, d *model.GPU) *model.Finding {
		if v.within(registrationGrace, v.memory.Boot.Devices[d.Address].RegisteringSince) {
			r.unknown(d.Address, model.Starting)
			return nil
		}
		state := model.OrZero(d.Values.Fabric).State
		return findingIf(state == model.FabricNotStarted || state == model.FabricInProgress, "it has not joined the NVSwitch fabric, whose state is "+state)
	}, model.TopicFabric)(v, r)
}

func judgeFabricHealth(v *view, r *report) {
	if v.Events == nil {
		r.skip("")
	}
	for _, entry := range v.standingFaults(kernlog.NVLinkDiscovery) {
		r.loggedFault("", entry)
	}
	eachGPU(func(v *view, d *model.GPU) *model.Finding {
		fabric := model.OrZero(d.Values.Fabric)
		if len(fabric.Problems) > 0 {
			return &model.Finding{Evidence: "the driver says of its fabric: " + strings.Join(fabric.Problems, ", ")}
		}
		if fabric.Clique == nil {
			return nil
		}
		gpus, alike, unread := v.managedGPUs(), 0, 0
		for _, g := range gpus {
			switch other := model.OrZero(model.OrZero(g.nvml).Values.Fabric); {
			case other.Clique == nil:
				unread++
			case other.Cluster == fabric.Cluster && *other.Clique == *fabric.Clique:
				alike++
			}
		}
		if 2*alike < len(gpus) && unread > 0 {
			r.skip(d.Address)
		}
		return findingIf(2*(alike+unread) < len(gpus), fmt.Sprintf("it is in clique %d, apart from most GPUs of the node", *fabric.Clique))
	}, model.TopicFabric)(v, r)
}
