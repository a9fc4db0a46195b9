// Package copier keeps one GPU's link busy with copies, for stress.
package copier

import (
	"errors"

	"gpu_node_exporter/internal/diag/load"
	"gpu_node_exporter/internal/diag/load/cuda"
)

const (
	// Small copies are queued in batches, or waking up after each would leave the link idle.
	batchBytes = 16 << 20
	maxBatch   = 256
)

// Copier holds all that a run needs of a GPU, so that none of it is made while time is taken.
type Copier struct {
	gpu   *cuda.GPU
	lanes []lane
	// size is that of one copy, and batch the number queued at a time.
	size, batch int64
}

// lane is one direction. Its streams share their buffers, so memory does not grow with their number.
type lane struct {
	direction    load.Direction
	large, small cuda.Buffers
	probe        cuda.Stream
	loaders      []loader
}

// loader keeps two batches queued, so that the link has work while it queues the next.
type loader struct {
	stream cuda.Stream
	marks  [2]cuda.Event
}

// New needs the GPU to have been entered.
func New(gpu *cuda.GPU, setup load.Stress) (*Copier, error) {
	r := &Copier{gpu: gpu, size: setup.Size, batch: min(max(batchBytes/setup.Size, 1), maxBatch)}
	for _, direction := range setup.Directions {
		l, err := newLane(direction, setup)
		if err != nil {
			return nil, err
		}
		r.lanes = append(r.lanes, l)
	}
	return r, nil
}

func newLane(direction load.Direction, setup load.Stress) (l lane, err error) {
	l = lane{direction: direction, loaders: make([]loader, setup.MaxStreams)}
	if l.large, err = cuda.Allocate(setup.Size); err != nil {
		return l, err
	}
	if l.small, err = cuda.Allocate(load.ProbeBytes); err != nil {
		return l, err
	}
	if l.probe, err = cuda.NewStream(); err != nil {
		return l, err
	}
	for i := range l.loaders {
		if l.loaders[i], err = newLoader(); err != nil {
			return l, err
		}
	}
	// The first copy of a context pays for work that the driver has put off.
	return l, l.copySmall()
}

func newLoader() (loader, error) {
	stream, streamErr := cuda.NewStream()
	first, firstErr := cuda.NewEvent()
	second, secondErr := cuda.NewEvent()
	return loader{stream, [2]cuda.Event{first, second}}, errors.Join(streamErr, firstErr, secondErr)
}

func (l *lane) queue(stream cuda.Stream, buffers cuda.Buffers) error {
	if l.direction == load.HostToDevice {
		return stream.CopyToDevice(buffers)
	}
	return stream.CopyToHost(buffers)
}

func (l *lane) copySmall() error {
	if err := l.queue(l.probe, l.small); err != nil {
		return err
	}
	return l.probe.Wait()
}
