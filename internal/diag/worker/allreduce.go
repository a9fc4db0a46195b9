package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"sync"
	"time"

	"gpu_node_exporter/internal/diag/load"
	"gpu_node_exporter/internal/diag/load/cuda"
)

// timedSums is a count and not a time, since every node must make the same calls.
const timedSums = 5

func (j *job) prepareAllReduce() (err error) {
	for name, value := range j.AllReduce.Environment {
		err = cmp.Or(err, os.Setenv(name, value))
	}
	if err = cmp.Or(err, j.captureNCCLLog()); err != nil {
		return cuda.SetupError{Err: err}
	}
	if err := j.open(func() error { return cuda.LoadNCCL(j.setup.NCCL) }); err != nil {
		j.result.NoNCCL = true
		return err
	}
	j.result.Bytes, j.result.NVLink = maxBlockBytes, true
	var first *session
	for _, address := range j.AllReduce.GPUs {
		gpu, err := j.enter(address)
		if err != nil {
			return err
		}
		if first = cmp.Or(first, gpu); gpu != first {
			_, joined, err := first.LinkTo(gpu.GPU)
			j.result.NVLink = j.result.NVLink && joined && err == nil
		}
		j.result.Bytes = min(j.result.Bytes, gpu.blockBytes)
	}
	if j.AllReduce.FirstRank > 0 {
		return nil
	}
	return j.open(func() (err error) { j.result.ID, err = cuda.NewCommunicatorID(); return err })
}

// member is one of this node's GPUs in an all-reduce.
type member struct {
	*session
	address     string
	rank        cuda.Rank
	input, sums cuda.Memory
}

// members are called from one thread, with their GPUs entered in turn.
type members []*member

func (all members) each(call func(*member) error) error {
	for _, m := range all {
		if err := m.Enter(); err != nil {
			return err
		}
		if err := call(m); err != nil {
			return err
		}
	}
	return all[0].Enter()
}

func (all members) queueSum() error {
	return cuda.Together(func() error {
		return all.each(func(m *member) error { return m.rank.Sum(m.sums, m.input, m.stream) })
	})
}

func (all members) wait() error { return all.each(func(m *member) error { return m.stream.Wait() }) }

func (j *job) allReduce() error {
	all, err := j.joinAll()
	if err != nil {
		return err
	}
	stopWatching := j.watchNetwork(all)
	err = j.during(load.Compiling, func() error { return cmp.Or(all.queueSum(), all.wait()) })
	j.result.Transports = j.readTransports()
	if err == nil {
		err = j.measureSums(all)
	}
	if stopWatching(); err != nil && !errors.Is(err, errWrongData) {
		return err
	}
	return cmp.Or(err, j.open(func() error { return all.each(func(m *member) error { return m.rank.Leave() }) }))
}

func (j *job) joinAll() (all members, err error) {
	request := j.AllReduce
	for i, address := range request.GPUs {
		m := &member{address: address}
		if m.session, err = j.enter(address); err != nil {
			return nil, err
		}
		blocks, err := m.take(2, request.Bytes)
		if err != nil {
			return nil, err
		}
		m.input, m.sums = blocks[0], blocks[1]
		termsOf(request.FirstRank + i).fill(j.host[:request.Bytes].Floats())
		if err := cmp.Or(m.upload(m.input, j.host), j.beat()); err != nil {
			return nil, err
		}
		all = append(all, m)
	}
	next := request.FirstRank
	return all, j.during(load.Compiling, func() error {
		return cuda.Together(func() error {
			return all.each(func(m *member) (err error) {
				m.rank, err = cuda.Join(request.ID, next, request.Ranks)
				next++
				return err
			})
		})
	})
}

// watchNetwork answers the request itself if NCCL reports an error, since the thread that waits for the GPU would never return.
func (j *job) watchNetwork(all members) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	watching.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(heartbeat) {
			for _, m := range all {
				if err := m.rank.Err(); err != nil {
					j.send(load.Message{Measurement: &load.Measurement{Error: err.Error(), ContextLost: true}})
					return
				}
			}
		}
	})
	return func() { cancel(); watching.Wait() }
}

// measureSums goes on after wrong data, or the other nodes would take this one's absence for a hang.
func (j *job) measureSums(all members) (err error) {
	ranks, size := j.AllReduce.Ranks, j.AllReduce.Bytes
	want := sumOfTerms(ranks)
	busBytes := float64(size) * 2 * float64(ranks-1) / float64(ranks)
	var wrong error
	j.result.Value, err = j.speed(budget{rounds: timedSums, seconds: math.Inf(1), duration: j.Duration}, busBytes, func() error {
		// The untimed call brings the nodes into step. Its sums are then overwritten, or a call that did nothing could pass.
		spoil := func(m *member) error { return m.stream.Copy(m.sums, m.input) }
		if err := cmp.Or(all.queueSum(), all.each(spoil), j.gpu.timed(all.queueSum), all.wait()); err != nil {
			return err
		}
		return all.each(func(m *member) error {
			if err := cmp.Or(m.download(j.host, m.sums), j.beat()); err != nil {
				return err
			}
			if count := want.countWrong(j.host[:size].Floats()); count > 0 && wrong == nil {
				wrong = fmt.Errorf("%w: %d of %d sums, as read on %s", errWrongData, count, size/int64(cuda.FP32), m.address)
			}
			return nil
		})
	})
	return cmp.Or(wrong, err)
}
