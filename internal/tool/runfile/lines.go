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
	maxLineBytes = 1 << 20
	dosEndOfFile = "\x1a"
)

var errCutShort = errors.New("the gzip data is cut short")

type line struct {
	text string
	// ended is false for a last line without an end, which may be torn.
	ended bool
}

// lines reads a file's lines, whatever ends them.
type lines struct {
	line
	number int
	err    error

	scanner *bufio.Scanner
	ahead   []line
}

func newLines(file io.Reader) (*lines, error) {
	unpacked, err := textfile.Open(file)
	if err != nil {
		return nil, explain(err)
	}
	l := &lines{scanner: bufio.NewScanner(unpacked)}
	l.scanner.Buffer(make([]byte, 64<<10), maxLineBytes)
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
		raw := string(textfile.StripFormatting(l.scanner.Bytes()))
		content := strings.TrimRight(raw, "\r\n")
		l.ahead = append(l.ahead, line{strings.TrimSuffix(content, dosEndOfFile), len(content) < len(raw)})
	}
	return l.ahead[:min(count, len(l.ahead))]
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
