package job

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"gpu_node_exporter/internal/health/jobs"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/cause"
	"gpu_node_exporter/internal/sys/text"
	"gpu_node_exporter/internal/tool/logs"
	"gpu_node_exporter/internal/tool/logs/jobline"
)

// clockSlack allows for hosts whose clocks differ, and for a job that notices a fault before its node does.
const clockSlack = time.Minute

func isKnown(c cause.Cause) bool { return c != cause.Unknown && c != cause.None }

// byState holds the conclusions that Slurm's state gives by itself.
var byState = map[string]logs.Conclusion{
	"NODE_FAIL":     {Cause: cause.Hardware, Summary: "Slurm lost a node of the job", Advice: jobline.NodeFailure.Advice},
	"TIMEOUT":       {Cause: cause.Application, Summary: "the job reached its time limit", Action: action.RestartApp, Advice: "Ask for more time, or restart from a checkpoint."},
	"OUT_OF_MEMORY": {Cause: cause.Application, Summary: jobline.HostOutOfMemory.Summary, Action: action.RestartApp, Advice: jobline.HostOutOfMemory.Advice},
}

// outcome says how the job ended. Both are false if nothing tells, or if it still runs.
func (e Evidence) outcome() (succeeded, failed bool) {
	if e.ExitCode != nil {
		return *e.ExitCode == 0, *e.ExitCode != 0
	}
	return e.State == "COMPLETED", !slices.Contains([]string{"", "COMPLETED", "COMPLETING", "CONFIGURING", "RUNNING", "SUSPENDED"}, e.State)
}

// conclude takes the strongest evidence: a node's critical fault, the job's own words, a node's lesser fault, and then Slurm's state.
func (e Evidence) conclude(slowdowns []Slowdown) logs.Conclusion {
	output := logs.Conclusion{Cause: cause.None}
	if e.Output != nil {
		output = e.Output.Conclusion
		output.Host = e.targetOf(output.Host)
	}
	succeeded, failed := e.outcome()
	failed = failed || output.Cause != cause.None
	fault := e.firstFault(failed)
	if succeeded && !failed {
		fault = nil // the job has survived it
	}
	rebooted := slices.IndexFunc(e.Nodes, func(n Node) bool {
		return slices.ContainsFunc(n.Records, func(r jobs.Record) bool { return r.Ending == jobs.Rebooted })
	})
	state, stateTells := byState[e.State]
	switch {
	case fault != nil && (!isKnown(output.Cause) || e.outweighs(fault, output)):
		c := fault.conclusion()
		if c.Host == output.Host {
			c.Ranks = output.Ranks
		}
		return c
	case isKnown(output.Cause):
		return e.withLostNode(output, rebooted)
	case stateTells && (output.Cause == cause.None || state.Cause == cause.Hardware):
		return e.withLostNode(state, rebooted)
	case rebooted >= 0:
		return logs.Conclusion{
			Cause: cause.Unknown, Host: e.Nodes[rebooted].Target, Summary: "a node went down while the job was running on it",
			Advice: "The node's BMC and the kernel log of its last boot (`journalctl -k -b -1`) would tell whether it crashed.",
		}
	case !failed && len(slowdowns) > 0:
		return slowdowns[0].conclusion(len(slowdowns) - 1)
	default:
		return e.withoutCause(output, failed)
	}
}

// withLostNode names the node that Slurm's own words do not, if that has rebooted.
func (e Evidence) withLostNode(c logs.Conclusion, rebooted int) logs.Conclusion {
	if c.Cause == cause.Hardware && c.Host == "" && rebooted >= 0 {
		c.Host = e.Nodes[rebooted].Target
	}
	return c
}

func (e Evidence) withoutCause(output logs.Conclusion, failed bool) logs.Conclusion {
	var silent []string
	for _, n := range e.Nodes {
		if n.Error != "" {
			silent = append(silent, n.Target)
		}
	}
	c := output
	switch {
	case len(silent) > 0 && output.Cause == cause.None:
		c = logs.Conclusion{Cause: cause.Unknown, Summary: "no cause shows, but what " + text.List(silent, 3) + " went through is not known."}
	case len(silent) > 0:
		c.Summary += " What " + text.List(silent, 3) + " went through is not known."
	case output.Cause == cause.Unknown:
		c.Summary += " Its nodes recorded no fault of its parts."
		c.Advice = cmp.Or(c.Advice, "The output of every rank, with standard error, would tell.")
	case failed:
		c = logs.Conclusion{
			Cause: cause.Unknown, Summary: "the job did not end well, and its nodes recorded no fault of its parts",
			Advice: "The output of every rank, with standard error, would tell. Give those files after the job's ID.",
		}
	case e.Output == nil:
		c.Summary = "no part of the job's nodes failed or slowed it. Its output was not read"
	default:
		c.Summary = "nothing in the job's output shows a failure, and no part of its nodes failed or slowed it"
	}
	if len(silent) > 0 {
		c.Advice = "A node that is down may well be the cause. Otherwise, fix what is listed below, and ask again."
	}
	return c
}

// fault is an incident that stops a job.
type fault struct {
	jobs.Incident
	target string
	// others counts the other nodes that had such an incident at that moment.
	others int
}

// strength is higher for the likelier cause. An Xid of the application can follow from a part's fault, and not the other way round.
func (f fault) strength() (strength int) {
	for _, stronger := range []bool{f.Severity == model.Critical, f.Kind != cause.Application, !f.Inherited} {
		if strength *= 2; stronger {
			strength++
		}
	}
	return strength
}

// firstFault leaves out a warning that the job inherited, unless the job is known to have failed.
func (e Evidence) firstFault(failed bool) *fault {
	var faults []fault
	for _, n := range e.Nodes {
		for _, i := range n.Incidents {
			if i.Effect == jobs.Stops && (failed || !i.Inherited || i.Severity == model.Critical) {
				faults = append(faults, fault{Incident: i, target: n.Target})
			}
		}
	}
	if len(faults) == 0 {
		return nil
	}
	first := slices.MinFunc(faults, func(a, b fault) int { return cmp.Or(b.strength()-a.strength(), a.Start.Compare(b.Start)) })
	others := map[string]bool{}
	for _, f := range faults {
		if f.target != first.target && f.Check == first.Check && f.Start.Sub(first.Start) < clockSlack {
			others[f.target] = true
		}
	}
	first.others = len(others)
	return &first
}

// outweighs takes a conclusion that has a cause. Where both say hardware, the node knows the part.
func (e Evidence) outweighs(f *fault, output logs.Conclusion) bool {
	// The output's zone is a guess, so a time outside the job's is not trusted.
	failedAt := e.Output.FailedAt(f.Start.Local())
	if start, _ := e.span(); failedAt.After(start) && f.Start.Sub(failedAt) > clockSlack {
		return false
	}
	if f.Severity == model.Critical {
		return !f.Inherited || output.Cause != cause.Application
	}
	return f.Kind == cause.Hardware && output.Cause == cause.Hardware && output.Host == f.target
}

func (f fault) conclusion() logs.Conclusion {
	c := logs.Conclusion{
		Cause: f.Kind, Status: model.Status(f.Severity), Host: f.target, Device: f.Device.String(), Action: f.Action, Advice: f.Advice, Evidence: f.Evidence,
		Summary: cmp.Or(f.Summary, f.Check),
	}
	if f.Where != "" {
		c.Summary += " (" + f.Where + ")"
	}
	if f.Inherited {
		c.Summary += ", since " + stamp(f.Start) + " UTC"
	}
	if f.others > 0 {
		c.Summary += fmt.Sprintf(". The same fault hit %s at that time, so look at what they share", text.Count(f.others, "other node"))
	}
	return c
}
