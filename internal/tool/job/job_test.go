package job

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"gpu_node_exporter/internal/health/jobs"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/cause"
	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/tool/logs"
)

func minute(n int) time.Time { return time.Date(2027, 3, 4, 2, n, 0, 0, time.UTC) }

// node has had the job from minute 10 to 50.
func node(target string, changes ...func(*jobs.Answer)) Node {
	answer := jobs.Answer{Host: target + ".example.org", Records: []jobs.Record{{Ending: jobs.Ended, JobRecord: model.JobRecord{
		Start: minute(10), Last: minute(50), End: minute(50), Parts: []model.PartUse{{Device: model.PCIDeviceAt("0000:5d:00.0"), Name: "GPU 3"}},
	}}}}
	for _, change := range changes {
		change(&answer)
	}
	return NodeOf(target+":1", answer, nil)
}

func incident(effect jobs.Effect, kind cause.Cause, severity model.Severity, at int) func(*jobs.Answer) {
	return func(a *jobs.Answer) {
		a.Incidents = append(a.Incidents, jobs.Incident{Effect: effect, Kind: kind, Inherited: at < 10, Advice: "Reset it.", Incident: model.Incident{
			Check: "xid", Severity: severity, Start: minute(at), Device: model.PCIDeviceAt("0000:5d:00.0"), Action: action.ResetGPU,
			Summary: "Xid 119, GSP RPC timeout", Evidence: "Xid 119 \x1b[2J", Where: "GPU 3, slot 3",
		}})
	}
}

func broke(at int) func(*jobs.Answer) {
	return incident(jobs.Stops, cause.Hardware, model.Critical, at)
}

func rose(counter model.Counter, by float64) func(*jobs.Answer) {
	return func(a *jobs.Answer) { a.Records[0].Parts[0].Rose = map[model.Counter]float64{counter: by} }
}

func ended(how jobs.Ending) func(*jobs.Answer) {
	return func(a *jobs.Answer) { a.Records[0].Ending = how }
}

func output(t *testing.T, lines string) *logs.Summary {
	digest := logs.Digest{OnlyJobOutput: true}
	harness.Check(t, digest.Scan("out", strings.NewReader(lines)))
	return digest.Summary()
}

const (
	timedOut = "2027-03-04T02:40:00Z n1: [rank1]: Watchdog caught collective operation timeout\n"
	raised   = "2027-03-04T02:30:00Z n1: [rank1]: KeyError: 'x'\n"
)

var silent = NodeOf("n9", jobs.Answer{}, errors.New("no answer"))

func TestConclusions(t *testing.T) {
	healthy, hot, stranger := node("n1"), node("n2", rose(model.HardwareThermalSeconds, 600)), NodeOf("n8", jobs.Answer{}, nil)
	otherNamespace := func(a *jobs.Answer) { a.Records[0].Namespace = "other" }
	for name, c := range map[string]struct {
		Evidence
		want string
	}{
		"healthy":                        {Evidence{Nodes: []Node{healthy, stranger}}, "none "},
		"an empty output":                {Evidence{Nodes: []Node{healthy}, Output: output(t, "")}, "none "},
		"a fault explains a timeout":     {Evidence{Nodes: []Node{healthy, node("n2", broke(30))}, Output: output(t, timedOut)}, "hardware n2:1"},
		"the first of two faults":        {Evidence{Nodes: []Node{node("n1", broke(40)), node("n2", broke(30))}}, "hardware n2:1"},
		"a victim's Xid comes first":     {Evidence{Nodes: []Node{node("n1", incident(jobs.Stops, cause.Application, model.Warning, 29)), node("n2", broke(30))}}, "hardware n2:1"},
		"a fault explains an exception":  {Evidence{Nodes: []Node{healthy, node("n2", broke(30))}, Output: output(t, raised)}, "hardware n2:1"},
		"but not an earlier one":         {Evidence{Nodes: []Node{healthy, node("n2", broke(45))}, Output: output(t, raised)}, "application n1:1"},
		"nor does an inherited one":      {Evidence{Nodes: []Node{healthy, node("n2", broke(1))}, Output: output(t, raised)}, "application n1:1"},
		"a fault that it survived":       {Evidence{Nodes: []Node{node("n2", broke(30))}, State: "COMPLETED"}, "none "},
		"a timeout alone":                {Evidence{Nodes: []Node{healthy}, Output: output(t, timedOut)}, "unknown "},
		"a silent node":                  {Evidence{Nodes: []Node{healthy, silent}}, "unknown "},
		"only a silent node":             {Evidence{Nodes: []Node{silent}}, "unknown "},
		"another node shows the cause":   {Evidence{Nodes: []Node{silent, node("n2", broke(30))}}, "hardware n2:1"},
		"the output shows the cause":     {Evidence{Nodes: []Node{healthy, silent}, Output: output(t, raised)}, "application n1:1"},
		"checks that could not run":      {Evidence{Nodes: []Node{node("n1", func(a *jobs.Answer) { a.Records[0].Unchecked = []model.Reason{model.NoPrivilege} })}}, "unknown "},
		"an end that nobody saw":         {Evidence{Nodes: []Node{node("n1", ended(jobs.Unseen))}}, "unknown "},
		"a node of Slurm's has no trace": {Evidence{Nodes: []Node{healthy, stranger}, State: "COMPLETED"}, "unknown "},
		"a failure without output":       {Evidence{Nodes: []Node{healthy}, State: "FAILED"}, "unknown "},
		"a time limit":                   {Evidence{Nodes: []Node{healthy}, State: "TIMEOUT"}, "application "},
		"a reboot":                       {Evidence{Nodes: []Node{healthy, node("n2", ended(jobs.Rebooted))}}, "unknown n2:1"},
		"a node that Slurm lost":         {Evidence{Nodes: []Node{healthy, node("n2", ended(jobs.Rebooted))}, State: "NODE_FAIL"}, "hardware n2:1"},
		"heat slowed it":                 {Evidence{Nodes: []Node{healthy, hot}, ExitCode: new(0)}, "hardware n2:1"},
		"heat does not fail it":          {Evidence{Nodes: []Node{healthy, hot}, ExitCode: new(1)}, "unknown "},
		"a moment of heat":               {Evidence{Nodes: []Node{node("n2", rose(model.HardwareThermalSeconds, 3))}}, "none "},
		"the power cap is normal":        {Evidence{Nodes: []Node{node("n2", rose(model.PowerCapSeconds, 2400))}}, "none "},
		"a narrow link":                  {Evidence{Nodes: []Node{node("n2", incident(jobs.Slows, cause.Hardware, model.Warning, 1))}}, "hardware n2:1"},
		"no node knows it":               {Evidence{Nodes: []Node{stranger}}, "error"},
		"but its output tells":           {Evidence{Nodes: []Node{stranger}, Output: output(t, raised)}, "application n1"},
		"two namespaces":                 {Evidence{Nodes: []Node{healthy, node("n2", otherNamespace)}}, "error"},
	} {
		got := "error"
		if r, err := Explain(c.Evidence); err == nil {
			got = fmt.Sprint(r.Conclusion.Cause, " ", r.Conclusion.Host)
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestGoldenText(t *testing.T) {
	nodes := []Node{node("n1", rose(model.SaturatedRxSeconds, 2000)), node("n2", broke(30)), node("n3", rose(model.ThermalSeconds, 240)), silent}
	var text strings.Builder
	harness.Check(t, harness.Must(Explain(Evidence{ID: "7", Nodes: nodes, Output: output(t, timedOut)}))(t).WriteText(&text))
	harness.Golden(t, "fixtures/golden/job.txt", text.String())
}
