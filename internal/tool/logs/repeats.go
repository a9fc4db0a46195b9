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
var sectionKeywords = []string{"_________", " /var/log/", "journalctl -b", reportOpening}

const reportOpening = "Start of NVIDIA bug report"

// repeats recognizes the events that an earlier section of a bug report has reported.
type repeats struct {
	// section is 0 in a plain log, where nothing repeats.
	section   int
	inJournal bool
	// inReport is set where more than a rule has shown the file to be a bug report, which is all of one host.
	inReport bool
	// earlierBoot is set in the journal of any boot but the last.
	earlierBoot bool
	seed        maphash.Seed
	sightings   map[uint64][]sighting
	kept        int
	unlisted    map[tallyKey]*unlisted
}

type sighting struct {
	at          moment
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
	r.inReport = r.inReport || journal || file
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

func (r *repeats) isRepeat(key tallyKey, event kernlog.Event, at moment) bool {
	if r.section == 0 {
		return false
	}
	if r.sightings == nil {
		r.seed, r.sightings, r.unlisted = maphash.MakeSeed(), map[uint64][]sighting{}, map[tallyKey]*unlisted{}
	}
	id := maphash.Comparable(r.seed, key)
	// Other kinds can span lines, which each section joins in its own way.
	if event.Kind.HasCode() {
		id ^= maphash.String(r.seed, strings.Join(strings.Fields(event.Text), " "))
	}
	at.spelled = "" // or it would keep its whole line alive
	earlier := r.sightings[id]
	for i := range earlier {
		// A line with no date is from dmesg, and so from the last boot.
		if s := &earlier[i]; s.section != r.section && mayBeSame(s.at, at) && (!s.earlierBoot || at.precision != undated) {
			s.section, s.earlierBoot = r.section, s.earlierBoot || r.earlierBoot
			if at.stamp.HasUptime {
				s.at.stamp = at.stamp
			}
			if s.at.precision == undated {
				s.at.date = at.date
			}
			return true
		}
	}
	u := r.unlisted[key]
	if u == nil && r.kept < maxSightings && len(earlier) < maxSightingsPerText {
		r.sightings[id] = append(earlier, sighting{at, r.section, r.earlierBoot})
		r.kept++
		return false
	}
	if u == nil {
		u = &unlisted{}
		r.unlisted[key] = u
	}
	if u.section != r.section {
		u.section, u.most, u.inSection = r.section, max(u.most, u.inSection), 0
	}
	u.inSection++
	return u.inSection <= u.most
}

func mayBeSame(a, b moment) bool {
	if a.stamp.HasUptime && b.stamp.HasUptime {
		return (a.stamp.Uptime - b.stamp.Uptime).Abs() < time.Millisecond
	}
	return a.precision == undated || b.precision == undated || a.since(b.date).Abs() < wallSlack
}
