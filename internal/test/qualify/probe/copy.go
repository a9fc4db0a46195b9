package probe

import (
	"context"
	"path/filepath"
	"time"

	"gpu_node_exporter/internal/diag/load/cuda"
	"gpu_node_exporter/internal/model"
)

// CopyBytes is the size of each copy.
const CopyBytes = 64 << 20

// copier belongs to the goroutine that opened it.
type copier struct {
	gpu     *cuda.GPU
	stream  cuda.Stream
	buffers cuda.Buffers
	queue   func(cuda.Stream, cuda.Buffers) error
}

func openCopier(job Job) (c *copier, err error) {
	c = &copier{queue: cuda.Stream.CopyToDevice}
	if job.Direction == model.Transmit {
		c.queue = cuda.Stream.CopyToHost
	}
	if err = cuda.Load(filepath.Join(job.LibraryDirectory, "libcuda.so.1")); err != nil {
		return nil, err
	}
	if c.gpu, err = cuda.Open(job.Address); err != nil {
		return nil, err
	}
	if err = c.gpu.Enter(); err != nil {
		return nil, err
	}
	if c.buffers, err = cuda.Allocate(CopyBytes); err != nil {
		return nil, err
	}
	c.stream, err = cuda.NewStream()
	return c, err
}

// copyUntilDone makes one copy at least.
func (c *copier) copyUntilDone(ctx context.Context) (Transfer, error) {
	var transfer Transfer
	start := time.Now()
	for transfer.Bytes == 0 || ctx.Err() == nil {
		if err := c.queue(c.stream, c.buffers); err != nil {
			return transfer, err
		}
		if err := c.stream.Wait(); err != nil {
			return transfer, err
		}
		transfer.Bytes += CopyBytes
	}
	transfer.Seconds = time.Since(start).Seconds()
	return transfer, nil
}

func copyBursts(ctx context.Context, job Job, send func(...Result)) error {
	c, err := openCopier(job)
	if err != nil {
		return err
	}
	start := time.Now()
	for i := 0; i < job.Repeats && ctx.Err() == nil; i++ {
		time.Sleep(time.Until(start.Add(time.Duration(i) * time.Second)))
		burst, cancel := context.WithTimeout(ctx, job.Duration)
		transfer, err := c.copyUntilDone(burst)
		cancel()
		if err != nil {
			return err
		}
		send(Result{Transfers: []Transfer{transfer}})
	}
	return c.gpu.Close()
}
