package savedlog

import (
	"bytes"
	"encoding/binary"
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

// A keyword of nine bytes holds four whole ones at some multiple of six, wherever it starts.
const (
	gramBytes  = 4
	stride     = 6
	filterBits = 16
)

// finder searches for many keywords in one pass, looking at only every sixth position.
type finder struct {
	// possible says by hash whether four bytes can be part of a keyword.
	possible [1 << filterBits]bool
	places   map[uint32][]place
}

type place struct {
	keyword []byte
	offset  int
}

func hashGram(gram uint32) uint16 { return uint16(gram * 0x9e3779b1 >> (32 - filterBits)) }

func newFinder(keywords []string) *finder {
	f := &finder{places: map[uint32][]place{}}
	for _, keyword := range keywords {
		for offset := range stride {
			gram := binary.LittleEndian.Uint32([]byte(keyword[offset : offset+gramBytes]))
			f.possible[hashGram(gram)] = true
			f.places[gram] = append(f.places[gram], place{[]byte(keyword), offset})
		}
	}
	return f
}

// next returns a position inside the first keyword at or after from, or -1.
func (f *finder) next(block []byte, from int) int {
	for i := from; i+gramBytes <= len(block); i += stride {
		gram := binary.LittleEndian.Uint32(block[i : i+gramBytes : i+gramBytes])
		if !f.possible[hashGram(gram)] {
			continue
		}
		for _, p := range f.places[gram] {
			if i-p.offset >= from && bytes.HasPrefix(block[i-p.offset:], p.keyword) {
				return i
			}
		}
	}
	return -1
}
