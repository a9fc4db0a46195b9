package logs

import (
	"slices"

	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/tool/logs/jobline"
)

// Role is a host's part in what happened.
type Role string

// The roles, in the order in which hosts are listed.
const (
	// FailedFirst is given only where the logs tell the order.
	FailedFirst Role = "failed_first"
	// Failed is for a host with a fault of its own.
	Failed Role = "failed"
	// Followed is for a host that shows only what a fault elsewhere sets off.
	Followed Role = "followed"
	// Minor is for a host that shows only what working ones print too.
	Minor Role = "minor"
)

var roles = []Role{FailedFirst, Failed, Followed, Minor}

// Host is one that the logs show a fault of.
type Host struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Fault names the first of its most severe faults, which came at First.
	Fault string `json:"fault"`
	First string `json:"first,omitempty"`
}

// assignRoles takes the faults in order.
func assignRoles(entries []*entry) (hosts []Host) {
	worst := map[string]*entry{}
	for _, e := range entries {
		if lead := worst[e.host]; e.host != "" && (lead == nil || e.weight() > lead.weight()) {
			worst[e.host] = e
		}
	}
	leads := slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return worst[e.host] != e })
	first := failedFirst(leads)
	for _, e := range leads {
		h := Host{Name: e.host, Role: Minor, Fault: e.fault().titleOnHost(), First: e.first.String()}
		switch {
		case e == first:
			h.Role = FailedFirst
		case e.weight() >= kernlog.Error:
			h.Role = Failed
		case e.weight() == kernlog.Consequence:
			h.Role = Followed
		}
		hosts = append(hosts, h)
	}
	slices.SortStableFunc(hosts, func(a, b Host) int { return slices.Index(roles, a.Role) - slices.Index(roles, b.Role) })
	return hosts
}

// failedFirst prefers a failure to an earlier error that software can cause. It is nil if the order is unknown.
func failedFirst(leads []*entry) *entry {
	for _, level := range []kernlog.Level{kernlog.Failure, kernlog.Error} {
		rivals := slices.DeleteFunc(slices.Clone(leads), func(e *entry) bool { return e.weight() != level })
		switch {
		case len(rivals) == 0:
		case len(rivals) > 1 && slices.ContainsFunc(rivals, func(e *entry) bool { return !e.dated() || e != rivals[0] && e.start == rivals[0].start }):
			return nil
		default:
			return rivals[0]
		}
	}
	return nil
}

// alignRoles keeps the roles, which come from the faults alone, from naming another first host than the conclusion does.
func (s *Summary) alignRoles() {
	if len(s.JobEvents) > 0 && len(s.Hosts) > 0 && s.Hosts[0].Role == FailedFirst && jobline.ShortHost(s.Hosts[0].Name) != jobline.ShortHost(s.Conclusion.Host) {
		s.Hosts[0].Role = Failed
	}
}
