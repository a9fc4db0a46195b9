//nolint:gocritic // it faults the pointer checks that cgo generates
package cuda

// #include "blas.h"
import "C"

import (
	"cmp"
	"fmt"
)

// BLAS is cuBLAS on one Stream. A process has one at most.
type BLAS struct {
	handle C.cublasHandle_t
	stream Stream
}

// Precision is that of a product's inputs, as their size in bytes. Sums and results are always FP32.
type Precision int64

// The precisions. cuBLAS multiplies FP16 on tensor cores, where the GPU has them.
const (
	FP16 Precision = 2
	FP32 Precision = 4
)

// OpenBLAS takes the first library that starts on the entered GPU: one that is newer than the driver does not.
func OpenBLAS(libraries []string, stream Stream) (*BLAS, error) {
	var loadErr, startErr error
	for _, library := range libraries {
		if err := openLibrary(library, func(path *C.char) *C.char { return C.load_blas(path) }); err != nil {
			loadErr = cmp.Or(loadErr, err)
			continue
		}
		b := &BLAS{stream: stream}
		if err := b.check("cublasCreate", C.cublasCreate_v2(&b.handle)); err != nil {
			startErr = cmp.Or(startErr, fmt.Errorf("%s: %w", library, err))
			continue
		}
		if err := b.check("cublasSetStream", C.cublasSetStream_v2(b.handle, stream.handle)); err != nil {
			return nil, err
		}
		return b, nil
	}
	return nil, fmt.Errorf("loading cuBLAS (--cublas.library names the file): %w", cmp.Or(startErr, loadErr))
}

// check asks the driver for the cause, which cuBLAS does not pass on.
func (b *BLAS) check(call string, status C.cublasStatus_t) error {
	if status == C.CUBLAS_STATUS_SUCCESS {
		return nil
	}
	if cause := b.stream.Wait(); cause != nil {
		return fmt.Errorf("%s: cuBLAS status %d: %w", call, status, cause)
	}
	err := fmt.Errorf("%s: cuBLAS status %d", call, status)
	if status == C.CUBLAS_STATUS_ALLOC_FAILED || status == C.CUBLAS_STATUS_ARCH_MISMATCH || status == C.CUBLAS_STATUS_NOT_SUPPORTED {
		return SetupError{err}
	}
	return err
}

// AddProduct queues result += factor × transpose(left) × right, for matrices of n by n that are stored by column.
func (b *BLAS) AddProduct(precision Precision, n int, factor float32, left, right, result Memory) error {
	inputs := C.cudaDataType(C.CUDA_R_32F)
	if precision == FP16 {
		inputs = C.CUDA_R_16F
	}
	return b.check("cublasGemmEx", C.add_product(b.handle, inputs, C.int(n), C.float(factor), left.address, right.address, result.address))
}

// SumMagnitudes waits for the stream, and adds up the absolute values of some FP32 numbers on the GPU.
func (b *BLAS) SumMagnitudes(m Memory) (float32, error) {
	var sum C.float
	err := b.check("cublasSasum", C.sum_magnitudes(b.handle, C.int(m.Size/4), m.address, &sum))
	return float32(sum), err
}
