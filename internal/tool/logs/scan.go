// Package logs tells what broke from saved kernel logs, in constant memory.
package logs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/sys/textfile"
)

var keywords = sync.OnceValue(func() *finder {
	return newFinder(slices.Concat(kernlog.Keywords, sectionKeywords))
})

// journalSignature opens systemd's binary files.
const journalSignature = "LPKSHHRH"

// scanner reads one file.
type scanner struct {
	digest  *Digest
	lines   lineParser
	parser  kernlog.Parser
	repeats repeats
	// last is the line that an indented one continues.
	last line
	// sawText and sawKernel tell an empty file and a stranger from a healthy log.
	sawText, sawKernel bool
	isJournal          bool
}

// Scan adds a file's faults. After an error, those before it are still counted.
func (d *Digest) Scan(r io.Reader) error {
	r, err := textfile.Open(r)
	if err != nil {
		return err
	}
	d.sources++
	s := &scanner{digest: d}
	err = eachBlock(r, s.scanBlock)
	d.sources += s.repeats.section
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("it is cut short")
	case err != nil:
		return fmt.Errorf("it could not be read to its end: %w", err)
	case s.isJournal:
		return errors.New("it is a binary journal: pipe it through journalctl -k --file")
	case !s.sawText:
		return errors.New("it is empty; dmesg and journalctl may need root")
	case !s.sawKernel:
		return errors.New("no kernel log: none of its lines is like those of dmesg, journalctl -k, syslog or /dev/kmsg")
	}
	return nil
}

func (s *scanner) scanBlock(block []byte) {
	position := 0
	// Until one line has proved this a kernel log, each is looked at.
	for !s.sawKernel && position < len(block) {
		length := bytes.IndexAny(block[position:], lineEnds)
		if length < 0 {
			length = len(block) - position
		}
		s.scanLine(block[position : position+length])
		position += length + 1
	}
	for finder := keywords(); position < len(block); {
		found := finder.next(block, position)
		if found < 0 {
			return
		}
		start, end := lineAround(block, found)
		// A keyword this far into a line is no part of a kernel message.
		if start == 0 || strings.IndexByte(lineEnds, block[start-1]) >= 0 {
			s.scanLine(block[start:end])
		}
		position = end
	}
}

func (s *scanner) scanLine(content []byte) {
	raw := string(content[:min(len(content), kernlog.MaxLineBytes)])
	if strings.TrimSpace(raw) == "" {
		return
	}
	s.isJournal = s.isJournal || !s.sawText && strings.HasPrefix(raw, journalSignature)
	s.sawText = true
	if s.repeats.startsSection(raw) {
		s.parser, s.last = kernlog.Parser{}, line{}
		return
	}
	l := s.lines.parse(raw)
	if l.origin == unstated && l.when == "" && (raw[0] == ' ' || raw[0] == '\t') {
		l.origin, l.stamp, l.when = s.last.origin, s.last.stamp, s.last.when
	}
	if s.last = l; l.origin == otherProgram {
		return
	}
	s.sawKernel = s.sawKernel || l.origin == kernel || looksLikeKernelMessage(l.message)
	for _, event := range s.parser.Parse(l.message, l.stamp) {
		if event.Kind.IsFault() && s.digest.hasRoom(event.Key) && !s.repeats.isRepeat(event, l.stamp) {
			s.digest.add(event, l, s.digest.sources == 1 && s.repeats.section == 0)
		}
	}
}
