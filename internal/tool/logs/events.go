package logs

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"gpu_node_exporter/internal/sys/color"
	"gpu_node_exporter/internal/sys/text"
	"gpu_node_exporter/internal/tool/logs/jobline"
)

// JobEvent is all the lines of one kind in a job's output.
type JobEvent struct {
	Kind    string   `json:"kind"`
	Summary string   `json:"summary"`
	Hosts   []string `json:"hosts,omitempty"`
	Ranks   []int    `json:"ranks,omitempty"`
	Count   uint64   `json:"count"`
	// File, First and Example are those of its first line.
	File    string `json:"file"`
	First   string `json:"first,omitempty"`
	Example string `json:"example"`

	at date
}

// eventsOf leaves out the unspecific lines, unless there are no others.
func eventsOf(signs []*sign) (events []JobEvent) {
	specific := slices.ContainsFunc(signs, func(s *sign) bool { return s.kind.Weight > jobline.Unspecific })
	seen := map[*jobline.Kind]bool{}
	for _, first := range signs {
		if seen[first.kind] || specific && first.kind.Weight == jobline.Unspecific {
			continue
		}
		seen[first.kind] = true
		all := ofKind(signs, first.kind)
		e := JobEvent{Kind: first.kind.Name, Summary: first.kind.Summary, Hosts: hostsOf(all), Ranks: ranksOf(all), File: text.Printable(first.file.name), Example: first.line}
		for _, s := range all {
			if e.Count += s.count; s.at.precision != undated && (e.at.precision == undated || s.at.since(e.at) < 0) {
				e.at, e.First = s.at, s.at.spelled
			}
		}
		events = append(events, e)
	}
	return events
}

// Where names the hosts and the ranks that printed the event.
func (e JobEvent) Where() string {
	return strings.Trim(text.List(e.Hosts, 4)+"; "+nameRanks(e.Ranks), "; ")
}

func (s *Summary) writeJobEvents(out io.Writer, palette color.Palette) {
	if len(s.JobEvents) > 0 {
		fmt.Fprintf(out, "\n%s:\n", palette.Paint(color.Bold, "In the job's output, in the order of its lines"))
	}
	for _, e := range s.JobEvents {
		fmt.Fprintf(out, "\n  %s (%s)\n    when:  %s\n", e.Kind, e.Summary, strings.TrimSuffix(text.Count(e.Count, "line")+", from "+e.First, ", from "))
		if where := e.Where(); where != "" {
			fmt.Fprintf(out, "    by:    %s\n", where)
		}
		fmt.Fprintf(out, "    line:  %s\n", e.Example)
	}
}

// Time, like the two below, takes what the log leaves out, such as the year and the zone, from a time nearby. It is zero if the log has no date.
func (e JobEvent) Time(near time.Time) time.Time { return e.at.near(near) }

func (f Fault) Time(near time.Time) time.Time { return f.at.near(near) }

// FailedAt is the time of the evidence for the conclusion.
func (s *Summary) FailedAt(near time.Time) time.Time { return s.failedAt.near(near) }

func (d date) near(t time.Time) time.Time {
	if d.precision < withMonth {
		return time.Time{}
	}
	return t.Add(d.since(dateOf(t)))
}
