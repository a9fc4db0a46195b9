package worker

import (
	"cmp"
	"fmt"
	"math/bits"

	"gpu_node_exporter/internal/diag/load/cuda"
)

const (
	// maxBlockBytes is several times the largest L2 cache, so that copies reach the memory itself.
	maxBlockBytes = 512 << 20
	minBlockBytes = 16 << 10
	minBlocks     = 16
)

// session is an open GPU.
type session struct {
	*cuda.GPU
	stream     cuda.Stream
	start, end cuda.Event
	// blockBytes is a power of two, from which every test takes its sizes.
	blockBytes int64
	taken      []cuda.Memory
}

func openSession(address string) (*session, error) {
	gpu, err := cuda.Open(address)
	if err != nil {
		return nil, err
	}
	if err := gpu.Enter(); err != nil {
		return nil, err
	}
	free, _, freeErr := cuda.MemoryBytes()
	stream, streamErr := cuda.NewStream()
	start, startErr := cuda.NewTimedEvent()
	end, endErr := cuda.NewTimedEvent()
	if err := cmp.Or(freeErr, streamErr, startErr, endErr); err != nil {
		return nil, err
	}
	if free < minBlocks*minBlockBytes {
		return nil, fmt.Errorf("only %d bytes of the GPU's memory are free", free)
	}
	return &session{GPU: gpu, stream: stream, start: start, end: end, blockBytes: min(maxBlockBytes, int64(1)<<(bits.Len64(uint64(free/minBlocks))-1))}, nil
}

// take returns memory that lasts until the request ends. The GPU must have been entered.
func (r *session) take(count int, size int64) ([]cuda.Memory, error) {
	first := len(r.taken)
	for range count {
		m, err := cuda.NewMemory(size)
		if err != nil {
			return nil, err
		}
		r.taken = append(r.taken, m)
	}
	return r.taken[first:], nil
}

// freeAll fails if the context is of no more use.
func (r *session) freeAll() error {
	if len(r.taken) == 0 {
		return nil
	}
	err := cmp.Or(r.Enter(), r.stream.Wait())
	for _, m := range r.taken {
		err = cmp.Or(err, m.Free())
	}
	r.taken = nil
	return err
}

// upload and download return once the copy has ended, when the host's memory may be used again.
func (r *session) upload(to cuda.Memory, from cuda.Pinned) error {
	return cmp.Or(r.stream.CopyToDevice(cuda.Buffers{Host: from, Device: to}), r.stream.Wait())
}

func (r *session) download(to cuda.Pinned, from cuda.Memory) error {
	clear(to[:from.Size]) // or a copy that did nothing could pass
	return cmp.Or(r.stream.CopyToHost(cuda.Buffers{Host: to, Device: from}), r.stream.Wait())
}

// timed queues some work between the two events.
func (r *session) timed(work func() error) error {
	return cmp.Or(r.stream.Mark(r.start), work(), r.stream.Mark(r.end))
}

// elapsed waits for that work, and gives its time by the GPU's clock, which a busy host does not stretch.
func (r *session) elapsed() (float64, error) {
	if err := r.end.Wait(); err != nil {
		return 0, err
	}
	return r.end.SecondsSince(r.start)
}
