package logs

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync"

	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/tool/logs/jobline"
)

// Nine bytes of a keyword hold four whole ones at some multiple of six, wherever they start.
const (
	gramBytes = 4
	stride    = 6
	spanBytes = stride - 1 + gramBytes
)

// With fewer bits more positions pass the filter by chance, and with more it no longer fits the cache.
const hashBits, placeBits = 17, 13

func keywords(waiting bool) []string {
	return slices.Concat(kernlog.Keywords(waiting), jobline.Keywords(), sectionKeywords, []string{hostRule})
}

var defaultFinder = sync.OnceValue(func() *finder { return newFinder(keywords(true), nil) })

func hasKeyword(s string) bool { return defaultFinder().index([]byte(s)) >= 0 }

// finder searches for many keywords in one pass, as Wu and Manber do: it looks at only every sixth position.
// With a library for Aho-Corasick in its place, logs takes five times as long.
type finder struct {
	// filter is set for the hash of any four bytes that are looked for, which rules most positions out.
	filter [1 << hashBits]bool
	// places tells, by a part of that hash, where in which keywords they are.
	places [1 << placeBits][]place
}

type place struct {
	keyword []byte
	offset  int
}

func hash(data []byte) uint32 {
	return binary.LittleEndian.Uint32(data) * 0x9e3779b1 >> (32 - hashBits)
}

// newFinder knows each keyword by the nine of its bytes that are rarest in a sample of the text. Any sample gives the same results,
// but the search takes nearly twice as long without one.
func newFinder(keywords []string, sample []byte) *finder {
	frequency := make([]int32, 1<<hashBits)
	for i := 0; i+gramBytes <= len(sample); i++ {
		frequency[hash(sample[i:])]++
	}
	f := &finder{}
	for _, word := range keywords {
		keyword := []byte(word)
		start := rarestSpan(keyword, frequency)
		for offset := start; offset < start+stride; offset++ {
			h := hash(keyword[offset:])
			at := h >> (hashBits - placeBits)
			f.filter[h], f.places[at] = true, append(f.places[at], place{keyword, offset})
		}
	}
	return f
}

func rarestSpan(keyword []byte, frequency []int32) (start int) {
	totals := make([]int32, len(keyword)-spanBytes+1)
	for i := range totals {
		for offset := range stride {
			totals[i] += frequency[hash(keyword[i+offset:])]
		}
	}
	return slices.Index(totals, slices.Min(totals))
}

// index returns a position inside a keyword of the first line that has one, or -1.
func (f *finder) index(data []byte) int {
	for i := f.skip(data, 0); i+gramBytes <= len(data); i = f.skip(data, i+stride) {
		for _, p := range f.places[hash(data[i:])>>(hashBits-placeBits)] {
			if i >= p.offset && bytes.HasPrefix(data[i-p.offset:], p.keyword) {
				return i
			}
		}
	}
	return -1
}

// skip returns the first position from i on that passes the filter, or one past the last.
func (f *finder) skip(data []byte, i int) int {
	// Four positions share one check of the bounds, without which logs takes a third longer.
	for ; i+4*stride <= len(data); i += 4 * stride {
		run := (*[4 * stride]byte)(data[i:])
		if f.filter[hash(run[:])] || f.filter[hash(run[stride:])] || f.filter[hash(run[2*stride:])] || f.filter[hash(run[3*stride:])] {
			break
		}
	}
	for i+gramBytes <= len(data) && !f.filter[hash(data[i:])] {
		i += stride
	}
	return i
}
