package savedlog

import (
	"bytes"
	"io"

	"gpu_node_exporter/internal/kernlog"
)

const (
	// blockBytes stays in the processor's cache.
	blockBytes = 128 << 10
	// lineEnds has NUL, of which a crash leaves runs in syslog.
	lineEnds = "\n\r\x00"
)

// eachBlock calls take with runs of whole lines. Of a line that fills a block it gives the start alone.
func eachBlock(r io.Reader, take func([]byte)) error {
	buffer := make([]byte, blockBytes)
	held, skipping := 0, false
	for {
		n, err := r.Read(buffer[held:])
		data := buffer[:held+n]
		if skipping {
			end := bytes.IndexAny(data, lineEnds)
			if skipping = end < 0; skipping {
				end = len(data)
			}
			data = data[end:]
		}
		whole := len(data)
		if err == nil && (held < kernlog.MaxLineBytes || bytes.ContainsAny(buffer[held:held+n], lineEnds)) {
			whole = bytes.LastIndexAny(data, lineEnds) + 1
		} else if err == nil {
			skipping = true
		}
		take(data[:whole])
		held = copy(buffer, data[whole:])
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		if held == len(buffer) {
			take(buffer)
			held, skipping = 0, true
		}
	}
}

// lineAround returns the bounds of the line that holds a position.
func lineAround(block []byte, position int) (start, end int) {
	start = bytes.LastIndexByte(block[max(0, position-kernlog.MaxLineBytes):position], '\n') + 1 + max(0, position-kernlog.MaxLineBytes)
	end = len(block)
	for _, separator := range []byte(lineEnds) {
		if i := bytes.IndexByte(block[position:min(end, position+kernlog.MaxLineBytes)], separator); i >= 0 {
			end = position + i
		}
		if separator != '\n' && bytes.IndexByte(block[start:position], separator) >= 0 {
			start += bytes.LastIndexByte(block[start:position], separator) + 1
		}
	}
	return start, min(end, position+kernlog.MaxLineBytes)
}
