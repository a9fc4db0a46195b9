package logs

import (
	"bytes"
	"encoding/binary"
)

// A keyword of nine bytes holds four whole ones at some multiple of six, wherever it starts.
const (
	gramBytes = 4
	stride    = 6
	// filterBits keeps the filter within the processor's first cache.
	filterBits = 14
	// Four positions are tested with one branch.
	runBytes = 3*stride + gramBytes
)

// finder searches for many keywords in one pass, looking at only every sixth position.
type finder struct {
	// filter gives, by the hash of four bytes, an index into places. Most give 0, which has none.
	filter [1 << filterBits]uint8
	places [][]place
}

// place is where in a keyword four bytes are.
type place struct {
	keyword []byte
	offset  int
	gram    uint32
}

func hashGram(gram []byte) uint32 {
	return binary.LittleEndian.Uint32(gram) * 0x9e3779b1 >> (32 - filterBits)
}

func newFinder(keywords []string) *finder {
	f := &finder{places: [][]place{nil}}
	for _, keyword := range keywords {
		for offset := range stride {
			gram := []byte(keyword[offset:])
			index := &f.filter[hashGram(gram)]
			if *index == 0 {
				*index, f.places = uint8(min(len(f.places), 255)), append(f.places, nil)
			}
			f.places[*index] = append(f.places[*index], place{[]byte(keyword), offset, binary.LittleEndian.Uint32(gram)})
		}
	}
	return f
}

// next returns a position inside the first keyword at or after from, or -1.
func (f *finder) next(block []byte, from int) int {
	for i := from; i+gramBytes <= len(block); {
		for ; i+runBytes <= len(block); i += 4 * stride {
			run := (*[runBytes]byte)(block[i:])
			if f.filter[hashGram(run[:])]|f.filter[hashGram(run[stride:])]|f.filter[hashGram(run[2*stride:])]|f.filter[hashGram(run[3*stride:])] != 0 {
				break
			}
		}
		for end := min(i+runBytes, len(block)); i+gramBytes <= end; i += stride {
			for _, p := range f.places[f.filter[hashGram(block[i:])]] {
				if p.gram == binary.LittleEndian.Uint32(block[i:]) && i-p.offset >= from && bytes.HasPrefix(block[i-p.offset:], p.keyword) {
					return i
				}
			}
		}
	}
	return -1
}
