package worker

import (
	"cmp"
	"fmt"
	"sort"
	"time"

	"gpu_node_exporter/internal/diag/load/cuda"
)

const (
	// memoryPasses are four patterns and their complements.
	memoryPasses = 8
	// rotation keeps copies aligned, and gives no two of the first 8,192 blocks the same word at the same place in a 2 MiB page.
	rotation = 256
	// In a full block these make 4 KiB of each 2 MiB.
	samplesPerBlock, sampleShare = 256, 512
)

// testMemory moves only a few blocks' worth over PCIe in a pass, however large the memory is.
//
// Each block is a copy of the one before, rotated, so every bit is written and read, and an error anywhere travels on to
// the last block, which the host checks. That misses blocks that overlap, since each is read before the next is
// written. So once all are full, the host also checks a sample of every page.
func (j *job) testMemory() error {
	blocks, err := j.takeMostMemory()
	if err != nil {
		return err
	}
	passes := 0
	for start := time.Now(); j.Duration == 0 && passes < memoryPasses || passes < 2 || time.Since(start) < j.Duration; passes++ {
		for _, step := range []func([]cuda.Memory, pattern) error{j.fillBlocks, j.checkLastBlock, j.checkSamples} {
			if err := cmp.Or(step(blocks, pattern(passes)), j.beat()); err != nil {
				return err
			}
		}
	}
	j.result.Value, j.result.Note = float64(int64(len(blocks))*j.gpu.blockBytes), fmt.Sprint(passes, " patterns")
	return nil
}

func (j *job) takeMostMemory() (blocks []cuda.Memory, err error) {
	free, total, freeErr := cuda.MemoryBytes()
	integrated, err := j.gpu.Integrated()
	if err = cmp.Or(freeErr, err); err != nil {
		return nil, err
	}
	wanted := free * 9 / 10
	if integrated { // the host needs that memory too
		wanted = free / 2
	} else if free < total/2 {
		return nil, cuda.SetupError{Err: fmt.Errorf("only %d %% of the GPU's memory is free to be tested", 100*free/total)}
	}
	for len(blocks) < 2 || int64(len(blocks))*j.gpu.blockBytes < wanted {
		block, err := j.gpu.take(1, j.gpu.blockBytes)
		if err = cmp.Or(err, j.beat()); err != nil {
			return nil, err
		}
		blocks = append(blocks, block...)
	}
	return blocks, nil
}

func (j *job) fillBlocks(blocks []cuda.Memory, p pattern) error {
	p.fill(j.host)
	err, size := j.gpu.upload(blocks[0], j.host), j.gpu.blockBytes
	for i := 1; i < len(blocks) && err == nil; i++ {
		to, from := blocks[i], blocks[i-1]
		err = cmp.Or(j.gpu.stream.Copy(to, from.Slice(rotation, size)), j.gpu.stream.Copy(to.Slice(size-rotation, size), from))
	}
	return err
}

func (j *job) checkLastBlock(blocks []cuda.Memory, p pattern) (err error) {
	var wrong mismatch
	isWrong := func(i int) bool {
		if err = cmp.Or(err, j.gpu.download(j.host, blocks[i]), j.beat()); err != nil {
			return false
		}
		m := p.compare(j.host, int64(i)*rotation, j.gpu.blockBytes)
		wrong = cmp.Or(m, wrong)
		return m.words > 0
	}
	if !isWrong(len(blocks) - 1) {
		return err
	}
	// The blocks still hold their data, so the one in which the error began can be found.
	first := sort.Search(len(blocks)-1, isWrong)
	return wrong.err(nameBlock(first, blocks))
}

func (j *job) checkSamples(blocks []cuda.Memory, p pattern) error {
	stride := j.gpu.blockBytes / samplesPerBlock
	size := max(stride/sampleShare, wordBytes)
	offset := func(sample int64) int64 { return sample*stride + int64(p.word(sample)%uint64(stride/size))*size }
	for i, block := range blocks {
		err := j.beat()
		for s := int64(0); s < samplesPerBlock && err == nil; s++ {
			err = j.gpu.stream.CopyToHost(cuda.Buffers{Host: j.host[s*size:], Device: block.Slice(offset(s), offset(s)+size)})
		}
		if err = cmp.Or(err, j.gpu.stream.Wait()); err != nil {
			return err
		}
		for s := range int64(samplesPerBlock) {
			if m := p.compare(j.host[s*size:][:size], int64(i)*rotation+offset(s), j.gpu.blockBytes); m.words > 0 {
				m.offset += offset(s)
				return m.err(nameBlock(i, blocks) + ", once the others were written")
			}
		}
	}
	return nil
}

func nameBlock(i int, blocks []cuda.Memory) string {
	return fmt.Sprintf("in block %d of %d", i+1, len(blocks))
}
