package text

import (
	"bufio"
	"bytes"
	"io"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Colours matches the colour codes that a terminal's log holds.
var Colours = regexp.MustCompile("\x1b\\[[0-9;]*m")

// UTF8 drops a byte-order mark and turns UTF-16, as Windows saves it, into UTF-8. Anything else passes unchanged.
func UTF8(r io.Reader) io.Reader {
	buffered := bufio.NewReader(r)
	head, _ := buffered.Peek(8)
	order := unicode.LittleEndian
	switch {
	case bytes.HasPrefix(head, []byte("\ufeff")):
		_, _ = buffered.Discard(len("\ufeff"))
		return buffered
	case bytes.HasPrefix(head, []byte{0xff, 0xfe}), alternatesWithNUL(head, 1):
	case bytes.HasPrefix(head, []byte{0xfe, 0xff}), alternatesWithNUL(head, 0):
		order = unicode.BigEndian
	default:
		return buffered
	}
	return transform.NewReader(buffered, unicode.UTF16(order, unicode.UseBOM).NewDecoder())
}

// alternatesWithNUL recognises ASCII in UTF-16 that has no byte-order mark.
func alternatesWithNUL(head []byte, parity int) bool {
	for i, b := range head {
		if (b == 0) != (i%2 == parity) {
			return false
		}
	}
	return len(head) >= 2
}

// Decode is UTF8 for a small file that has been read whole.
func Decode(content []byte) string {
	decoded, _ := io.ReadAll(UTF8(bytes.NewReader(content))) // neither reader can fail
	return string(decoded)
}
