package logs

import (
	"slices"
	"time"

	"gpu_node_exporter/internal/model/kernlog"
)

const (
	// stallWindow is how long the other hosts of a job may wait until their collectives time out.
	stallWindow = time.Hour
	// clockSlack allows for hosts whose clocks differ, and for a job that notices a fault before the driver does.
	clockSlack = time.Minute
)

// weight is how much the fault tells against its own host.
func (e *entry) weight() kernlog.Level {
	switch {
	case e.cause == nil:
		return e.level
	case e.cause.count == 0: // its line is lost
		return max(e.level, e.cause.level)
	case e.cause.host == e.host:
		return e.level
	default:
		return kernlog.Consequence
	}
}

// findCausesElsewhere takes the faults of all hosts, in order. When one host of a job fails, the
// others' transfers fail, their collectives time out and their processes are torn down.
func findCausesElsewhere(entries []*entry) {
	markFailedLinks(entries)
	causes := slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool {
		return e.weight() < kernlog.Error || e.cause != nil && e.cause.count > 0
	})
	slices.SortStableFunc(causes, func(a, b *entry) int { return int(b.weight()) - int(a.weight()) })
	// Without dates, a host is blamed only if no other is as likely.
	rivalled := slices.ContainsFunc(causes, func(c *entry) bool { return c.weight() == causes[0].weight() && c.host != causes[0].host })
	for _, e := range entries {
		if e.cause != nil || e.level != kernlog.Consequence && !e.Kind.FromJob() {
			continue
		}
		if i := slices.IndexFunc(causes, func(c *entry) bool {
			dated := c.dated() && e.dated()
			return canStall(c, e) && (inStallWindow(c, e) || !dated && c == causes[0] && !rivalled)
		}); i >= 0 {
			e.cause = causes[i]
		}
	}
}

// markFailedLinks treats a link that went down as a failure if a job failed just after it.
func markFailedLinks(entries []*entry) {
	ofJobs := slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return !e.Kind.FromJob() })
	for _, link := range entries {
		if link.Kind == kernlog.NICLinkDown && slices.ContainsFunc(ofJobs, func(e *entry) bool { return inStallWindow(link, e) }) {
			link.level = kernlog.Failure
		}
	}
}

// canStall lets only something more severe explain a fault, and only another host a host's teardown.
func canStall(cause, e *entry) bool {
	return cause.weight() > e.level && (e.Kind.FromJob() || cause.host != e.host && cause.host != "" && e.host != "")
}

func inStallWindow(cause, e *entry) bool {
	return cause.dated() && e.dated() && e.start >= cause.start-clockSlack && e.start <= cause.end+stallWindow
}
