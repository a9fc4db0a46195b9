package checks

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
)

// scenario is a series of evaluations that share a memory.
type scenario []step

// step changes a healthy node. want is as describe spells the result.
type step struct {
	// at is the time since boot, if later than that of the step before.
	at     time.Duration
	change func(*node)
	want   string
	// restart takes the memory through a state file first, and reboot also drops what a reboot does.
	restart, reboot bool
}

const day = 24 * time.Hour

var healthy = step{}

func is(want string, changes ...func(*node)) step {
	return step{want: want, change: func(n *node) {
		for _, change := range changes {
			change(n)
		}
	}}
}

func (s step) after(sinceBoot time.Duration) step {
	s.at = sinceBoot
	return s
}

func (s step) restarted() step {
	s.restart = true
	return s
}

func (s step) rebooted() step {
	s.restart, s.reboot = true, true
	return s
}

// describe spells each finding as "CHECK DEVICE", with its severity and action if they are not the check's usual ones.
// Then come the unknowns, as "CHECK?REASON", or "many?REASON" for more than five.
// It leaves out the notice of a second incident, which any scenario that repeats a fault has. It has a test of its own.
func describe(r *model.Result) string {
	var parts []string
	for _, f := range r.Findings {
		if f.Check == secondIncidentCheck.Name {
			continue
		}
		words, check := []string{f.Check, f.Device.String()}, All.Lookup(f.Check)
		if f.Severity != check.Severity {
			words = append(words, string(f.Severity))
		}
		if f.Action != check.Remedies[0].Action {
			words = append(words, string(f.Action))
		}
		parts = append(parts, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
	}
	unknown := map[model.Reason][]string{}
	for _, u := range r.Unknown {
		if u.Check != secondIncidentCheck.Name {
			unknown[u.Reason] = append(unknown[u.Reason], u.Check+"?"+string(u.Reason))
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(unknown)) {
		if len(unknown[reason]) > 5 {
			unknown[reason] = []string{"many?" + string(reason)}
		}
		parts = append(parts, unknown[reason]...)
	}
	return strings.Join(parts, ", ")
}

func throughJSON[T any](t *testing.T, value T) (copied T) {
	t.Helper()
	content, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(content, &copied)
	}
	if err != nil {
		t.Fatal(err)
	}
	return copied
}

// run returns the result of each step.
func (s scenario) run(t *testing.T) (results []*model.Result) {
	t.Helper()
	var memory health.Memory
	now, boot := bootTime, "boot"
	for i, step := range s {
		now = slices.MaxFunc([]time.Time{now.Add(time.Second), bootTime.Add(step.at)}, time.Time.Compare)
		n := healthyNode(now)
		if step.reboot {
			memory.Boot, boot = health.BootMemory{}, boot+"+"
		}
		if step.restart {
			memory = health.Restore(throughJSON(t, memory.Inventory), throughJSON(t, memory.Boot), throughJSON(t, memory.History))
		}
		n.Host.BootID, n.memory = boot, memory
		if step.change != nil {
			step.change(n)
		}
		var result *model.Result
		result, memory = evaluateStrictly(t, n, memory)
		if got := describe(result); got != step.want {
			t.Errorf("step %d:\n got %s\nwant %s\n%+v", i+1, got, step.want, result.Findings)
		}
		results = append(results, result)
	}
	return results
}

// evaluateStrictly also holds each evaluation to what is true of all.
func evaluateStrictly(t *testing.T, n *node, before health.Memory) (*model.Result, health.Memory) {
	t.Helper()
	savedSnapshot, savedMemory := throughJSON(t, n.Snapshot), throughJSON(t, before)
	result, memory := health.Evaluate(All, n.Snapshot, before, n.options)
	if !reflect.DeepEqual(throughJSON(t, before), savedMemory) || !reflect.DeepEqual(throughJSON(t, n.Snapshot), savedSnapshot) {
		t.Error("the evaluation changed its input")
	}
	if replayed, _ := health.Evaluate(All, savedSnapshot, savedMemory, throughJSON(t, n.options)); !reflect.DeepEqual(replayed, result) {
		t.Errorf("after a trip through JSON the result is\n%+v, and not\n%+v", replayed, result)
	}
	for _, f := range result.Findings {
		advised := slices.ContainsFunc(All.Lookup(f.Check).Remedies, func(r health.Remedy) bool { return r.Action == f.Action })
		if !advised && !slices.Contains(All.Lookup(f.Check).LaterActions(), f.Action) || f.Evidence == "" || f.Start.IsZero() {
			t.Errorf("no remedy, evidence or start for %+v", f)
		}
	}
	return result, memory
}

func TestScenarios(t *testing.T) {
	found := map[string]bool{secondIncidentCheck.Name: true} // see describe
	for _, family := range []map[string]scenario{presenceScenarios, gpuScenarios, pcieScenarios, rdmaScenarios, fabricScenarios, hidingScenarios, repeatScenarios, policyScenarios, processScenarios, loggedScenarios, diagScenarios,
		requestScenarios, escalationScenarios, xidScenarios, switchedScenarios, survivalScenarios, kindScenarios, bmcScenarios, hostScenarios, rackScenarios, repairScenarios} {
		for name, s := range family {
			t.Run(name, func(t *testing.T) { s.run(t) })
			for _, step := range s {
				for finding := range strings.SplitSeq(step.want, ", ") {
					check, _, _ := strings.Cut(finding, " ")
					found[check] = true
				}
			}
		}
	}
	for _, check := range All {
		if !found[check.Name] {
			t.Errorf("no scenario gives %s", check.Name)
		}
	}
}

func TestTransitionsAndStarts(t *testing.T) {
	lostLink := func(n *node) { n.port(0).State, n.port(0).Counters[inventory.LinkDowned] = model.PortDown, 1 }
	results := scenario{
		is("rdma_port_down mlx5_0/1 warning, gpu_row_remap_pending g1.0", lostLink, remapPending),
		is("rdma_port_down mlx5_0/1 reboot_node, gpu_row_remap_pending g1.0", lostLink, remapPending, logs("nic_health", "n0.0", 0)).restarted(),
		is("xid g1.0", remapPending, logs("xid", "g1.0", 48)),
		is("gpu_row_remap_pending g1.0", remapPending),
		healthy,
	}.run(t)
	var got []string
	for _, r := range results {
		for _, change := range r.Transitions {
			got = append(got, fmt.Sprintf("%s %s %s since %s", change.Time.Sub(bootTime), change.Change, change.Finding.Check, change.Finding.Start.Sub(bootTime)))
		}
	}
	want := []string{
		"1s started gpu_row_remap_pending since 1s", "1s started rdma_port_down since 1s",
		"2s changed rdma_port_down since 1s",
		"3s ended rdma_port_down since 1s", "3s ended gpu_row_remap_pending since 1s", "3s started xid since 0s",
		"4s ended xid since 0s", "4s started gpu_row_remap_pending since 1s",
		"5s ended gpu_row_remap_pending since 1s",
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}

func TestStatusAndUp(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*node)
		status model.Status
		up     string
	}{
		"advice":                              {func(n *node) { n.values(0).Persistence = new(false) }, model.StatusOK, "map[g0.0:true g1.0:true g2.0:true g3.0:true]"},
		"a warning":                           {remapPending, model.StatusWarning, "map[g0.0:true g1.0:true g2.0:true g3.0:true]"},
		"a lost GPU":                          {lost, model.StatusCritical, "map[g0.0:true g1.0:false g2.0:true g3.0:true]"},
		"a late answer":                       {func(n *node) { stuck(n); n.gpu(1).Slow = true }, model.StatusUnknown, "map[g0.0:true g2.0:true g3.0:true]"},
		"a GPU on vfio":                       {onVFIO, model.StatusOK, "map[g0.0:true g2.0:true g3.0:true]"},
		"no privilege":                        {detached(model.NVMLDenied), model.StatusUnknown, "map[]"},
		"NVML released":                       {detached(model.NVMLReleased), model.StatusUnknown, "map[]"},
		"a refused call":                      {func(n *node) { n.gpu(1).FailedTopics = map[model.Topic]model.Reason{model.TopicECC: model.NoPrivilege} }, model.StatusUnknown, ""},
		"a refused call that could only warn": {fails(model.TopicThrottling, model.NoPrivilege), model.StatusOK, ""},
		"no right to read the log":            {noLog, model.StatusUnknown, ""},
		"a failed call":                       {func(n *node) { n.gpu(1).FailedTopics = map[model.Topic]model.Reason{model.TopicECC: model.Unreadable} }, model.StatusUnknown, ""},
	} {
		n := healthyNode(bootTime)
		c.change(n)
		if r, _ := health.Evaluate(All, n.Snapshot, health.Memory{}, n.options); r.Status != c.status || c.up != "" && fmt.Sprint(r.Up) != c.up {
			t.Errorf("%s: %s, with %v", name, r.Status, r.Up)
		}
	}
}
