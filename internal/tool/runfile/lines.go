package runfile

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"

	"gpu_node_exporter/internal/sys/textfile"
)

const (
	maxLineBytes = 64 << 10
	dosEndOfFile = "\x1a"
)

var errCutShort = errors.New("the gzip data is cut short")

type line struct {
	text string
	// ended is false for a last line without an end, which may be torn.
	ended bool
	// hadNULs is set for a line of which a part may be missing.
	hadNULs bool
	// time is what a wrapper put before the line.
	time string
}

func (l line) whole() bool { return l.ended && !l.hadNULs }

// lines reads a file's lines, whatever ends them.
type lines struct {
	line
	number int
	err    error
	// timed is set for a file whose lines start with a wrapper's time.
	timed bool

	scanner *bufio.Scanner
	ahead   []line
}

func newLines(file io.Reader) (*lines, error) {
	unpacked, err := textfile.Open(file)
	if err != nil {
		return nil, explain(err)
	}
	l := &lines{scanner: bufio.NewScanner(&nulSqueezer{Reader: unpacked})}
	l.scanner.Buffer(make([]byte, maxLineBytes), maxLineBytes)
	l.scanner.Split(splitLines)
	return l, nil
}

func explain(err error) error {
	switch {
	// A crash of the machine leaves zeros where the next member's header should be.
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, gzip.ErrHeader):
		return errCutShort
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("a line is longer than %d bytes", maxLineBytes)
	default:
		return err
	}
}

// splitLines leaves the end on each line.
func splitLines(data []byte, atEOF bool) (advance int, token []byte, err error) {
	end := bytes.IndexAny(data, "\r\n") + 1
	switch {
	case end == 0 && atEOF && len(data) > 0:
		end = len(data)
	case end == 0, data[end-1] == '\r' && end == len(data) && !atEOF:
		return 0, nil, nil
	case bytes.HasPrefix(data[end-1:], []byte("\r\n")):
		end++
	}
	return end, data[:end], nil
}

// peek returns up to count lines after the present one.
func (l *lines) peek(count int) []line {
	for len(l.ahead) < count && l.scanner.Scan() {
		l.ahead = append(l.ahead, l.clean(l.scanner.Bytes()))
	}
	return l.ahead[:min(count, len(l.ahead))]
}

func (l *lines) clean(scanned []byte) line {
	raw := string(textfile.StripFormatting(scanned))
	content := strings.TrimRight(raw, "\r\n")
	one := line{text: strings.TrimSuffix(content, dosEndOfFile), ended: len(content) < len(raw), hadNULs: strings.Contains(content, "\x00")}
	if one.hadNULs {
		one.text = afterNULs(one.text)
	}
	if l.timed {
		one.time, one.text = cutTime(one.text)
	}
	return one
}

// cutTimes takes a wrapper's time off each line from the next on.
func (l *lines) cutTimes() {
	l.timed = true
	for i := range l.ahead {
		l.ahead[i].time, l.ahead[i].text = cutTime(l.ahead[i].text)
	}
}

func (l *lines) next() bool {
	ahead := l.peek(1)
	if len(ahead) == 0 {
		l.err = explain(l.scanner.Err())
		return false
	}
	l.line, l.number = ahead[0], l.number+1
	if l.ahead = l.ahead[1:]; len(l.ahead) == 0 {
		l.ahead = ahead[:0]
	}
	// Where the data itself stops short, a line without an end is torn for certain.
	if !l.ended && l.scanner.Err() != nil {
		l.number--
		return l.next()
	}
	return true
}
