package logs

import (
	"cmp"
	"slices"
	"time"

	"gpu_node_exporter/internal/tool/logs/jobline"
)

// startSpan is how long a large job may take from its first line to its first transfer.
const startSpan = 10 * time.Minute

// weighed returns copies of the signs that count, each with its host and its weight, in the order of the lines.
func (o *jobOutput) weighed() (signs []*sign) {
	hostOf := o.places.locator()
	ends := map[*outputFile]*sign{}
	for _, s := range o.signs {
		if s.kind.Final && s.kind != jobline.Teardown && ends[s.file] == nil {
			ends[s.file] = s
		}
	}
	for _, original := range o.signs {
		s := *original
		s.host, s.weight = hostOf(s.Writer), s.kind.Weight
		if s.at.precision == undated {
			s.at = o.places.exits[s.Rank]
		}
		switch end := ends[s.file]; {
		case s.count == 0, s.kind == jobline.Vague && !s.file.isJob:
			continue
		case !s.survived():
		case end != nil && (end.kind == jobline.Exited || end.kind == jobline.LauncherError) && s.weight >= jobline.AnyException:
			// Some process exited for a reason of its own, and the other ranks' buffered progress may have come after that.
			s.weight = jobline.Pointer
		default:
			continue
		}
		signs = append(signs, &s)
	}
	o.weighTransfers(signs)
	weighConsequences(signs)
	return signs
}

// weighTransfers tells a path that never worked from a peer that went away.
func (o *jobOutput) weighTransfers(signs []*sign) {
	hosts := hostsOf(ofKind(signs, jobline.RetriesExceeded))
	for _, s := range signs {
		late := o.sawSteps || o.started.precision != undated && s.at.precision != undated && s.at.since(o.started) > startSpan
		_, peerReports := slices.BinarySearch(hosts, o.places.hosts[ofName("", s.peer)])
		bothWays := peerReports && s.peer != ""
		switch {
		case s.kind == jobline.ProtectionError && late:
			s.kind, s.weight = jobline.FailedTransfer, jobline.Victim
		case s.kind == jobline.EFAError && !late, s.kind == jobline.RetriesExceeded && !late && (o.sawStart || s.firstTransfer || bothWays):
			// A peer that has died gives no answer at the start either, so any failure that is known outweighs this.
			s.kind, s.weight = jobline.PathNeverWorked, jobline.TimeLimit
		}
	}
}

// weighConsequences lightens the signs that an earlier one accounts for, and a limit that only ended a job which had already failed.
func weighConsequences(signs []*sign) {
	var stopped, timedOut, exited, stalled *sign
	victims := map[int]bool{}
	for _, s := range signs {
		isLimit := s.kind.StopsJob && s.weight == jobline.TimeLimit
		switch {
		case isLimit && stalled.precedes(s):
			s.weight = jobline.Exit
		case s.kind.StopsJob, s.kind == jobline.HostOutOfMemory, s.weight > jobline.Application:
		case stopped.precedes(s), victims[s.Rank] && s.weight > jobline.Victim:
			s.weight = min(s.weight, jobline.Exit)
		// The launcher kills the processes that are left. torchrun does not list those.
		case s.kind == jobline.Killed && (timedOut.precedes(s) || exited.precedes(s) && s.LocalRank == jobline.Unknown), s.kind == jobline.Crashed && timedOut.precedes(s):
			s.weight = jobline.Exit
		}
		switch {
		case s.kind.StopsJob:
			stopped = cmp.Or(stopped, s)
		case s.kind == jobline.Timeout:
			timedOut, stalled = cmp.Or(timedOut, s), cmp.Or(stalled, s)
		case s.weight >= jobline.Pointer:
			stalled = cmp.Or(stalled, s)
		case s.kind == jobline.Exited || s.kind == jobline.Aborted:
			exited = cmp.Or(exited, s)
		}
		if s.kind == jobline.Timeout && s.Rank != jobline.Unknown {
			victims[s.Rank] = true
		}
	}
}

// precedes is for a sign whose line came before the other's. Output is buffered, so dates can overrule that. It is false for nil.
func (s *sign) precedes(later *sign) bool {
	if s == nil {
		return false
	}
	if distance, dated := later.after(s); dated {
		return distance >= 0
	}
	return s.file == later.file
}

func (s *sign) after(other *sign) (distance time.Duration, dated bool) {
	if s.at.precision == undated || other.at.precision == undated {
		return 0, false
	}
	return s.at.since(other.at), true
}

func ofKind(signs []*sign, kind *jobline.Kind) []*sign {
	return slices.DeleteFunc(slices.Clone(signs), func(s *sign) bool { return s.kind != kind })
}

// hostsOf leaves out the signs whose host is unknown.
func hostsOf(signs []*sign) (hosts []string) {
	for _, s := range signs {
		if s.host != "" {
			hosts = append(hosts, s.host)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

func ranksOf(signs []*sign) (ranks []int) {
	for _, s := range signs {
		if s.Rank != jobline.Unknown {
			ranks = append(ranks, s.Rank)
		}
	}
	slices.Sort(ranks)
	return slices.Compact(ranks)
}
