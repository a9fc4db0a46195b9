package worker

import (
	"fmt"

	"gpu_node_exporter/internal/diag/load/cuda"
	"gpu_node_exporter/internal/sys/text"
)

const wordBytes = 8

// pattern gives each word of a block a value of its own. An odd one is the complement of the one before.
type pattern uint64

// word is SplitMix64, which maps distinct indexes to distinct values.
func (p pattern) word(index int64) uint64 {
	x := (uint64(p)/2<<32 + uint64(index) + 1) * 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31 ^ -uint64(p&1)
}

func (p pattern) fill(block cuda.Pinned) {
	words := block.Words()
	for i := range words {
		words[i] = p.word(int64(i))
	}
}

// mismatch is how some data differs from a pattern. It is zero if it does not.
type mismatch struct {
	words int
	// offset and bits are those of the first wrong word.
	offset int64
	bits   uint64
}

// compare takes the data to begin at some byte of a block, whose size is a power of two, and to wrap around at its end.
func (p pattern) compare(data cuda.Pinned, start, blockBytes int64) (m mismatch) {
	first, mask := start/wordBytes, blockBytes/wordBytes-1
	for i, word := range data.Words() {
		if wrong := word ^ p.word((first+int64(i))&mask); wrong != 0 {
			if m.words++; m.words == 1 {
				m.offset, m.bits = int64(i)*wordBytes, wrong
			}
		}
	}
	return m
}

// err is nil if nothing was wrong.
func (m mismatch) err(where string) error {
	if m.words == 0 {
		return nil
	}
	return fmt.Errorf("%w %s: %s, from byte %#x on, where bits %#016x differ", errWrongData, where, text.Count(m.words, "word"), m.offset, m.bits)
}
