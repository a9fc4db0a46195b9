package logs

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"gpu_node_exporter/internal/model/cause"
	"gpu_node_exporter/internal/sys/text"
	"gpu_node_exporter/internal/tool/logs/jobline"
)

// sameMoment is how far apart the ranks of a job print one error that hits them all.
const sameMoment = 5 * time.Second

// explain concludes from the heaviest sign. It returns nil if there is none.
func (o *jobOutput) explain(signs []*sign) *explanation {
	lead := leadOf(signs)
	if lead == nil {
		return nil
	}
	e := &explanation{weight: lead.weight, at: lead.at, Conclusion: Conclusion{
		Cause: cmp.Or(lead.kind.Cause, cause.Unknown), Summary: lead.kind.Summary, Action: lead.kind.Action, Advice: lead.kind.Advice, Evidence: lead.line,
	}}
	first := slices.DeleteFunc(ofKind(signs, lead.kind), func(s *sign) bool {
		distance, _ := s.after(lead)
		return s.weight != lead.weight || distance > sameMoment
	})
	killed := ofKind(signs, jobline.Killed)
	switch hosts := hostsOf(first); {
	case lead.weight < lead.kind.Weight && lead.weight < jobline.Pointer:
		e.Cause, e.Action = cause.Unknown, ""
	case lead.kind == jobline.Timeout:
		o.findSilentRanks(e, ofKind(signs, jobline.Timeout))
	case lead.kind == jobline.RetriesExceeded:
		o.findSilentPeer(e, ofKind(signs, jobline.RetriesExceeded))
	case lead.weight < jobline.Pointer, lead.kind == jobline.EFAError, lead.kind == jobline.PathNeverWorked:
	case len(hosts) > 1:
		e.Ranks, e.Summary = ranksOf(first), e.Summary+", on "+text.Count(len(hosts), "host")+" alike"
	case len(hosts) == 1:
		e.Host, e.Ranks = hosts[0], ranksOf(first)
	case lead.kind == jobline.HostOutOfMemory && len(hostsOf(killed)) == 1:
		e.Host, e.Ranks = hostsOf(killed)[0], ranksOf(killed)
	case !lead.kind.StopsJob && lead.kind != jobline.NodeUnreachable:
		e.Ranks = ranksOf(first)
		takeFromNextExit(e, lead, signs)
	}
	return e
}

// leadOf ranks by weight, then by time, and only then by position, since output is buffered.
func leadOf(signs []*sign) (lead *sign) {
	var firstCause *sign
	for _, s := range signs {
		if s.weight >= jobline.AnyException && s.at.precision != undated && (firstCause == nil || s.at.since(firstCause.at) < 0) {
			firstCause = s
		}
	}
	for _, s := range signs {
		// What comes long after a cause did not make the job fail. A GPU also gets a contained error from a peer that has died.
		if firstCause != nil {
			if distance, _ := s.after(firstCause); distance > clockSlack || s.kind == jobline.ContainedError && distance > sameMoment {
				continue
			}
		}
		if lead == nil || s.weight > lead.weight || s.weight == lead.weight && goesFirst(s, lead) {
			lead = s
		}
	}
	return lead
}

// goesFirst takes two signs of one weight, of which s has the later line. Of the victims' lines, a timeout tells the most.
func goesFirst(s, other *sign) bool {
	if (s.kind == jobline.Timeout) != (other.kind == jobline.Timeout) {
		return s.kind == jobline.Timeout
	}
	distance, _ := s.after(other)
	return distance < 0 || other.kind == jobline.Teardown && s.kind != jobline.Teardown
}

// takeFromNextExit places a line that has no prefix by the launcher's next report of an exit, unless a victim may be what that reports.
func takeFromNextExit(e *explanation, lead *sign, signs []*sign) {
	for _, s := range signs {
		switch {
		case s.file != lead.file:
		case s.kind.Weight == jobline.Victim && s.Writer != lead.Writer || s.kind == jobline.Timeout:
			return
		case s.position > lead.position && s.host != "" && (s.kind == jobline.Exited || s.kind == jobline.Aborted) && (s.Rank == jobline.Unknown || len(e.Ranks) == 0):
			e.Host = s.host
			return
		}
	}
}

// findSilentRanks names the ranks that print no timeout while nearly all others do.
func (o *jobOutput) findSilentRanks(e *explanation, timeouts []*sign) {
	e.Summary += ". The ranks that report it only waited, and the output does not say why"
	waiting := ranksOf(timeouts)
	if len(waiting) < 2 {
		return
	}
	size := max(o.places.ranks, slices.Max(waiting)+1)
	if size == len(waiting) && size%2 == 1 { // jobs of an odd size are rare, so the last rank is likely to be missing
		size++
	}
	if silent := size - len(waiting); silent == 0 || silent > size/4 {
		return
	}
	for rank := range size {
		if _, waits := slices.BinarySearch(waiting, rank); !waits {
			e.Ranks = append(e.Ranks, rank)
		}
	}
	e.Summary += fmt.Sprintf(". Look at %s, which printed no timeout", nameRanks(e.Ranks))
}

// findSilentPeer names the one peer that gave no answer. The hosts that report it are its victims.
func (o *jobOutput) findSilentPeer(e *explanation, failures []*sign) {
	var peers []string
	for _, s := range failures {
		if s.peer != "" {
			peers = append(peers, cmp.Or(o.places.hosts[ofName("", s.peer)], s.peer))
		}
	}
	slices.Sort(peers)
	if peers = slices.Compact(peers); len(peers) != 1 {
		return
	}
	e.Summary += ". That peer is " + peers[0]
	if slices.ContainsFunc(failures, func(s *sign) bool { return o.places.hosts[ofName("", s.peer)] == peers[0] }) {
		e.Host = peers[0]
	}
}
