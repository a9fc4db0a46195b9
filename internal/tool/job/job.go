// Package job says why a job failed or was slow, from what its nodes remember and from its output.
package job

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gpu_node_exporter/internal/health/jobs"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/text"
	"gpu_node_exporter/internal/tool/logs"
	"gpu_node_exporter/internal/tool/logs/jobline"
)

// Evidence is all that has been gathered about a job.
type Evidence struct {
	ID    string
	Nodes []Node
	// Output is nil if no file was given.
	Output *logs.Summary
	// State is Slurm's, if that was asked. The nodes are then exactly the job's.
	State string
	// OnlyThisNode is set if nothing named the job's nodes.
	OnlyThisNode bool
	// ExitCode is nil unless the user has given it.
	ExitCode *int
}

// Node is one node's answer, or why there is none.
type Node struct {
	Target string       `json:"target"`
	Status model.Status `json:"status"`
	Error  string       `json:"error,omitempty"`
	// Host is the node's own name for itself.
	Host      string          `json:"host,omitempty"`
	Records   []jobs.Record   `json:"records,omitempty"`
	Incidents []jobs.Incident `json:"incidents,omitempty"`
}

// NodeOf also counts what the node could not check or did not see as an error, since that may hide the cause.
func NodeOf(target string, answer jobs.Answer, err error) Node {
	n := Node{Target: target, Host: answer.Host, Records: answer.Records, Incidents: answer.Incidents}
	problems := answer.Errors
	if err != nil {
		problems = []string{err.Error()}
	}
	for _, r := range n.Records {
		if r.Ending == jobs.Unseen {
			problems = append(problems, "its exporter was not running when the job ended")
		}
		if len(r.Unchecked) > 0 {
			problems = append(problems, fmt.Sprintf("some of its checks could not run %s", r.Unchecked))
		}
	}
	n.Error = text.Printable(text.List(model.Union(problems), 3))
	return n
}

func (n *Node) rate() {
	has := func(severity model.Severity) bool {
		return slices.ContainsFunc(n.Incidents, func(i jobs.Incident) bool { return i.Effect != "" && i.Severity == severity })
	}
	switch {
	case has(model.Critical):
		n.Status = model.StatusCritical
	case has(model.Warning):
		n.Status = model.StatusWarning
	case n.Error != "":
		n.Status = model.StatusUnknown
	default:
		n.Status = model.StatusOK
	}
}

// Report is the JSON of job.
type Report struct {
	Version    int             `json:"version"`
	Job        string          `json:"job"`
	Conclusion logs.Conclusion `json:"conclusion"`
	// Slowdowns names each part that slowed the job, and Notes what else may have.
	Slowdowns []Slowdown `json:"slowdowns,omitempty"`
	Notes     []string   `json:"notes,omitempty"`
	Timeline  []Event    `json:"timeline"`
	// Nodes leaves out those that answered that they know nothing of the job.
	Nodes  []Node   `json:"nodes"`
	Errors []string `json:"errors,omitempty"`
}

// Explain fails for a name that is ambiguous, and for a job that no node knows unless something else shows the cause.
func Explain(e Evidence) (*Report, error) {
	asked, namespaces := len(e.Nodes), []string{}
	for i := range e.Nodes {
		n := &e.Nodes[i]
		if len(n.Records) == 0 && n.Error == "" && e.State != "" {
			n.Error = noRecord
		}
		for _, r := range n.Records {
			namespaces = append(namespaces, r.Namespace)
		}
		n.rate()
	}
	if namespaces = model.Union(namespaces); len(namespaces) > 1 {
		return nil, fmt.Errorf("there are jobs named %s in several namespaces (%s); give NAMESPACE/NAME", e.ID, text.List(namespaces, 5))
	}
	e.Nodes = slices.DeleteFunc(e.Nodes, func(n Node) bool { return len(n.Records) == 0 && n.Error == "" })
	r := &Report{Version: 1, Job: e.ID, Nodes: append([]Node{}, e.Nodes...), Timeline: e.timeline(), Errors: model.OrZero(e.Output).Errors}
	r.Slowdowns, r.Notes = e.slowdowns()
	if e.OnlyThisNode {
		r.Notes = append(r.Notes, "Only this node was read. If the job had others, name them all with --nodes.")
	}
	r.Conclusion = e.conclude(r.Slowdowns).Complete()
	if len(namespaces) > 0 || slices.ContainsFunc(e.Nodes, func(n Node) bool { return n.Error != noRecord }) {
		return r, nil
	}
	unknown := fmt.Errorf("no node has a record of job %s, of %s asked. A node keeps 30 days, and can miss a job that had its GPUs for under 15 s", e.ID, text.Count(asked, "node"))
	if !isKnown(r.Conclusion.Cause) {
		return nil, unknown
	}
	r.Errors = append(r.Errors, text.Printable(unknown.Error()))
	return r, nil
}

const noRecord = "it has no record of the job"

// targetOf gives the node that a job's output means by a name, or else that name.
func (e Evidence) targetOf(name string) string {
	if name == "" {
		return ""
	}
	matching := slices.DeleteFunc(slices.Clone(e.Nodes), func(n Node) bool {
		host, _, _ := strings.Cut(n.Target, ":")
		isPod := slices.ContainsFunc(n.Records, func(r jobs.Record) bool { return r.Pod == name })
		return !isPod && !sameHost(host, name) && !sameHost(n.Host, name)
	})
	if len(matching) == 1 {
		return cmp.Or(matching[0].Target, name)
	}
	return name
}

func sameHost(a, b string) bool { return strings.EqualFold(jobline.ShortHost(a), jobline.ShortHost(b)) }
