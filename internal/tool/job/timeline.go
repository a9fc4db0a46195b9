package job

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"gpu_node_exporter/internal/health/jobs"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/text"
)

// Event is one line of the timeline.
type Event struct {
	// Time is zero for a line of the output that has none.
	Time  time.Time `json:"time,omitzero"`
	Hosts []string  `json:"hosts,omitempty"`
	// Source is "job", "incident" or "output".
	Source string `json:"source"`
	Text   string `json:"text"`
}

// span is from the first reading that showed the job on any node, to the latest.
func (e Evidence) span() (start, end time.Time) {
	for _, n := range e.Nodes {
		for _, r := range n.Records {
			if start.IsZero() || r.Start.Before(start) {
				start = r.Start
			}
			if last := cmp.Or(r.End, r.Last); last.After(end) {
				end = last
			}
		}
	}
	return start, end
}

var endings = map[jobs.Ending]string{
	jobs.Ended: "the job had left its GPUs", jobs.Running: "the job is still running",
	jobs.Rebooted: "the job was last seen before the node went down", jobs.Unseen: "the job was last seen before the exporter stopped",
}

func (e Evidence) timeline() []Event {
	var events []Event
	for _, n := range e.Nodes {
		events = append(events, n.events()...)
	}
	slices.SortStableFunc(events, func(a, b Event) int { return a.Time.Compare(b.Time) })
	events = append(joinHosts(events), e.outputEvents()...)
	// The events without a time go last.
	slices.SortStableFunc(events, func(a, b Event) int {
		if a.Time.IsZero() || b.Time.IsZero() {
			return b.Time.Compare(a.Time)
		}
		return a.Time.Compare(b.Time)
	})
	return events
}

func (n Node) events() (events []Event) {
	add := func(at time.Time, source, words string) {
		events = append(events, Event{at, []string{n.Target}, source, words})
	}
	for _, i := range n.Incidents {
		words := strings.TrimPrefix(i.Where+": ", ": ") + i.Evidence + " (" + i.Check + ", " + string(i.Severity)
		if i.Effect == "" {
			words += "; not counted against this job"
		}
		add(i.Start, "incident", words+")")
	}
	for i, r := range n.Records {
		if i == 0 || n.Records[i-1].Ending != jobs.Continued {
			gpus := slices.DeleteFunc(slices.Clone(r.Parts), func(p model.PartUse) bool { return p.Device.IsPort() })
			add(r.Start, "job", "the job was on "+text.Count(len(gpus), "GPU"))
		}
		if words := endings[r.Ending]; words != "" {
			add(cmp.Or(r.End, r.Last), "job", words)
		}
	}
	return events
}

// joinHosts makes one event of what the nodes saw of a job's start or end within a minute. It takes them in order.
func joinHosts(events []Event) []Event {
	joined, last := []Event{}, map[string]int{}
	for _, event := range events {
		if i, seen := last[event.Text]; seen && event.Source == "job" && event.Time.Sub(joined[i].Time) < clockSlack {
			if !slices.Contains(joined[i].Hosts, event.Hosts[0]) {
				joined[i].Hosts = append(joined[i].Hosts, event.Hosts[0])
			}
			continue
		}
		last[event.Text], joined = len(joined), append(joined, event)
	}
	return joined
}

// outputEvents takes the output's clock to be in this machine's zone, unless it says otherwise.
func (e Evidence) outputEvents() (events []Event) {
	if e.Output == nil {
		return nil
	}
	_, end := e.span()
	near := cmp.Or(end, time.Now()).Local()
	for _, f := range e.Output.Faults {
		if !f.Kind.FromJob() {
			events = append(events, Event{f.Time(near).UTC(), e.targetsOf([]string{f.Host}), "output", strings.TrimSuffix(f.Name+" on "+f.Address, " on ")})
		}
	}
	for _, event := range e.Output.JobEvents {
		events = append(events, Event{event.Time(near).UTC(), e.targetsOf(event.Hosts), "output", event.Summary + ": " + event.Example})
	}
	return events
}

// targetsOf looks up only as many as the text shows, since each takes a pass over all the nodes.
func (e Evidence) targetsOf(hosts []string) []string {
	targets := slices.DeleteFunc(slices.Clone(hosts), func(host string) bool { return host == "" })
	if len(targets) <= maxListedHosts {
		for i, host := range targets {
			targets[i] = e.targetOf(host)
		}
	}
	return targets
}
