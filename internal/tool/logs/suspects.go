package logs

import (
	"slices"
	"strings"
	"time"
	"unicode"

	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/sys/text"
)

const (
	maxExamples = 5
	// symptomWindow is how close a counted fault must be to account for a symptom.
	symptomWindow = time.Minute
)

// rate says how much a line looks like a fault that was not counted.
func rate(raw string, l line, recognized bool) kernlog.Suspicion {
	if recognized {
		// A paste may have joined two lines.
		if _, rest, _ := strings.Cut(strings.TrimPrefix(l.message, "NVRM: "), "NVRM: Xid ("); rest != "" {
			return kernlog.PossibleFault
		}
		return kernlog.NoSuspicion
	}
	if l.quoted && slices.ContainsFunc(new(kernlog.Parser).Parse(l.message, l.stamp), func(e kernlog.Event) bool { return e.Level() > kernlog.Notice }) {
		return kernlog.PossibleFault
	}
	return kernlog.Suspect(raw)
}

// SuspectLine is an example of a line that looks like a fault and was not counted.
type SuspectLine struct {
	File string `json:"file,omitempty"`
	Line string `json:"line"`

	suspicion kernlog.Suspicion
}

// suspects counts such lines, and keeps the most likely few that differ in more than their numbers.
type suspects struct {
	count    uint64
	examples []SuspectLine
}

func (s *suspects) add(file, raw string, suspicion kernlog.Suspicion) {
	s.count++
	if s.wants(suspicion) {
		s.keep(SuspectLine{text.Printable(file), printable(strings.TrimSpace(raw)), suspicion})
	}
}

func (s *suspects) merge(other suspects) {
	s.count += other.count
	for _, example := range other.examples {
		s.keep(example)
	}
}

func (s *suspects) wants(suspicion kernlog.Suspicion) bool {
	return len(s.examples) < maxExamples || s.examples[maxExamples-1].suspicion < suspicion
}

func (s *suspects) keep(example SuspectLine) {
	shape := withoutDigits(example.Line)
	if !slices.ContainsFunc(s.examples, func(other SuspectLine) bool { return withoutDigits(other.Line) == shape }) {
		s.examples = append(s.examples, example)
		slices.SortStableFunc(s.examples, func(a, b SuspectLine) int { return int(b.suspicion) - int(a.suspicion) })
		s.examples = s.examples[:min(len(s.examples), maxExamples)]
	}
}

func withoutDigits(s string) string { return strings.Join(strings.FieldsFunc(s, unicode.IsDigit), "") }

// symptoms holds a host's latest symptoms back, since a fault that comes next may account for them.
type symptoms struct {
	suspects
	last      kernlog.Stamp
	lastFault *kernlog.Stamp
}

// near is true for a log that has no times.
func near(a, b kernlog.Stamp) bool {
	distance, _ := a.Apart(b)
	return distance <= symptomWindow
}

// symptom returns the earlier ones that no fault can account for any more.
func (s *symptoms) symptom(file, raw string, at kernlog.Stamp) (unexplained suspects) {
	if s.lastFault != nil && near(*s.lastFault, at) {
		return suspects{}
	}
	if !near(s.last, at) {
		unexplained, s.suspects = s.suspects, suspects{}
	}
	if s.last = at; s.count == 0 {
		s.add(file, raw, kernlog.Symptom)
	} else {
		s.count++
	}
	return unexplained
}

// fault returns the symptoms that it does not account for.
func (s *symptoms) fault(at kernlog.Stamp) (unexplained suspects) {
	if !near(s.last, at) {
		unexplained = s.suspects
	}
	s.suspects, s.lastFault = suspects{}, &at
	return unexplained
}
