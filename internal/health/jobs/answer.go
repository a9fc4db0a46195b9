package jobs

import (
	"cmp"
	"slices"
	"time"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/cause"
	"gpu_node_exporter/internal/model/kernlog"
)

const (
	// AnswerVersion is that of the JSON. A later release may add fields.
	AnswerVersion = 1
	// These bound an answer. The latest records are kept, and the first incidents.
	maxRecords, maxIncidents = 500, 200
	// readingGap is how long a node goes without a reading.
	readingGap = 16 * time.Second
)

// Answer is what one node knows of a job. It carries the node's own judgment of each incident, which a client of another release may lack.
type Answer struct {
	Version   int        `json:"version"`
	Host      string     `json:"host,omitempty"`
	Records   []Record   `json:"records"`
	Incidents []Incident `json:"incidents"`
	// Errors says what the node could not read or remember.
	Errors []string `json:"errors,omitempty"`
}

// Ending says how a stay ended.
type Ending string

const (
	Running Ending = "running"
	Ended   Ending = "ended"
	// Continued means that the exporter restarted, and that the next record goes on.
	Continued Ending = "continued"
	// Rebooted means that the job was running when the node went down, and Unseen that it ended while the exporter was down.
	Rebooted Ending = "rebooted"
	Unseen   Ending = "unseen"
)

type Record struct {
	model.JobRecord
	Ending Ending `json:"ending"`
	// Until is the latest time at which the job may still have been there.
	Until time.Time `json:"until"`
}

// Effect is what an incident does to the job. It is empty if it is on another part, or does nothing to a job.
type Effect string

const (
	Stops Effect = "stops"
	Slows Effect = "slows"
)

// Incident is one that was open at some time during the job.
type Incident struct {
	model.Incident
	Effect Effect      `json:"effect,omitempty"`
	Kind   cause.Cause `json:"kind,omitempty"`
	Advice string      `json:"advice,omitempty"`
	// Inherited is set if it had begun before the job came.
	Inherited bool `json:"inherited,omitempty"`
}

// Node is what is known of a node at one time.
type Node struct {
	Catalogue    health.Catalogue
	Now          time.Time
	Host, BootID string
	Parts        []model.Part
	History      model.History
	// IsRunning reports whether a job that has no end is still there.
	IsRunning func(model.JobRecord) bool
}

// Answer takes the records that match the query, in the order in which they were saved.
func (n Node) Answer(q Query, saved []model.JobRecord) Answer {
	a := Answer{Version: AnswerVersion, Host: n.Host, Records: n.recordsOf(saved), Incidents: []Incident{}}
	if n.History.Failure != nil {
		a.Errors = append(a.Errors, "its history could not be read: "+n.History.Failure.Text)
	}
	for _, i := range n.History.Incidents {
		if related, during := n.relate(i, a.Records, q); during {
			a.Incidents = append(a.Incidents, related)
		}
	}
	slices.SortStableFunc(a.Incidents, func(a, b Incident) int { return cmp.Or(cmp.Compare(b.Effect, a.Effect), a.Start.Compare(b.Start)) })
	a.Incidents = a.Incidents[:min(len(a.Incidents), maxIncidents)]
	return a
}

func (n Node) recordsOf(saved []model.JobRecord) []Record {
	records, seen, next := []Record{}, map[model.Stay]bool{}, map[model.Owner]model.JobRecord{}
	for _, r := range slices.Backward(saved) {
		key := r.Stay()
		if seen[key] || len(records) == maxRecords {
			continue
		}
		record, lastChance := Record{JobRecord: r}, r.Last.Add(Checkpoint+readingGap)
		switch later, goesOn := next[r.Owner]; {
		case !r.End.IsZero():
			record.Ending, record.Until = Ended, r.End
		case goesOn && later.BootID == r.BootID:
			record.Ending, record.Until = Continued, later.Start
		case r.BootID != n.BootID && r.BootID != "" && n.BootID != "":
			record.Ending, record.Until = Rebooted, lastChance
		case n.IsRunning(r):
			record.Ending, record.Until = Running, n.Now.Add(readingGap)
		default:
			record.Ending, record.Until = Unseen, r.Last
		}
		seen[key], next[r.Owner], records = true, r, append(records, record)
	}
	slices.Reverse(records)
	return records
}

func overlaps(i model.Incident, from, to time.Time) bool {
	return !i.Start.After(to) && (i.Open() || i.End.After(from) || !i.Start.Before(from))
}

func (n Node) relate(i model.Incident, records []Record, q Query) (related Incident, during bool) {
	related.Incident, related.KernelLines = i, nil
	if len(records) == 0 {
		// A job that cannot open its GPUs leaves no record. Which of them it had is unknown, so only a critical fault counts.
		if during = !q.Until.IsZero() && i.Severity == model.Critical && overlaps(i, q.Since, q.Until); during {
			n.judge(&related, true)
		}
		return related, during
	}
	for _, r := range records {
		// A job is first seen up to one reading after its start.
		if slices.Equal(i.Jobs, []string{r.String()}) && r.Start.Sub(i.Start) > 0 && r.Start.Sub(i.Start) < readingGap && i.Transient {
			r.Start = i.Start
		}
		if i.Check == model.CheckUncleanReboot && r.Ending == Rebooted && i.Start.After(r.Start) && slices.Contains(i.Jobs, r.String()) {
			n.judge(&related, false)
			related.Effect, related.Kind = Stops, cause.Hardware
			return related, true
		}
		if !overlaps(i, r.Start, r.Until) || r.Ending == Rebooted && i.BootID != r.BootID {
			continue
		}
		during = true
		for _, part := range r.Parts {
			if from := cmp.Or(part.Start, r.Start); overlaps(i, from, cmp.Or(part.End, r.Until)) && n.reaches(i, part) {
				n.judge(&related, i.Start.Before(from))
				return related, true
			}
		}
	}
	return related, during
}

// reaches reports whether an incident is on a job's part, on the way to it, or on the whole node.
func (n Node) reaches(i model.Incident, part model.PartUse) bool {
	gpu, bridge := part.Device.Address(), i.Part.Address
	switch {
	case i.Device.IsNode(), i.Device == part.Device && gpu == "":
		return true
	case i.Part.Kind == model.KindGPU || i.Device == part.Device:
		return i.Device == part.Device && !n.isOfOtherInstances(i, part)
	case i.Part.Kind == model.KindNIC:
		return slices.Contains(i.Part.Serves, gpu)
	}
	below := slices.DeleteFunc(slices.Clone(n.Parts), func(p model.Part) bool { return !slices.Contains(p.Bridges, bridge) })
	// A part with nothing below it is an NVSwitch.
	return len(below) == 0 || slices.ContainsFunc(below, func(p model.Part) bool { return p.Address == gpu || slices.Contains(p.Serves, gpu) })
}

// isOfOtherInstances also covers what the GPU as a whole shows of a contained error, such as its count of memory errors.
func (n Node) isOfOtherInstances(i model.Incident, part model.PartUse) bool {
	confinedElsewhere := func(i model.Incident) bool {
		return len(i.GPUInstances) > 0 && !slices.ContainsFunc(i.GPUInstances, func(id string) bool { return slices.Contains(part.GPUInstances, id) })
	}
	if len(part.GPUInstances) == 0 || i.Check == model.CheckXid || n.Catalogue.Lookup(i.Check).MakesGPUUnusable {
		return len(part.GPUInstances) > 0 && confinedElsewhere(i)
	}
	return !n.Catalogue.Lookup(i.Check).Slows && slices.ContainsFunc(n.History.Incidents, func(other model.Incident) bool {
		return other.Device == i.Device && other.Start.Sub(i.Start).Abs() < time.Minute && confinedElsewhere(other)
	})
}

// judge says what an incident on a job's part does to the job.
func (n Node) judge(i *Incident, inherited bool) {
	check := n.Catalogue.Lookup(i.Check)
	i.Inherited, i.Kind = inherited, cause.OfAction(i.Action)
	i.Advice = n.Catalogue.Advise(model.Finding{Check: i.Check, Action: i.Action, PCIAddress: i.Part.Address})
	switch {
	case check.UsesHistory(): // which is about the part's past
	case i.Check == model.CheckXid:
		i.Effect, i.Kind = Stops, kernlog.XidCause(i.Code, i.Action)
	case check.Slows:
		i.Effect = Slows
	case check.Cause != "":
		i.Effect, i.Kind = Stops, check.Cause
	case i.Severity != model.Critical && check.Severity != model.Critical && i.Check != model.LinkLost:
	case i.Hardware:
		i.Effect, i.Kind = Stops, cause.Hardware
	case check.Category == health.Driver && i.Action != action.PowerCycle && i.Kind != cause.Unknown:
		i.Effect, i.Kind = Stops, cause.Setup
	default:
		i.Effect = Stops
	}
	if i.Effect == "" || i.Kind == cause.Unknown {
		i.Effect, i.Kind = "", ""
	}
}
