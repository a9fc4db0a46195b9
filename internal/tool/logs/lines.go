package logs

import (
	"bytes"
	"errors"
	"io"

	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/sys/textfile"
)

const (
	// blockBytes stays in the processor's cache.
	blockBytes = 256 << 10
	// lineEnds has NUL, of which a crash leaves runs in syslog.
	lineEnds = "\n\r\x00"
)

// eachBlock calls take with runs of whole lines, while another goroutine reads and unpacks the next.
func eachBlock(r io.Reader, take func([]byte)) (err error) {
	const ahead = 4
	blocks := make(chan []byte, ahead)
	go func() {
		defer close(blocks)
		// Besides those that wait, one is being taken and one filled.
		err = splitBlocks(r, make([][blockBytes]byte, ahead+2), func(block []byte) { blocks <- textfile.StripFormatting(block) })
	}()
	for block := range blocks {
		take(block)
	}
	return err
}

// splitBlocks fills the buffers in turn. Of a line that is too long it gives the start alone.
func splitBlocks(r io.Reader, buffers [][blockBytes]byte, send func([]byte)) error {
	var unfinished []byte
	for turn := 0; ; turn++ {
		buffer := buffers[turn%len(buffers)][:]
		held := copy(buffer, unfinished[:min(len(unfinished), kernlog.MaxLineBytes)])
		n, err := fill(r, buffer[held:])
		data := buffer[:held+n]
		if err != nil {
			if send(data); errors.Is(err, io.EOF) {
				return nil
			}
			return err
		}
		whole := bytes.LastIndexAny(data, lineEnds) + 1
		send(data[:whole])
		unfinished = data[whole:]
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
