// Package logs tells what broke from saved logs, a job's output and its Flight Recorder dumps, in bounded memory.
package logs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/sys/textfile"
)

const (
	// journalSignature opens systemd's binary files.
	journalSignature = "LPKSHHRH"
	// maxProbeLines bounds the lines that are parsed only to learn whether the file is a log.
	maxProbeLines = 10_000
	blank         = " \t" + lineEnds
)

// logMarks show that a file is a log, wherever they stand.
var logMarks = []string{" kernel: ", " NCCL INFO ", "ProcessGroupNCCL", "] [tid "}

// scanner reads one file. It parses only the lines that have a keyword, and those around them that it needs.
type scanner struct {
	digest  *Digest
	finder  *finder
	hosts   fileHosts
	repeats repeats
	record  record
	output  *outputFile
	// last is the line that an indented one continues.
	last line
	// waiting holds the hosts whose parser is Waiting.
	waiting map[*host]bool

	probed, linesToRead, scannedTexts int
	// sawText and sawLog tell an empty file and a stranger from a healthy log.
	sawText, sawLog bool
	isJournal       bool
}

// Scan adds a file's faults. After an error, those before it are still counted.
func (d *Digest) Scan(name string, r io.Reader) error {
	r, err := textfile.Open(r)
	if err != nil {
		return err
	}
	d.files = append(d.files, name)
	s := d.newScanner(name)
	err = eachBlock(r, s.scanBlock)
	s.finish()
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("it is cut short")
	case err != nil:
		return fmt.Errorf("it could not be read to its end: %w", err)
	case s.isJournal:
		return errors.New("it is a binary journal: pipe it through journalctl -k --file")
	case !s.sawText && !d.OnlyJobOutput:
		return errors.New("it is empty; dmesg and journalctl may need root")
	case !s.sawLog && !s.output.isJob:
		return errors.New("it is not a kernel log or a job's output: none of its lines looks like those of the kernel, Fabric Manager, a launcher or a training run")
	}
	d.readAny = true
	return nil
}

func (d *Digest) newScanner(name string) *scanner {
	return &scanner{digest: d, hosts: newFileHosts(name), output: &outputFile{name: name}, waiting: map[*host]bool{}}
}

func (s *scanner) finish() {
	s.endRecord(&s.record)
	for _, h := range s.hosts.all {
		s.digest.suspects.merge(h.symptoms.suspects)
	}
	s.hosts.nameTheOnlyHost()
	// A file of no other kind is taken for a job's if it has an error.
	s.output.isJob = s.output.isJob || !s.sawLog && (s.digest.OnlyJobOutput || slices.ContainsFunc(s.digest.output.signs, func(found *sign) bool { return found.file == s.output }))
	s.digest.readKernelLog = s.digest.readKernelLog || s.sawLog && !s.output.isJob
}

func (s *scanner) scanBlock(block []byte, midLine bool) {
	if !s.sawText {
		s.isJournal = bytes.HasPrefix(block, []byte(journalSignature))
		s.sawText = len(bytes.TrimLeft(block, blank)) > 0
	}
	if !s.sawText || s.isJournal {
		return
	}
	s.sawLog = s.sawLog || slices.ContainsFunc(logMarks, func(mark string) bool { return bytes.Contains(block, []byte(mark)) })
	if s.finder == nil {
		// Only a large file repays a finder of its own.
		if s.finder = defaultFinder(); len(block) > blockBytes/2 {
			s.finder = newFinder(keywords(false), block)
		}
	}
	var content []byte
	if midLine {
		content, block = cutLine(block, 0)
		s.scanExcess(content)
	}
	for len(block) > 0 {
		position := 0
		if s.linesToRead > 0 || s.isProbing() {
			block = bytes.TrimLeft(block, lineEnds)
			s.linesToRead, s.probed = max(0, s.linesToRead-1), s.probed+1
		} else if s.output.isJob || !s.sawLog {
			// Any line of a job may be progress, or an error of an unknown kind.
			if content, rest := cutLine(block, 0); s.nextKeyword(content) < 0 {
				s.scanOutput(string(content[:min(len(content), maxLineBytes)]), line{}, false, nil)
				block = rest
				continue
			}
		} else if position = s.nextKeyword(block); position < 0 {
			return
		}
		content, block = cutLine(block, position)
		s.scanLine(string(content[:min(len(content), maxLineBytes)]))
		if len(content) > maxLineBytes {
			s.scanExcess(content[maxLineBytes-overlapBytes:])
		}
	}
}

func (s *scanner) nextKeyword(block []byte) int {
	if len(s.waiting) > 0 {
		return defaultFinder().index(block)
	}
	return s.finder.index(block)
}

// isProbing holds for the first lines, which tell whether the file is a log, and whether its records span lines.
func (s *scanner) isProbing() bool {
	return s.probed < maxFields || !s.sawLog && s.probed < maxProbeLines
}

// scanExcess takes the part of a line that is past the limit.
func (s *scanner) scanExcess(content []byte) {
	for position := s.finder.index(content); position >= 0; position = s.finder.index(content) {
		end := min(len(content), position+maxTextBytes-overlapBytes)
		piece := string(content[max(0, position-overlapBytes):end])
		if kernlog.Suspect(piece) != kernlog.NoSuspicion {
			s.suspect(piece, line{}, kernlog.PossibleFault)
			return
		}
		content = content[max(position+gramBytes, end-overlapBytes):]
	}
}

func (s *scanner) scanLine(raw string) {
	raw = strings.TrimPrefix(raw, "\ufeff") // of a file that was joined to another
	switch trimmed := strings.TrimSpace(raw); {
	case trimmed == "":
	case strings.HasPrefix(trimmed, reportOpening):
		s.hosts.startReport()
		s.repeats = repeats{section: 1, inReport: true}
	case s.repeats.startsSection(raw):
		s.hosts.unnamed.parser, s.last = kernlog.Parser{}, line{}
	case s.hosts.takeHeading(trimmed):
		s.linesToRead = max(s.linesToRead, 2)
	case !s.scanRecordLine(raw):
		s.scanText(raw, line{})
	}
}

// scanText takes a line of the file, or of a record's field.
func (s *scanner) scanText(raw string, outer line) {
	s.scannedTexts++
	var done bool
	if outer.host, done = s.scanJSON(raw, outer); done {
		return
	}
	l := parseLine(raw, outer)
	if l.message != "" && l.stamp == (kernlog.Stamp{}) && !l.fromKernel && (strings.HasPrefix(raw, "  ") || raw[0] == '\t') {
		message := l.message
		l = s.last
		l.message = message
	}
	if s.repeats.inReport && strings.HasPrefix(raw, l.host+": ") { // one of the report's own labels
		l.host = unameHost(raw)
	}
	s.last = l
	s.sawLog = s.sawLog || looksLikeLog(raw, l)

	h := s.hosts.named(l.host, s.repeats.inReport)
	recognized := false
	if !l.quoted {
		s.count(h, h.parser.Parse(l.message, l.stamp), l)
		recognized = h.parser.Recognized()
		if delete(s.waiting, h); h.parser.Waiting() {
			s.waiting[h] = true
		}
	}
	if !recognized {
		events := h.parser.ParseProgram(l.message, l.stamp)
		s.count(h, events, l)
		recognized = h.parser.Recognized()
		if s.scanOutput(raw, line{date: outer.date, enclosingHost: outer.host, host: l.host, fromKernel: l.fromKernel}, hasKeyword(raw), events) {
			return
		}
	}
	if suspicion := rate(raw, l, recognized); suspicion != kernlog.NoSuspicion {
		s.suspect(raw, l, suspicion)
	}
}

// looksLikeLog relies on the prefix, or without one on the openings that only the kernel uses.
func looksLikeLog(raw string, l line) bool {
	return !l.quoted && (l.fromKernel || l.message != "" || strings.HasPrefix(raw, "ACPI: ") || strings.HasPrefix(raw, "nvidia: "))
}

func (s *scanner) count(h *host, events []kernlog.Event, l line) {
	at := moment{l.date, l.stamp}
	for _, event := range events {
		if !event.Kind.IsFault() {
			s.digest.restore(h.origin, event)
			continue
		}
		s.sawLog = true
		if event.Level() > kernlog.Notice {
			s.digest.suspects.merge(h.symptoms.fault(l.stamp))
		}
		key := tallyKey{h.origin, event.Key, event.Device}
		if event.Kind.FromJob() && l.host == "" {
			key.origin = s.hosts.job
		}
		switch {
		case !s.digest.hasRoom(key, event):
		case event.Repeat || event.Kind.FromJob() || !s.repeats.isRepeat(key, event, at):
			s.digest.add(key, event, at, max(1, l.repeats), s.repeats.section == 0)
		}
	}
}

func (s *scanner) suspect(raw string, l line, suspicion kernlog.Suspicion) {
	s.sawLog = true
	if s.digest.Window.excludes(l.date) {
		return
	}
	h := s.hosts.named(l.host, s.repeats.inReport)
	if suspicion == kernlog.Symptom {
		s.digest.suspects.merge(h.symptoms.symptom(h.origin.file, raw, l.stamp))
	} else {
		s.digest.suspects.add(h.origin.file, raw, suspicion)
	}
}
