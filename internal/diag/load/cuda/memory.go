//nolint:gocritic // it faults the pointer checks that cgo generates
package cuda

// #include "driver.h"
import "C"

import (
	"fmt"
	"unsafe"
)

// Memory is a range of a GPU's memory.
type Memory struct {
	address C.CUdeviceptr
	Size    int64
}

// MemoryBytes gives how much of the entered GPU's memory nobody has taken, and how much it has.
func MemoryBytes() (free, total int64, err error) {
	var available, all C.size_t
	err = check("cuMemGetInfo", C.cuMemGetInfo_v2(&available, &all))
	return int64(available), int64(all), err
}

// NewMemory takes some of the entered GPU's memory.
func NewMemory(size int64) (Memory, error) {
	m := Memory{Size: size}
	if err := check("cuMemAlloc", C.cuMemAlloc_v2(&m.address, C.size_t(size))); err != nil {
		return m, fmt.Errorf("allocating %d bytes of the GPU's memory: %w", size, err)
	}
	return m, nil
}

// Free gives back what NewMemory returned.
func (m Memory) Free() error { return check("cuMemFree", C.cuMemFree_v2(m.address)) }

// Slice returns the bytes from start up to end.
func (m Memory) Slice(start, end int64) Memory {
	return Memory{m.address + C.CUdeviceptr(start), end - start}
}

// Pinned is host memory that every GPU can copy to and from. It lasts as long as the context that made it.
type Pinned []byte

// NewPinned takes it by the NUMA policy of the calling thread.
func NewPinned(size int64) (Pinned, error) {
	var start unsafe.Pointer
	if err := check("cuMemHostAlloc", C.cuMemHostAlloc(&start, C.size_t(size), C.CU_MEMHOSTALLOC_PORTABLE)); err != nil {
		return nil, fmt.Errorf("pinning %d bytes of the host's memory: %w", size, err)
	}
	return unsafe.Slice((*byte)(start), size), nil
}

// Words is the same memory, whose start must be aligned.
func (p Pinned) Words() []uint64 { return unsafe.Slice((*uint64)(unsafe.Pointer(&p[0])), len(p)/8) }

// Floats is the same memory too.
func (p Pinned) Floats() []float32 {
	return unsafe.Slice((*float32)(unsafe.Pointer(&p[0])), len(p)/int(FP32))
}

// Buffers are the two ends of a copy between the host and a GPU. Host is at least as large as Device.
type Buffers struct {
	Host   Pinned
	Device Memory
}

func Allocate(size int64) (b Buffers, err error) {
	if b.Host, err = NewPinned(size); err == nil {
		b.Device, err = NewMemory(size)
	}
	return b, err
}

// hostStart panics, rather than let a copy run past the end.
func (b Buffers) hostStart() unsafe.Pointer { return unsafe.Pointer(&b.Host[:b.Device.Size][0]) }
