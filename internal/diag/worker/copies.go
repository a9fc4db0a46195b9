package worker

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"time"

	"gpu_node_exporter/internal/diag/load/cuda"
)

// copiesPerRound keeps the link busy for far longer than it takes to queue them.
const copiesPerRound = 4

func (j *job) copySpeed(size int64, duration time.Duration, queue func() error) (float64, error) {
	return j.speed(budget{rounds: 9, seconds: 0.2, duration: duration}, float64(copiesPerRound*size), func() error {
		return j.gpu.timed(func() (err error) {
			for i := 0; i < copiesPerRound && err == nil; i++ {
				err = queue()
			}
			return err
		})
	})
}

// newPattern fills the host's memory with what no earlier test has left anywhere.
func (j *job) newPattern(size int64) pattern {
	p := pattern(rand.Uint32())
	p.fill(j.host[:size])
	return p
}

func (j *job) verify(r *session, m cuda.Memory, p pattern, where string) error {
	if err := cmp.Or(r.Enter(), r.download(j.host, m)); err != nil {
		return err
	}
	return p.compare(j.host[:m.Size], 0, m.Size).err(where)
}

// copyWithin counts each byte twice, since it is both read and written.
func (j *job) copyWithin() error {
	size := j.gpu.blockBytes
	blocks, err := j.gpu.take(2, size)
	if err != nil {
		return err
	}
	p := j.newPattern(size)
	if err := j.gpu.upload(blocks[0], j.host); err != nil {
		return err
	}
	// Back and forth, so that an error in any copy is still there at the end.
	j.result.Value, err = j.copySpeed(2*size, j.Duration, func() error {
		blocks = []cuda.Memory{blocks[1], blocks[0]}
		return j.gpu.stream.Copy(blocks[0], blocks[1])
	})
	if err != nil {
		return err
	}
	return j.verify(j.gpu, blocks[0], p, "after copies within the GPU")
}

// copyWithHost gives the slower direction.
func (j *job) copyWithHost() error {
	size := j.gpu.blockBytes
	block, err := j.gpu.take(1, size)
	if err != nil {
		return err
	}
	p, buffers := j.newPattern(size), cuda.Buffers{Host: j.host, Device: block[0]}
	in, err := j.copySpeed(size, j.Duration/2, func() error { return j.gpu.stream.CopyToDevice(buffers) })
	if err != nil {
		return err
	}
	out, err := j.copySpeed(size, j.Duration/2, func() error { return j.gpu.stream.CopyToHost(buffers) })
	if err != nil {
		return err
	}
	j.result.Value, j.result.Note = min(in, out), fmt.Sprintf("h2d %.1f, d2h %.1f", in/1e9, out/1e9)
	if j.bindErr != nil {
		j.result.Caveat = j.bindErr.Error()
	}
	return j.verify(j.gpu, block[0], p, "after copies to and from the host")
}

func (j *job) copyToPeer() error {
	source := j.gpu
	target, err := j.enter(j.Peer)
	if err != nil {
		return err
	}
	// Half a block, since there are many pairs, and the host checks each.
	size := min(int64(len(j.host)), source.blockBytes, target.blockBytes) / 2
	to, err := j.takeForPeer(target, source, size)
	if err != nil {
		return err
	}
	from, err := j.takeForPeer(source, target, size)
	if err != nil {
		return err
	}
	if j.result.LinkRank, j.result.NVLink, err = source.LinkTo(target.GPU); err != nil {
		return err
	}
	p := j.newPattern(size)
	if err := source.upload(from, j.host); err != nil {
		return err
	}
	j.result.Value, err = j.copySpeed(size, j.Duration, func() error { return source.stream.CopyToPeer(target.GPU, to, source.GPU, from) })
	if err != nil {
		return err
	}
	return j.verify(target, to, p, "after copies between the GPUs")
}

// takeForPeer leaves the first GPU entered.
func (j *job) takeForPeer(r, peer *session, size int64) (cuda.Memory, error) {
	if err := cmp.Or(r.Enter(), r.EnablePeer(peer.GPU)); err != nil {
		return cuda.Memory{}, err
	}
	block, err := r.take(1, size)
	if err != nil {
		return cuda.Memory{}, err
	}
	return block[0], nil
}
