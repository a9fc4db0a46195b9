package worker

import (
	"encoding/binary"
	"math"
	"math/rand/v2"

	"gpu_node_exporter/internal/diag/load/cuda"
)

const (
	maxDimension = 8192
	// Inputs are whole numbers up to this size, which FP16, BF16 and TF32 all hold. No sum of maxDimension of their
	// products reaches 2^23, so FP32 holds each exactly, in whatever order and with whatever rounding it is made.
	maxInput = 31
	// The columns of the two inputs repeat after so many, so that the host can work out the answer in a moment.
	// They are primes, so that no two of the GPU's tiles are the same.
	leftPeriod, rightPeriod = 127, 131
)

// columns are the first of a square matrix, whose others repeat them.
type columns [][]float32

func randomColumns(count, n int, random *rand.Rand) columns {
	all := make(columns, min(count, n))
	for i := range all {
		for range n {
			all[i] = append(all[i], float32(random.IntN(2*maxInput+1)-maxInput))
		}
	}
	return all
}

// exactProduct returns transpose(left) × right.
func exactProduct(left, right columns) (product columns) {
	for _, r := range right {
		column := make([]float32, len(r))
		for i, l := range left {
			var sum float32
			for k, value := range l {
				sum += value * r[k]
			}
			for row := i; row < len(column); row += len(left) {
				column[row] = sum
			}
		}
		product = append(product, column)
	}
	return product
}

func (c columns) appendTo(out []byte, precision cuda.Precision) []byte {
	for _, column := range c {
		for _, value := range column {
			if precision == cuda.FP16 {
				out = binary.LittleEndian.AppendUint16(out, half(value))
			} else {
				out = binary.LittleEndian.AppendUint32(out, math.Float32bits(value))
			}
		}
	}
	return out
}

// half is only for the numbers that FP16 holds exactly, and as normal ones.
func half(value float32) uint16 {
	if value == 0 {
		return 0
	}
	bits := math.Float32bits(value)
	return uint16(bits>>31<<15 | (bits>>23&0xff-127+15)<<10 | bits>>13&0x3ff)
}
