package jobs

import (
	"fmt"
	"testing"
	"time"

	"gpu_node_exporter/internal/health/checks"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
)

func minute(n int) time.Time { return time.Date(2027, 3, 4, 2, n, 0, 0, time.UTC) }

func TestWhichRecordsAnIDMatches(t *testing.T) {
	for pod, want := range map[string]bool{
		"train": true, "train-master-0": true, "train-worker-12": true, "train-workers-0-3-x7k2p": true, "train-3-x7k2p": true,
		"train2-worker-0": false, "train-big-worker-0": false, "train-big-workers-0-3-x7k2p": false, "pretrain-worker-0": false,
	} {
		r := model.JobRecord{Owner: model.Owner{Namespace: "ml", Pod: pod}}
		if (Query{ID: "ml/train"}).Matches(r) != want || (Query{ID: "train"}).Matches(r) != want || (Query{ID: "other/train"}).Matches(r) {
			t.Errorf("%s: want %v", pod, want)
		}
	}
	r := model.JobRecord{Owner: model.Owner{Job: "71"}, Last: minute(5)}
	if !(Query{ID: "71", Since: minute(5)}).Matches(r) || (Query{ID: "7"}).Matches(r) || (Query{ID: "71", Since: minute(6)}).Matches(r) {
		t.Error("a batch job is matched wrongly")
	}
}

// reading has one GPU, with a count of replays that is unread if it is negative.
func reading(at int, replays float64, owners model.OwnersReading) *model.Evaluation {
	gpu := &model.GPU{GPUIdentity: model.GPUIdentity{Address: "g1"}, Status: model.GPUAnswering}
	if gpu.Values.ThrottledSeconds = map[string]float64{"sw_thermal": float64(at)}; replays >= 0 {
		gpu.Values.PCIeReplays = &replays
	}
	return &model.Evaluation{Health: &model.Result{}, Snapshot: &model.Snapshot{
		Time: minute(at), Host: &model.HostReading{}, Owners: &owners, GPU: &model.GPUReading{State: model.NVMLAttached, Devices: []*model.GPU{gpu}},
	}}
}

func TestALedgerCountsOnlyWhatRoseUnderTheJob(t *testing.T) {
	busy := model.OwnersReading{
		Jobs: []model.Job{{Address: "g1", ID: "7"}}, Processes: []model.Process{{Address: "g1", Job: "7", GPUProcess: model.GPUProcess{GPUInstance: "2"}}},
	}
	failed := model.OwnersReading{Failures: model.Failures{Failure: &model.Problem{}}}
	var l Ledger
	var saved []model.JobRecord
	for _, e := range []*model.Evaluation{
		reading(0, 50, model.OwnersReading{}), reading(1, 100, busy), reading(2, -1, busy), reading(3, 104, failed), reading(2, 999, busy), // which is late
		reading(4, 0, busy), reading(5, 3, model.OwnersReading{}), reading(6, 70, model.OwnersReading{}),
	} {
		saved = append(saved, l.Observe(e)...)
	}
	first, last := saved[0], saved[len(saved)-1]
	if got := fmt.Sprint(last.Parts[0].Rose, last.Parts[0].GPUInstances); got != "map[pcie_replays:7 thermal_seconds:3] [2]" || len(l.Running()) > 0 ||
		first.Stay() != last.Stay() || last.Start != minute(1) || last.Last != minute(4) || last.End != minute(5) {
		t.Errorf("got %+v", last)
	}
	if len(first.Parts[0].Unread) != len(countsOfGPU(nil)) || len(last.Parts[0].Unread) != len(countsOfGPU(nil))-2 {
		t.Errorf("the unread counters are %v, and then %v", first.Parts[0].Unread, last.Parts[0].Unread)
	}
}

func TestWhatAnIncidentDoesToAJob(t *testing.T) {
	gpu := func(address string) model.Part {
		return model.Part{Kind: model.KindGPU, Address: address, Bridges: []string{"above " + address}}
	}
	on := func(part model.Part, check string, severity model.Severity, todo action.Action, at int) model.Incident {
		return model.Incident{Check: check, Severity: severity, Action: todo, Part: part, Device: model.PCIDeviceAt(part.Address), Start: minute(at)}
	}
	xid := func(code int, instances ...string) model.Incident {
		i := on(gpu("g1"), "xid", model.Warning, action.RestartApp, 15)
		i.Code, i.GPUInstances, i.End, i.Transient = code, instances, new(i.Start), true
		return i
	}
	lost := func(address string, at int) model.Incident {
		return on(gpu(address), "gpu_off_bus", model.Critical, action.PowerCycle, at)
	}
	over := lost("g1", 1)
	over.End = new(minute(9))
	nic := func(serves string) model.Incident {
		i := on(model.Part{Kind: model.KindNIC, Address: "n1", Serves: []string{serves}}, model.LinkLost, model.Warning, action.CheckCable, 20)
		i.Device = model.PortOf("mlx5_1", "1")
		return i
	}
	for name, c := range map[string]struct {
		incidents []model.Incident
		want      string
	}{
		"its GPU":                {[]model.Incident{lost("g1", 15)}, "stops hardware false;"},
		"before it came":         {[]model.Incident{lost("g1", 1)}, "stops hardware true;"},
		"over before it came":    {[]model.Incident{over}, ""},
		"after its end":          {[]model.Incident{lost("g1", 21)}, ""},
		"another GPU":            {[]model.Incident{lost("g2", 15)}, "  false;"},
		"its own instance":       {[]model.Incident{xid(94, "2")}, "stops hardware false;"},
		"its own code":           {[]model.Incident{xid(31, "2")}, "stops application false;"},
		"another instance":       {[]model.Incident{xid(94, "3"), on(gpu("g1"), "gpu_ecc_uncorrectable", model.Critical, action.ResetGPU, 15)}, "  false;  false;"},
		"its port, as it ends":   {[]model.Incident{nic("g1")}, "stops hardware false;"},
		"another GPU's port":     {[]model.Incident{nic("g2")}, "  false;"},
		"the bridge above it":    {[]model.Incident{on(model.Part{Address: "above g1"}, "pcie_link_degraded", model.Warning, action.Reseat, 1)}, "slows hardware true;"},
		"another bridge":         {[]model.Incident{on(model.Part{Address: "above g2"}, "pcie_link_degraded", model.Warning, action.Reseat, 1)}, "  false;"},
		"the driver":             {[]model.Incident{on(model.Part{}, "gpu_driver_hung", model.Critical, action.RebootNode, 15)}, "stops setup false;"},
		"a warning of no effect": {[]model.Incident{on(gpu("g1"), "gpu_inforom_corrupt", model.Warning, action.ContactVendor, 15)}, "  false;"},
		"the part's past":        {[]model.Incident{on(gpu("g1"), "repeated_fault", model.Critical, action.ContactVendor, 15)}, "  false;"},
	} {
		record := model.JobRecord{Start: minute(10), Last: minute(19), End: minute(20), Parts: []model.PartUse{{Device: model.PCIDeviceAt("g1"), GPUInstances: []string{"2"}}}}
		node, got := Node{Catalogue: checks.All, Parts: []model.Part{gpu("g1"), gpu("g2")}, History: model.History{Incidents: c.incidents}}, ""
		for _, i := range node.Answer(Query{}, []model.JobRecord{record}).Incidents {
			got += fmt.Sprintf("%s %s %v;", i.Effect, i.Kind, i.Inherited)
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestHowAStayWithoutAnEndHasEnded(t *testing.T) {
	stay := func(job, boot string, at int) model.JobRecord {
		return model.JobRecord{Owner: model.Owner{Job: job}, BootID: boot, Start: minute(at), Last: minute(at + 1)}
	}
	node, got := Node{BootID: "now", IsRunning: func(r model.JobRecord) bool { return r.Start.Equal(minute(9)) }}, ""
	for _, r := range node.Answer(Query{}, []model.JobRecord{stay("a", "old", 1), stay("b", "now", 3), stay("a", "now", 5), stay("a", "now", 9), stay("a", "now", 9)}).Records {
		got += string(r.Ending) + " "
	}
	if got != "rebooted unseen continued running " {
		t.Error(got)
	}
}
