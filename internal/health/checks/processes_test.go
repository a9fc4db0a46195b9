package checks

import (
	"strings"
	"testing"
	"time"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/test/harness"
)

// runs puts processes on GPU 1.
func runs(processes ...model.Process) func(*node) {
	return func(n *node) {
		n.Owners = &model.OwnersReading{}
		for i, p := range processes {
			p.Address, p.PID = gpuAddress(1), max(p.PID, uint32(40+i))
			n.Owners.Processes = append(n.Owners.Processes, p)
			n.values(1).Processes = append(n.values(1).Processes, p.GPUProcess)
		}
		n.values(1).ProcessCount = new(len(processes))
	}
}

var (
	leftByJob   = model.Process{Name: "python", Job: "71", Outlived: model.SlurmJob, OutlivedSince: bootTime}
	killedByJob = model.Process{Name: "python", State: "D", Outlived: model.SlurmJob, OutlivedSince: bootTime, ExitingSince: bootTime}
	leftByPod   = model.Process{Name: "a,b", Namespace: "ml", Pod: "train", Outlived: model.KubernetesPod, OutlivedSince: bootTime}
	killed      = model.Process{Name: "python", State: "D", ExitingSince: bootTime}
	inDriver    = model.Process{Name: "python", State: "D", WaitsIn: "os_acquire_mutex", WaitingSince: bootTime}
)

const (
	leftover     = "gpu_process_leftover g1.0"
	stuckProcess = "gpu_process_stuck g1.0"
	notPermitted = "gpu_process_stuck?no_privilege, gpu_process_leftover?no_privilege"
)

var processScenarios = map[string]scenario{
	"a process outlives its job": {is(leftover, runs(leftByJob)), is("", runs())},
	"a killed process outlives its job": {
		is("", runs(killedByJob)), is(leftover+" reboot_node", runs(killedByJob)).after(exitGrace), is(stuckProcess, runs(killedByJob)).after(stuckAfter), is("", runs()),
	},
	"a process outlives its pod": {is("", runs(leftByPod)).after(time.Minute), is(leftover, runs(leftByPod)).after(podGrace)},
	"a slow teardown":            {is("", runs(killed)).after(time.Minute), is("", runs()).after(time.Hour)},
	"a process cannot exit":      {is(stuckProcess, runs(killed)).after(stuckAfter), is("", runs())},
	"a wait in the driver":       {is("", runs(inDriver)), is(stuckProcess, runs(inDriver)).after(stuckAfter)},
	"a long checkpoint":          {is("", runs(model.Process{Name: "python", State: "D"})).after(time.Hour)},
	"a restart times a stuck process again": {
		is(stuckProcess, runs(killed)).after(time.Hour),
		is(stuckProcess, runs(model.Process{ExitingSince: bootTime.Add(time.Hour)})).restarted(),
	},
	"only its own process holds a finding": {
		is(leftover, runs(leftByJob)),
		is(leftover, runs(model.Process{OwnerUnknown: true})),
		is(leftover, runs(model.Process{Unread: model.Unreadable})),
		is("", runs(model.Process{GPUProcess: model.GPUProcess{PID: 400}, OwnerUnknown: true})),
	},
	"unread processes hold a finding": {
		is(leftover, runs(leftByJob)), is(leftover), is(leftover, runs(), sets(func(v *model.GPUValues) { v.ProcessCount = nil })), is("", runs()),
	},
	"a hidden process": {is(notPermitted, runs(model.Process{Unread: model.NoPrivilege}))},
	"a PID namespace": {
		is(notPermitted, runs(), func(n *node) { n.Owners.Contained, n.values(1).Memory.Used = true, new(1e9) }),
	},
	"a refused list of processes": {
		is(notPermitted, runs(), func(n *node) {
			n.gpu(1).FailedTopics = map[model.Topic]model.Reason{model.TopicProcesses: model.NoPrivilege}
		}),
	},
}

func TestGoldenEvidenceOfProcesses(t *testing.T) {
	var evidence []string
	for _, change := range []func(*node){runs(leftByJob, leftByJob), runs(leftByPod), runs(model.Process{}, killed), runs(inDriver)} {
		n := healthyNode(bootTime.Add(time.Hour))
		change(n)
		r, _ := health.Evaluate(All, n.Snapshot, health.Memory{}, n.options)
		for _, f := range r.Findings {
			evidence = append(evidence, f.Evidence+"\n")
		}
	}
	harness.Golden(t, "fixtures/golden/process-evidence.txt", strings.Join(evidence, ""))
}

func TestCheckWaitsOnlyForAKilledProcessWhoseJobHasEnded(t *testing.T) {
	for p, want := range map[model.Process]bool{killedByJob: true, killed: false, leftByPod: false} {
		n := healthyNode(bootTime.Add(time.Second))
		runs(p)(n)
		if r, _ := health.Evaluate(All, n.Snapshot, health.Memory{}, n.options); r.Pending() != want || r.Status != model.StatusOK {
			t.Errorf("%+v: pending is %v, and the status %s", p, r.Pending(), r.Status)
		}
	}
}
