// Package jobline says what one line of a job's output means, under any launcher's prefix.
//
// The table in kinds.go has the messages. Package logs weighs the lines against each other.
package jobline

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Line is what one line says. Most say nothing.
type Line struct {
	// Kind is nil unless the line shows a failure, or is known to be harmless.
	Kind *Kind
	Writer
	// Text is the line without its prefixes.
	Text string
	// Peer is the address of the other end of a transfer.
	Peer string
	// FirstTransfer is set if the transfer is the first of its connection.
	FirstTransfer bool

	// Tasks lists those that srun places on Host, such as "4,6-7".
	Tasks string
	// Ranks is the size of the communicator in which the writer is RankInGroup.
	Ranks, RankInGroup int
	// InSummary is set for the lines of torchrun's summary that say when and where a rank ended.
	InSummary bool
	// ExcusesTraceback is set for a frame which shows that its traceback does not end the process.
	ExcusesTraceback bool
	// Starting is set for a line that libraries print as a job starts.
	Starting bool
	// Step is the number that a line of progress gives, and Finished is set for a line that announces the job's end.
	Step     string
	Finished bool
	// FromJob is set if only a job would print the line.
	FromJob bool
}

// Parser takes the lines of one file, in order. The zero value is ready to use.
type Parser struct {
	// linesInTraceback counts down from the start of the last traceback.
	linesInTraceback int
	// inTraceback holds the writers whose traceback has yet to name its exception, and ignoring those whose next one is of no consequence.
	inTraceback, ignoring map[Writer]bool
	// failures holds the entry of torchrun's summary that each writer is printing.
	failures map[Writer]Writer
}

// maxTracebackLines allows for the tracebacks of several ranks, which interleave.
const maxTracebackLines = 500

// maxWriters bounds what a Parser remembers.
const maxWriters = 100_000

var (
	jobWords      = []string{"NCCL", "CUDA", "cuda", "torch", "srun: ", "slurmstepd", "wandb: ", "vllm"}
	vagueWords    = []string{"rror", "RROR", "FATAL", "xception", "Killed", "Aborted", "Terminated"}
	progressWords = []string{"tep", "ter", "oss", "poch", "it/s", "s/it"}
	finishWords   = []string{"inished", "omplete", "Done", "done", "bus bandwidth"}

	// placeWords are in the lines that tell which host a rank or an address is on.
	placeWords = []string{"Bootstrap", "NET/IB : Using", "Init COMPLETE", "Init START", "#  Rank  ", "#   Rank ", "host      :", "rank      :", "time      :", " nThread "}
	// contextWords are in the other lines that change what later ones mean.
	contextWords = []string{tracebackOpening, "Exception ignored", "--- Logging error"}
)

const tracebackOpening = "Traceback (most recent call last)"

// Keywords has a piece of every line that shows a known failure, so that a reader of a large system log can skip the others.
func Keywords() []string {
	words := slices.Concat(placeWords, contextWords, exitWords, []string{"RuntimeError", "ValueError", "srun: error: "})
	for _, kind := range table {
		words = append(words, kind.words...)
	}
	return words
}

func containsAny(s string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(s, word) })
}

// Parse is told whether the line has one of the Keywords, which saves most lines a pass through the table.
func (p *Parser) Parse(raw string, hasKeyword bool) Line {
	l := Line{Writer: Nobody, FromJob: containsAny(raw, jobWords)}
	p.linesInTraceback = max(0, p.linesInTraceback-1)
	if strings.Contains(raw, "NCCL INFO") && !strings.Contains(raw, "NCCL WARN") && !containsAny(raw, placeWords) {
		return l
	}
	if hasKeyword || p.linesInTraceback > 0 || containsAny(raw, vagueWords) {
		l.Writer, l.Text = cutPrefixes(raw)
		if p.parseMessage(&l) {
			l.FromJob = l.FromJob || l.Kind != Vague && l.Kind != Harmless
			return l
		}
	}
	l.Step, l.Finished = stepOf(raw), containsAny(raw, finishWords) && finish.MatchString(raw)
	l.FromJob = l.FromJob || l.Step != ""
	return l
}

var (
	// sourceLine is a frame of a traceback, whose code may quote a message that was never printed.
	sourceLine = regexp.MustCompile(`(?:^|\] )[ |│]* (?:File "|raise |except |assert |if |elif |return )`)
	warning    = regexp.MustCompile(`^\[?W\d* |^W\d{4} |\bWARNING\b|[a-z]Warning: |\bWarning: `)
	ncclHost   = regexp.MustCompile(`(?P<host>` + hostName + `):\d+:\d+ \[\d+\] `)
	// groupRank is the rank in the whole job only if the line names no other group than the default one.
	groupRank = regexp.MustCompile(`^[^\]]*\] \[(?:PG (?:ID )?0 (?:PG GUID 0)?(?:\(default_pg\))? ?)?Rank (?P<rank>` + number + `)\]`)
	peer      = regexp.MustCompile(`from peer ([\w.:]+)[%<]|\b(rlid[ =]\d+|dgid[ =][\w.:]+)`)
)

// parseMessage reports whether the line is more than progress or noise.
func (p *Parser) parseMessage(l *Line) bool {
	printer := l.Writer
	if p.inTraceback == nil || len(p.inTraceback)+len(p.ignoring)+len(p.failures) > maxWriters {
		p.inTraceback, p.ignoring, p.failures = map[Writer]bool{}, map[Writer]bool{}, map[Writer]Writer{}
	}
	if strings.Contains(l.Text, "NCCL ") {
		l.takeFrom(ncclHost, l.Text)
	}
	if l.Rank == Unknown && strings.Contains(l.Text, "Rank ") {
		l.takeFrom(groupRank, l.Text)
	}
	if p.parseSummary(l, printer) || l.parsePlace() {
		return true
	}
	isWarning := warning.MatchString(l.Text)
	switch {
	case containsAny(l.Text, contextWords[1:]):
		p.ignoring[printer], l.Kind = true, Harmless
		return true
	case strings.Contains(l.Text, tracebackOpening):
		p.inTraceback[printer], p.linesInTraceback, l.Kind = true, maxTracebackLines, Traceback
		if isWarning || p.ignoring[printer] {
			l.Kind = Harmless
		}
		return true
	case p.linesInTraceback > 0 && sourceLine.MatchString(l.Text):
		// Python's multiprocessing prints what its cleanup raises, and goes on.
		l.Kind, l.ExcusesTraceback = Harmless, strings.HasSuffix(l.Text, "in _run_finalizers")
		p.ignoring[printer] = p.ignoring[printer] || l.ExcusesTraceback
		return true
	}
	l.Kind = lookUp(l.Text)
	if isException := p.isException(l.Text, printer); isException {
		if isWarning = isWarning || p.ignoring[printer]; l.Kind == nil {
			l.Kind = Exception
		}
		delete(p.inTraceback, printer)
		delete(p.ignoring, printer)
	}
	l.parseExit()
	switch {
	case l.Kind == nil && !isWarning && vague.MatchString(l.Text):
		l.Kind = Vague
	case l.Kind == nil:
		return p.inTraceback[printer] && strings.HasPrefix(l.Text, "  ")
	case isWarning && l.Kind.Weight < Setup && !l.Kind.Final:
		l.Kind = Harmless
	}
	if match := peer.FindStringSubmatch(l.Text); match != nil {
		l.Peer = keep(match[1] + match[2])
	}
	l.FirstTransfer = strings.Contains(l.Text, " wqe[0]")
	return true
}

func lookUp(text string) *Kind {
	for _, kind := range table {
		if containsAny(text, kind.words) && (kind.also == nil || kind.also.MatchString(text)) {
			return kind
		}
	}
	return nil
}

var (
	namedException  = regexp.MustCompile(`^ *[\w.]*\w(?:Error|Exception)(?:\(\w+\))?(?:: |:?$)|^Exception: `)
	loggedException = regexp.MustCompile(`[\]|:] +[\w.]*\w(?:Error|Exception): `)
	anyException    = regexp.MustCompile(`^(?:[a-z_]\w*\.[\w.]+|[A-Z][a-z]+[A-Z]\w+|Exception)(?:: |$)`)
	vague           = regexp.MustCompile(`\w(?:Error|Exception): |\b(?:[Ee]rror:|ERROR\b|FATAL\b|Fatal (?:Python )?error)|^(?:Aborted|Terminated)\b`)
)

// isException goes by the name, or else by the place at a traceback's end, where a logger may have put its own prefix first.
func (p *Parser) isException(text string, printer Writer) bool {
	return namedException.MatchString(text) ||
		p.linesInTraceback > 0 && p.inTraceback[printer] && (anyException.MatchString(text) || loggedException.MatchString(text))
}

var (
	ownAddress = regexp.MustCompile(`NCCL INFO (?:Bootstrap ?: Using|NET/IB : Using.* OOB) (?:\[\d+\])?[\w.-]+:(?P<address>[\w.:]+)[%<]`)
	joined     = regexp.MustCompile(`NCCL INFO .* rank (` + number + `) n[rR]anks (` + number + `) `)
	testedRank = regexp.MustCompile(`^# +Rank +(?P<rank>` + number + `) .*Pid +\d+ on +(?P<host>` + hostName + `) device`)
)

// parsePlace takes the lines of a job's start.
func (l *Line) parsePlace() bool {
	if !containsAny(l.Text, placeWords) {
		return false
	}
	if match := joined.FindStringSubmatch(l.Text); match != nil {
		l.RankInGroup, _ = strconv.Atoi(match[1])
		l.Ranks, _ = strconv.Atoi(match[2])
	}
	l.Starting = l.Ranks > 0 || l.takeFrom(ownAddress, l.Text) || l.takeFrom(testedRank, l.Text) || strings.Contains(l.Text, "# nThread ")
	return l.Starting
}

var (
	// steps has the finest measure of progress first.
	steps = []*regexp.Regexp{
		regexp.MustCompile(`\| *(\d+)/\d+ \[`),
		regexp.MustCompile(`\b(?:global_step|[Ss]tep|[Ii]ter(?:ation)?)['"]?[ :=#\[]+(\d+)`),
		regexp.MustCompile(`[Ll]oss['"]?[ :=]+(\d[\d.]*)`),
		regexp.MustCompile(`\b[Ee]poch['"]?[ :=#\[]+(\d[\d.]*)`),
	}
	// notProgress has what a job does before its first step.
	notProgress = []string{"NCCL ", "oading", "Map:", "Fetching", "Resolving", "Generating"}
	finish      = regexp.MustCompile(`(?i)\b(?:train\w*|job|run|evaluation) (?:\w+ )?(?:finished|completed?|done)\b|\bfinished train|^done\b|Avg bus bandwidth`)
)

func stepOf(raw string) string {
	if !containsAny(raw, progressWords) || containsAny(raw, notProgress) {
		return ""
	}
	for _, step := range steps {
		if match := step.FindStringSubmatch(raw); match != nil {
			return strings.Clone(match[1])
		}
	}
	return ""
}
