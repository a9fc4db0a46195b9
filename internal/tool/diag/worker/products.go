package worker

import (
	"cmp"
	"fmt"
	"math/rand/v2"

	"gpu_node_exporter/internal/sys/text"
	"gpu_node_exporter/internal/tool/load/cuda"
)

// multiply checks every element of every product without taking it off the GPU: each is subtracted from a fresh copy
// of the exact answer, and the magnitudes of what is left must add up to zero.
func (j *job) multiply(precision cuda.Precision) error {
	if j.blas == nil {
		if err := j.prepare(func() (err error) { j.blas, err = cuda.OpenBLAS(j.setup.BLAS, j.gpu.stream); return err }); err != nil {
			return err
		}
	}
	n := maxDimension
	for int64(n*n)*int64(cuda.FP32) > j.gpu.blockBytes {
		n /= 2
	}
	matrices, err := j.gpu.take(4, int64(n*n)*int64(cuda.FP32))
	if err != nil {
		return err
	}
	left, right, answer, rest := matrices[0], matrices[1], matrices[2], matrices[3]
	random := rand.New(rand.NewPCG(1, 2)) // the same on each GPU, since power and so speed depend on the data
	a, b := randomColumns(leftPeriod, n, random), randomColumns(rightPeriod, n, random)
	if err := cmp.Or(j.tile(left, a, precision), j.tile(right, b, precision), j.tile(answer, exactProduct(a, b), cuda.FP32)); err != nil {
		return err
	}
	subtract := func() error { return j.blas.SubtractProduct(precision, n, left, right, rest) }
	// The first product loads its kernel, or even compiles it.
	if err := j.prepare(subtract); err != nil {
		return err
	}
	if sum, err := j.blas.SumMagnitudes(answer); err != nil {
		return err
	} else if !(sum > 0) {
		return fmt.Errorf("%w: the magnitudes of a known matrix add up to %g", errWrongData, sum)
	}

	count := 0
	j.result.Value, err = j.speed(budget{rounds: 256, seconds: 3, duration: j.Duration}, 2*float64(n)*float64(n)*float64(n), func() error {
		if err := cmp.Or(j.gpu.stream.Copy(rest, answer), j.gpu.timed(subtract)); err != nil {
			return err
		}
		sum, err := j.blas.SumMagnitudes(rest)
		if count++; err == nil && sum != 0 {
			err = fmt.Errorf("%w in product %d, which is off by %g in all", errWrongData, count, sum)
		}
		return err
	})
	j.result.Note = fmt.Sprintf("%s of %d by %[2]d", text.Count(count, "exact product"), n)
	return err
}

// tile uploads a matrix's first columns, and has the GPU repeat them.
func (j *job) tile(m cuda.Memory, first columns, precision cuda.Precision) error {
	size := int64(copy(j.host, first.appendTo(nil, precision)))
	err := j.gpu.upload(m.Slice(0, size), j.host)
	for ; size < m.Size && err == nil; size *= 2 {
		err = j.gpu.stream.Copy(m.Slice(size, m.Size), m.Slice(0, size))
	}
	return cmp.Or(err, j.beat())
}
