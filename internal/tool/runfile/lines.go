package runfile

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"

	"gpu_node_exporter/internal/sys/text"
)

const maxLineBytes = 1 << 20

var errCutShort = errors.New("the gzip data is cut short")

// otherPackings gives advice by a file's first bytes.
var otherPackings = map[string]string{
	"PK\x03\x04":       "it is a workbook or a zip archive: save or unpack it as CSV",
	"\xd0\xcf\x11\xe0": "it is a workbook: save it as CSV",
	"\xfd7zX":          "it is packed with xz: give xzcat's output as -",
	"\x28\xb5\x2f\xfd": "it is packed with zstd: give zstdcat's output as -",
}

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
	unpacked, err := unpack(file)
	if err != nil {
		return nil, err
	}
	l := &lines{scanner: bufio.NewScanner(text.UTF8(unpacked))}
	l.scanner.Buffer(make([]byte, 64<<10), maxLineBytes)
	l.scanner.Split(splitLines)
	return l, nil
}

func unpack(file io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(file)
	magic, err := buffered.Peek(4)
	if advice, packed := otherPackings[string(magic)]; packed {
		return nil, errors.New(advice)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if !bytes.HasPrefix(magic, []byte{0x1f, 0x8b}) {
		return buffered, nil
	}
	unpacked, err := gzip.NewReader(buffered)
	return unpacked, explain(err)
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
		raw := l.scanner.Text()
		content := strings.TrimRight(raw, "\r\n")
		l.ahead = append(l.ahead, line{plain(content), len(content) < len(raw)})
	}
	return l.ahead[:min(count, len(l.ahead))]
}

// plain undoes what a terminal's log, a web page or DOS adds to a line.
func plain(content string) string {
	if strings.IndexByte(content, '\x1b') >= 0 {
		content = text.Colours.ReplaceAllString(content, "")
	}
	return strings.ReplaceAll(strings.TrimSuffix(content, "\x1a"), "\u00a0", " ")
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
