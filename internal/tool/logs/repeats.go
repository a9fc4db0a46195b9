package logs

import (
	"hash/maphash"
	"strings"
	"time"

	"gpu_node_exporter/internal/model/kernlog"
)

const (
	// wallSlack allows for syslog, which stamps a line when it gets round to it.
	wallSlack = 5 * time.Minute
	// Beyond these limits, repeats are matched by count alone.
	maxSightings        = 50_000
	maxSightingsPerText = 500
)

// sectionKeywords are in the lines that divide nvidia-bug-report.log.
var sectionKeywords = []string{"_________", " /var/log/", "journalctl -b"}

// repeats recognises the events that an earlier section of a bug report has told of.
type repeats struct {
	// section is 0 in a plain log, where nothing repeats.
	section   int
	inJournal bool
	// earlierBoot is set in the journal of any boot but the last.
	earlierBoot bool
	seed        maphash.Seed
	sightings   map[uint64][]sighting
	kept        int
	unlisted    map[kernlog.Key]*unlisted
}

type sighting struct {
	stamp       kernlog.Stamp
	section     int
	earlierBoot bool
}

// unlisted counts the events of a key that found no room among the sightings.
type unlisted struct {
	section, inSection, most int
}

// startsSection reports whether a line divides the file, and notes it.
func (r *repeats) startsSection(raw string) bool {
	raw = strings.TrimSpace(raw)
	heading := strings.HasSuffix(raw, ":")
	journal := heading && strings.HasPrefix(raw, "journalctl -b")
	file := heading && strings.HasPrefix(raw, "/var/log/")
	rule := len(raw) >= 9 && raw[0] == '_' && strings.Trim(raw, "_") == ""
	if !journal && !file && !rule {
		return false
	}
	// The journal's boots are one section: none repeats another.
	if !journal || !r.inJournal {
		r.section++
	}
	r.inJournal, r.earlierBoot = journal, journal && !strings.HasSuffix(raw, "-0:")
	return true
}

func (r *repeats) isRepeat(event kernlog.Event, stamp kernlog.Stamp) bool {
	if r.section == 0 {
		return false
	}
	if r.sightings == nil {
		r.seed, r.sightings, r.unlisted = maphash.MakeSeed(), map[uint64][]sighting{}, map[kernlog.Key]*unlisted{}
	}
	id := maphash.Comparable(r.seed, event.Key)
	// Other kinds can span lines, which each section joins in its own way.
	if event.Kind.HasCode() {
		id ^= maphash.String(r.seed, strings.Join(strings.Fields(event.Text), " "))
	}
	earlier := r.sightings[id]
	for i := range earlier {
		// A line with no date is from dmesg, and so from the last boot.
		if s := &earlier[i]; s.section != r.section && mayBeSame(s.stamp, stamp) && (!s.earlierBoot || !stamp.Wall.IsZero()) {
			s.section, s.earlierBoot = r.section, s.earlierBoot || r.earlierBoot
			if stamp.HasUptime {
				s.stamp.Uptime, s.stamp.HasUptime = stamp.Uptime, true
			}
			if s.stamp.Wall.IsZero() {
				s.stamp.Wall = stamp.Wall
			}
			return true
		}
	}
	u := r.unlisted[event.Key]
	if u == nil && r.kept < maxSightings && len(earlier) < maxSightingsPerText {
		r.sightings[id] = append(earlier, sighting{stamp, r.section, r.earlierBoot})
		r.kept++
		return false
	}
	if u == nil {
		u = &unlisted{}
		r.unlisted[event.Key] = u
	}
	if u.section != r.section {
		u.section, u.most, u.inSection = r.section, max(u.most, u.inSection), 0
	}
	u.inSection++
	return u.inSection <= u.most
}

func mayBeSame(a, b kernlog.Stamp) bool {
	if a.HasUptime && b.HasUptime {
		return (a.Uptime - b.Uptime).Abs() < time.Millisecond
	}
	if a.Wall.IsZero() || b.Wall.IsZero() {
		return true
	}
	return withoutYear(a.Wall).Sub(withoutYear(b.Wall)).Abs() < wallSlack
}
