package load

import (
	"cmp"
	"slices"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/model/pcie"
)

// maxLinkChanges bounds the list, not the count.
const maxLinkChanges = 20

// PathWatch follows a GPU and the bridges above it from one reading to the next.
type PathWatch struct {
	address string
	start   time.Time
	path    []string

	replays rise
	// aer is in the order of path.
	aer []aerRise
	// links holds how each link stood last, by its lower end.
	links       map[string]string
	lowerEnds   []string
	changes     []LinkChange
	changeCount int

	firstEvents, lastEvents *model.EventsReading
}

type aerRise struct{ correctable, nonFatal, fatal rise }

// NewPathWatch starts from a first reading.
func NewPathWatch(s *model.Snapshot, address string) *PathWatch {
	w := &PathWatch{address: address, start: s.Time, path: s.PCI.Endpoint(address).Path, links: map[string]string{}, firstEvents: s.Events}
	w.aer = make([]aerRise, len(w.path))
	for _, link := range s.DataLinks(s.PCI.Endpoint(address)) {
		if link.Lower != nil {
			w.lowerEnds = append(w.lowerEnds, link.Lower.Address)
		}
	}
	w.Add(s)
	return w
}

func (w *PathWatch) Add(s *model.Snapshot) {
	var replays *uint64
	if d := s.GPU.Device(w.address); d != nil && d.Values.PCIeReplays != nil {
		replays = new(uint64(*d.Values.PCIeReplays))
	}
	w.replays.add(replays)
	for i, address := range w.path {
		counts := cmp.Or(s.PCI.Devices[address], &model.PCIDevice{}).Errors
		w.aer[i].correctable.add(counts.Correctable)
		w.aer[i].nonFatal.add(counts.NonFatal)
		w.aer[i].fatal.add(counts.Fatal)
	}
	for _, address := range w.lowerEnds {
		w.noteLink(address, describeLink(s.PCI, address), s.Time)
	}
	w.lastEvents = s.Events
}

// describeLink is empty for a link that could not be read.
func describeLink(r *model.PCIReading, address string) string {
	switch d := r.Devices[address]; {
	case d == nil && r.Failure == nil, d != nil && d.Dead:
		return "down"
	case d == nil || d.Speed == nil || d.Width == nil:
		return ""
	default:
		return pcie.Describe(d.Speed, d.Width)
	}
}

func (w *PathWatch) noteLink(address, now string, at time.Time) {
	before := w.links[address]
	if now == "" || now == before {
		return
	}
	if w.links[address] = now; before == "" {
		return
	}
	if w.changeCount++; len(w.changes) < maxLinkChanges {
		w.changes = append(w.changes, LinkChange{Address: address, After: at.Sub(w.start).Round(time.Millisecond).Seconds(), From: before, To: now})
	}
}

// LinkEvents summarizes the readings so far.
func (w *PathWatch) LinkEvents() LinkEvents {
	t := LinkEvents{Replays: w.replays.total(), Changes: w.changes, Faults: w.faults()}
	if len(w.links) > 0 {
		t.LinkChanges = &w.changeCount
	}
	for i, address := range w.path {
		counts := AER{Correctable: w.aer[i].correctable.total(), NonFatal: w.aer[i].nonFatal.total(), Fatal: w.aer[i].fatal.total()}
		if counts != (AER{}) {
			counts.Address = address
			t.AER = append(t.AER, counts)
		}
	}
	return t
}

// faults is nil if there were none to be seen and the kernel log could not be read.
func (w *PathWatch) faults() (faults []Fault) {
	if w.firstEvents.LogFailure == nil && w.lastEvents.LogFailure == nil {
		faults = []Fault{}
	}
	before := map[kernlog.Key]uint64{}
	for _, entry := range w.firstEvents.Entries {
		before[entry.Key] = entry.Count
	}
	for _, entry := range w.lastEvents.Entries {
		if entry.Count > before[entry.Key] && (entry.Address == w.address || slices.Contains(w.path, entry.Address)) {
			fault := Fault{Key: entry.Key, Count: entry.Count - before[entry.Key], Action: entry.Action}
			if entry.Active != nil && entry.Active.Serial > w.firstEvents.Serial {
				fault.Action = entry.Active.Action
			}
			faults = append(faults, fault)
		}
	}
	return faults
}

// rise adds up how far a counter has risen, across resets and failed reads.
type rise struct {
	last *uint64
	sum  uint64
	// missedStart and missedEnd are set if the first or the latest reading lacked the counter.
	begun, missedStart, missedEnd bool
}

func (r *rise) add(count *uint64) {
	if r.missedEnd = count == nil; !r.begun {
		r.begun, r.missedStart = true, count == nil
	}
	if count == nil {
		return
	}
	if r.last != nil && *count >= *r.last {
		r.sum += *count - *r.last
	} else if r.last != nil {
		r.sum += *count
	}
	r.last = count
}

// total is nil, not zero, unless the whole run is covered.
func (r *rise) total() *uint64 {
	if r.sum == 0 && (r.missedStart || r.missedEnd) {
		return nil
	}
	return &r.sum
}
