package kubernetes

import (
	"testing"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/verdict"
)

func TestARebootWaitsForTheJobsThatTheFaultHasLeftAlone(t *testing.T) {
	finding := func(device string, todo action.Action, jobs ...string) verdict.Finding {
		return verdict.Finding{Check: "xid", Severity: model.Critical, Device: model.ParseDevice(device), Action: todo, Jobs: jobs}
	}
	contained := finding("g1", action.ResetGPU, "ml/train")
	contained.JobsCanFinish = true
	on := func(gpus ...string) *model.OwnersReading {
		owners := &model.OwnersReading{}
		for _, gpu := range gpus {
			owners.Pods = append(owners.Pods, model.Pod{Address: gpu, Namespace: "ml", Name: "train"})
		}
		return owners
	}
	for name, c := range map[string]struct {
		finding verdict.Finding
		owners  *model.OwnersReading
		want    string
	}{
		"an idle node":                   {finding("g1", action.ResetGPU), on(), "True Xid"},
		"a pod on the broken GPU":        {finding("g1", action.ResetGPU), on("g1"), "True Xid"},
		"one that has another GPU too":   {finding("g1", action.ResetGPU, "ml/train"), on("g1", "g2"), "True Xid"},
		"one on another GPU alone":       {finding("g1", action.ResetGPU), on("g2"), "False WaitingForJobs"},
		"a batch job on another GPU":     {finding("g1", action.RebootNode), &model.OwnersReading{Jobs: []model.Job{{Address: "g2", ID: "7"}}}, "False WaitingForJobs"},
		"an error that was contained":    {contained, on("g1"), "False WaitingForJobs"},
		"once its pod has ended":         {contained, on(), "True Xid"},
		"a fault of the whole node":      {finding("", action.RebootNode), nil, "True Xid"},
		"a fault that no reboot cures":   {finding("g1", action.ContactVendor), on(), "False RebootWouldNotHelp"},
		"a kubelet that does not answer": {finding("g1", action.ResetGPU), &model.OwnersReading{Failures: model.Failures{Failure: &model.Problem{}}}, "Unknown JobsUnknown"},
	} {
		if got := rebootState(verdict.Because([]verdict.Finding{c.finding}), c.owners); got.Status+" "+got.Reason != c.want {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestARebootIsNotRuledOutWhileTheNodeMayHaveFurtherFaults(t *testing.T) {
	cable := verdict.Finding{Check: "rdma_port_down", Severity: model.Critical, Action: action.CheckCable}
	v := verdict.Verdict{Status: model.StatusCritical, Findings: []verdict.Finding{cable}, Unknown: []verdict.Unchecked{{Unknown: model.Unknown{Check: "xid", Reason: model.Unreadable}}}}
	if got := rebootState(v.Decide(verdict.Policy{UnhealthyOn: model.Critical}), &model.OwnersReading{}); got.Status != "Unknown" {
		t.Errorf("got %+v", got)
	}
}
