package logs

import (
	"bytes"
	"errors"
	"io"

	"gpu_node_exporter/internal/sys/textfile"
)

const (
	// blockBytes stays in the processor's cache.
	blockBytes = 256 << 10
	// maxLineBytes is how much of a line is parsed. The rest is only searched for what looks like a fault.
	maxLineBytes = 64 << 10
	// overlapBytes is more than any keyword has.
	overlapBytes = 64
	// lineEnds has NUL, of which a crash leaves runs in syslog.
	lineEnds = "\n\r\x00"
)

// eachBlock calls take with runs of whole lines. A line that is too long comes in pieces, and midLine is set for all but its first.
func eachBlock(r io.Reader, take func(block []byte, midLine bool)) error {
	buffer := make([]byte, blockBytes)
	held, midLine := 0, false
	for {
		n, err := fill(r, buffer[held:])
		data := buffer[:held+n]
		end := bytes.LastIndexAny(data, lineEnds) + 1
		next := end
		tooLong := len(data)-end > maxLineBytes
		if tooLong || err != nil {
			end, next = len(data), len(data)-overlapBytes
		}
		take(textfile.StripStyle(data[:end]), midLine)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		held, midLine = copy(buffer, data[next:]), tooLong
	}
}

// fill is io.ReadFull, except that it keeps a clean end apart from gzip's io.ErrUnexpectedEOF.
func fill(r io.Reader, buffer []byte) (filled int, err error) {
	for filled < len(buffer) && err == nil {
		var n int
		n, err = r.Read(buffer[filled:])
		filled += n
	}
	return filled, err
}

// cutLine splits data at the end of the line that holds a position.
func cutLine(data []byte, position int) (line, rest []byte) {
	start := bytes.LastIndexAny(data[:position], lineEnds) + 1
	length := bytes.IndexAny(data[position:], lineEnds)
	if length < 0 {
		return data[start:], nil
	}
	return data[start : position+length], data[position+length+1:]
}
