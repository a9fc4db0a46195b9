package worker

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"

	"gpu_node_exporter/internal/diag/load"
	"gpu_node_exporter/internal/diag/load/cuda"
	"gpu_node_exporter/internal/sys/text"
)

const (
	// A check idles the tensor cores for a fifth of a product's time, so a long test queues products for up to batchSeconds before each.
	batchSeconds = 0.1
	maxBatch     = 31
)

// batchSize takes the time of one product, and returns an odd number.
func batchSize(seconds float64) int {
	return int(min(batchSeconds/seconds, maxBatch)) | 1
}

// multiply checks every element of every product without taking it off the GPU: each is subtracted from a fresh copy
// of the exact answer, and the magnitudes of what is left must add up to zero.
//
// In a batch, products are subtracted and added in turn, so that no element outgrows the answer and rounds an error away.
// Their number is odd, so that an error that is the same each time does not cancel itself.
func (j *job) multiply(precision cuda.Precision) error {
	if j.blas == nil {
		if err := j.open(func() (err error) { j.blas, err = cuda.OpenBLAS(j.setup.BLAS, j.gpu.stream); return err }); err != nil {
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
	batch := 1
	subtract := func() (err error) {
		for i, sign := 0, float32(-1); i < batch && err == nil; i, sign = i+1, -sign {
			err = j.blas.AddProduct(precision, n, sign, left, right, rest)
		}
		return err
	}
	if err := j.during(load.Compiling, subtract); err != nil {
		return err
	}
	if sum, err := j.blas.SumMagnitudes(answer); err != nil {
		return err
	} else if !(sum > 0) {
		return fmt.Errorf("%w: the magnitudes of a known matrix add up to %g", errWrongData, sum)
	}

	if j.Duration > 0 {
		queueErr := j.gpu.timed(subtract)
		seconds, err := j.gpu.elapsed()
		if err = cmp.Or(queueErr, err); err != nil {
			return err
		}
		batch = batchSize(seconds)
	}

	count, operations := 0, 2*math.Pow(float64(n), 3)*float64(batch)
	j.result.Value, err = j.speed(budget{rounds: 256, seconds: 3, duration: j.Duration}, operations, func() error {
		if err := cmp.Or(j.gpu.stream.Copy(rest, answer), j.gpu.timed(subtract)); err != nil {
			return err
		}
		sum, err := j.blas.SumMagnitudes(rest)
		if count += batch; err == nil && sum != 0 {
			err = fmt.Errorf("%w in %s, off by %g in all", errWrongData, nameProducts(count-batch+1, count), sum)
		}
		return err
	})
	j.result.Note = fmt.Sprintf("%s of %d by %[2]d", text.Count(count, "exact product"), n)
	return err
}

func nameProducts(first, last int) string {
	if first == last {
		return fmt.Sprint("product ", first)
	}
	return fmt.Sprintf("products %d to %d", first, last)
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
