package jobline

import (
	"regexp"
	"strconv"
	"strings"
)

// exitWords are in the lines in which a launcher says how a process ended.
var exitWords = []string{"(exitcode: ", "exitcode  :", "exit code ", "Exit Code: ", "return code = ", "exited on signal ", "with signal SIG", "died with <Signals"}

var (
	exitCode = regexp.MustCompile(`(?:exitcode *:|(?:with|non-zero|nonzero) exit code|Exit Code:|return code =) *(-?\d{1,3})\b|exited on signal (\d{1,2})|(?:with signal |<Signals\.)SIG([A-Z]+)`)
	// srunTasks gives the host of the tasks that it lists, and not that of the line's writer.
	srunTasks   = regexp.MustCompile(`srun: error: (?P<host>` + hostName + `): tasks? ([\d,-]+): (.*)`)
	failedNode  = regexp.MustCompile(`(?:Node failure on|Remote daemon.* on node) (?P<host>` + hostName + `)`)
	mpiRank     = regexp.MustCompile(`process rank (?P<task>` + number + `) with PID \d+ on node (?P<host>` + hostName + `)`)
	localRank   = regexp.MustCompile(`\) local_rank: (?P<local>` + number + `)`)
	shellKilled = regexp.MustCompile(`^Killed$|: line \d+: +\d+ Killed `)

	signalNumbers = map[string]int{"KILL": 9, "SEGV": 11, "BUS": 7, "ILL": 4, "FPE": 8, "TERM": 15, "INT": 2, "ABRT": 6}
	srunEndings   = map[string]*Kind{"Out Of Memory": HostOutOfMemory, "Killed": Killed, "Terminated": Teardown, "Interrupt": Teardown}
)

// parseExit takes the lines that say how a process ended, and whose it was.
func (l *Line) parseExit() {
	if match := srunTasks.FindStringSubmatch(l.Text); match != nil {
		l.Writer, l.Tasks = Nobody, match[2]
		l.Host = ShortHost(match[1])
		if kind := srunEndings[match[3]]; kind != nil {
			l.Kind = kind
		} else if l.Kind == nil {
			l.Kind = Aborted
		}
	}
	switch match := exitCode.FindStringSubmatch(l.Text); {
	case l.Kind == NodeFailure || l.Kind == NodeUnreachable:
		// Whoever prints the line has outlived the node.
		l.Writer = Nobody
		l.takeFrom(failedNode, l.Text)
	case l.Kind != nil && l.Kind.StopsJob:
		l.Writer = Nobody
	case match != nil && (l.Kind == nil || l.Kind.Weight <= Victim || l.Kind == Exception):
		code, _ := strconv.Atoi(match[1])
		signal, _ := strconv.Atoi(match[2])
		l.Kind = kindOfExit(code, max(signal, signalNumbers[match[3]]))
		l.takeFrom(mpiRank, l.Text)
		l.takeFrom(localRank, l.Text)
	case l.Kind == nil && shellKilled.MatchString(l.Text):
		l.Kind = Killed
	}
}

// kindOfExit knows that Python gives a signal as a negative code, and a shell as 128 more than its number.
func kindOfExit(code, signal int) *Kind {
	if code > 128 && code < 160 {
		code = 128 - code
	}
	switch signal = max(signal, -code); {
	case signal == 9:
		return Killed
	case signal == 11 || signal == 4 || signal == 8:
		return Crashed
	case signal == 15 || signal == 2:
		return Teardown
	case signal > 0:
		return Aborted
	case code != 0:
		return Exited
	default:
		return Harmless
	}
}

var (
	summaryField = regexp.MustCompile(`^ *(?:time +: \d|host +: (?P<host>` + hostName + `)|rank +: (?P<rank>` + number + `) \(local_rank: (?P<local>` + number + `))`)
	summaryBound = regexp.MustCompile(`^(?:\[\d+\]:|={20,}|-{20,})\s*$`)
)

// parseSummary follows the entries of torchrun's summary, each of which has a line for a process's time, host, rank and exit code.
// The lines after the first three are about that process.
func (p *Parser) parseSummary(l *Line, printer Writer) bool {
	subject, open := p.failures[printer]
	if !open || strings.Contains(l.Text, "time      :") {
		subject = printer
	}
	switch {
	case subject.takeFrom(summaryField, l.Text):
		p.failures[printer], l.Writer, l.InSummary = subject, subject, true
		p.linesInTraceback = maxTracebackLines // so that the end of the entry is seen
		return true
	case open && summaryBound.MatchString(l.Text):
		delete(p.failures, printer)
	case open && strings.HasPrefix(l.Text, " "):
		l.Writer = subject
	}
	return false
}
