package logs

import (
	"regexp"
	"slices"
	"strings"

	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/tool/logs/jobline"
)

const (
	// maxSigns bounds the distinct lines of failure that are kept. Half of that is reserved for causes, so that no flood of victims hides one.
	maxSigns = 200_000
	// stepsToSurvive is more than the progress bars that a dying job draws once more.
	stepsToSurvive = 2
)

// jobOutput gathers what the files of one job say. The zero value is ready to use.
type jobOutput struct {
	// signs is in the order of the lines.
	signs  []*sign
	byKey  map[signKey]*sign
	places places
	// started is the date of the first line of a start, if sawStart is set.
	started            date
	sawStart, sawSteps bool
}

// outputFile is one file of a job's output, as far as it has been read.
type outputFile struct {
	name   string
	parser jobline.Parser
	// isJob is set once a line has shown that a job wrote the file.
	isJob bool
	// steps counts the lines of progress that differ from the one before, and finishes those that announce the end.
	steps, finishes int
	lastStep        string
}

type signKey struct {
	kind *jobline.Kind
	file *outputFile
	jobline.Writer
	peer string
}

// sign is all the lines of one kind from one writer.
type sign struct {
	signKey
	// position is the number of signs before it. It, the date and the line are those of the first that the job did not survive.
	position      int
	at            date
	line          string
	count         uint64
	firstTransfer bool
	// steps and finishes are the file's at the last line.
	steps, finishes int

	// host and weight are set once all files have been read.
	host   string
	weight jobline.Weight
}

// survived reports whether the job went on after the last line.
func (s *sign) survived() bool {
	steps := s.file.steps - s.steps
	return !s.kind.Final && steps >= stepsToSurvive || s.kind.Weight == jobline.Unspecific && s.kind != jobline.Traceback && (steps > 0 || s.file.finishes > s.finishes)
}

// notOnlyKernel marks the lines that are read although their prefix is like the kernel's. The first is the OOM killer's.
var notOnlyKernel = []string{"ut of memory: Kill", "NCCL ", "CUDA ", "Traceback "}

// syslogLine is one that a daemon wrote. Its errors and exceptions are not those of a job.
var syslogLine = regexp.MustCompile(`^(?:\w{3} [ \d]\d |\d{4}-\d\d-\d\dT)\d\d:\d\d:\d\d\S* [\w.-]+ [\w./-]+(?:\[\d+\])?: `)

// scanOutput takes any line that a job may have printed, with the events that the kernel log's parser found in it.
// It reports whether the line is accounted for.
func (s *scanner) scanOutput(raw string, l line, hasKeyword bool, events []kernlog.Event) bool {
	if s.repeats.inReport || l.fromKernel && !slices.ContainsFunc(notOnlyKernel, func(word string) bool { return strings.Contains(raw, word) }) {
		return false
	}
	file, parsed := s.output, s.output.parser.Parse(raw, hasKeyword)
	for _, event := range events {
		parsed.Kind = kindOfEvent(event, parsed.Kind)
	}
	if (parsed.Kind != nil || parsed.FromJob && !file.isJob) && syslogLine.MatchString(raw) {
		if parsed.Kind == nil || len(events) == 0 && parsed.Kind.Weight < jobline.Setup && !l.fromKernel {
			return false
		}
		parsed.Host, parsed.FromJob = jobline.ShortHost(l.host), false
	} else if l.enclosingHost != "" && parsed.Host == "" && parsed.Tasks == "" && (parsed.Kind == nil || !parsed.Kind.StopsJob) {
		parsed.Host = jobline.ShortHost(l.enclosingHost)
	}
	file.isJob = file.isJob || parsed.FromJob && !l.fromKernel
	if parsed.Step != "" && parsed.Step != file.lastStep {
		file.steps, file.lastStep = file.steps+1, parsed.Step
		s.digest.output.sawSteps = true
	}
	if parsed.Finished {
		file.finishes++
	}
	if parsed.Text == "" {
		return false
	}
	at := dateOfOutput(raw, l.date)
	if !s.digest.Window.excludes(at) {
		s.digest.output.add(file, parsed, at)
	}
	return parsed.Kind != nil && parsed.Kind != jobline.Vague
}

// kindOfEvent covers NCCL's messages about RDMA, which are counted as faults too.
func kindOfEvent(event kernlog.Event, otherwise *jobline.Kind) *jobline.Kind {
	switch {
	case event.Kind == kernlog.NCCLPortError:
		return jobline.PortError
	case event.Kind != kernlog.NCCLCompletionError:
		return otherwise
	case event.Code == kernlog.CompletionProtectionError:
		return jobline.ProtectionError
	case event.Code == kernlog.CompletionRetriesExceeded:
		return jobline.RetriesExceeded
	default:
		return jobline.FailedTransfer
	}
}

// dateOfOutput takes a line's first time, if that has a day. One without may be a progress bar's.
func dateOfOutput(raw string, enclosing date) date {
	if at := findTimeOfDay(raw[:min(len(raw), maxPrefixBytes/4)]); at >= 0 {
		if d, _ := parseDate(raw, at); d.precision >= withMonth {
			d.spelled = printable(d.spelled)
			return d
		}
	}
	return enclosing
}

func (o *jobOutput) add(file *outputFile, l jobline.Line, at date) {
	o.places.learn(l, at)
	if l.Starting && !o.sawStart {
		o.started, o.sawStart = at, true
	}
	if s := o.byKey[signKey{jobline.Traceback, file, l.Writer, ""}]; l.ExcusesTraceback && s != nil && s.count > 0 {
		s.count--
	}
	if l.Kind == nil || l.Kind == jobline.Harmless {
		return
	}
	key := signKey{l.Kind, file, l.Writer, l.Peer}
	s := o.byKey[key]
	if s == nil || s.survived() {
		if len(o.signs) >= maxSigns || len(o.signs) >= maxSigns/2 && l.Kind.Weight <= jobline.Victim {
			if s != nil {
				s.steps, s.finishes = file.steps, file.finishes
			}
			return
		}
		if o.byKey == nil {
			o.byKey = map[signKey]*sign{}
		}
		s = &sign{signKey: key, position: len(o.signs), at: at, line: printable(strings.TrimSpace(l.Text))}
		o.byKey[key], o.signs = s, append(o.signs, s)
	}
	s.count, s.steps, s.finishes, s.firstTransfer = s.count+1, file.steps, file.finishes, s.firstTransfer || l.FirstTransfer
}
