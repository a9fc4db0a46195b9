// Package cuda calls libcuda, which it loads at run time. Only the child of stress may use it.
//
// A context is current on one thread, so a goroutine must call Enter before it uses a GPU.
//
//nolint:gocritic // it faults the pointer checks that cgo generates
package cuda

/*
#cgo LDFLAGS: -ldl
#include <stdlib.h>
#include "driver.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"
)

// ErrHidden is for a GPU that CUDA does not list.
var ErrHidden = errors.New("CUDA does not see this GPU")

// The values of CUresult that we tell apart.
const (
	success       = 0
	noDevice      = 100
	invalidDevice = 101
)

func check(call string, result C.CUresult) error {
	if result == success {
		return nil
	}
	err := fmt.Errorf("%s: CUDA error %d", call, result)
	var name *C.char
	if C.cuGetErrorName(result, &name) == success && name != nil {
		err = fmt.Errorf("%s: %s (%d)", call, C.GoString(name), result)
	}
	if result == noDevice || result == invalidDevice {
		return fmt.Errorf("%w: %w", ErrHidden, err)
	}
	return err
}

// Load loads and starts the library. A name without a slash is searched for.
func Load(library string) error {
	runtime.LockOSThread() // dlerror's text belongs to the thread
	defer runtime.UnlockOSThread()
	path := C.CString(library)
	defer C.free(unsafe.Pointer(path))
	if reason := C.load_driver(path); reason != nil {
		return fmt.Errorf("loading libcuda (--cuda.library names the file): %s", C.GoString(reason))
	}
	return check("cuInit", C.cuInit(0))
}

// GPU is a device and its primary context.
type GPU struct {
	device  C.CUdevice
	context C.CUcontext
}

// Open takes a PCI address, because CUDA does not number GPUs as NVML does.
func Open(address string) (*GPU, error) {
	busID := C.CString(address)
	defer C.free(unsafe.Pointer(busID))
	g := &GPU{}
	if err := check("cuDeviceGetByPCIBusId", C.cuDeviceGetByPCIBusId(&g.device, busID)); err != nil {
		return nil, err
	}
	return g, check("cuDevicePrimaryCtxRetain", C.cuDevicePrimaryCtxRetain(&g.context, g.device))
}

// Close frees the context, and with it every buffer, stream and event.
func (g *GPU) Close() error {
	return check("cuDevicePrimaryCtxRelease", C.cuDevicePrimaryCtxRelease_v2(g.device))
}

// Enter ties the calling goroutine to its thread for good, and that to the GPU.
func (g *GPU) Enter() error {
	runtime.LockOSThread()
	return check("cuCtxSetCurrent", C.cuCtxSetCurrent(g.context))
}

// Buffers are two of one size: one pinned in the host's memory, one in the GPU's.
type Buffers struct {
	host   unsafe.Pointer
	device C.CUdeviceptr
	size   C.size_t
}

// Allocate makes Buffers, whose content is of no interest.
func Allocate(size int64) (Buffers, error) {
	b := Buffers{size: C.size_t(size)}
	if err := check("cuMemHostAlloc", C.cuMemHostAlloc(&b.host, b.size, 0)); err != nil {
		return b, fmt.Errorf("pinning %d bytes of the host's memory: %w", size, err)
	}
	if err := check("cuMemAlloc", C.cuMemAlloc_v2(&b.device, b.size)); err != nil {
		return b, fmt.Errorf("taking %d bytes of the GPU's memory: %w", size, err)
	}
	return b, nil
}

// Stream is a queue of work that waits for no other.
type Stream struct{ handle C.CUstream }

// NewStream makes a Stream.
func NewStream() (Stream, error) {
	var s Stream
	err := check("cuStreamCreate", C.cuStreamCreate(&s.handle, C.CU_STREAM_NON_BLOCKING))
	return s, err
}

// CopyToDevice queues a copy.
func (s Stream) CopyToDevice(b Buffers) error {
	return check("cuMemcpyHtoDAsync", C.cuMemcpyHtoDAsync_v2(b.device, b.host, b.size, s.handle))
}

// CopyToHost queues a copy.
func (s Stream) CopyToHost(b Buffers) error {
	return check("cuMemcpyDtoHAsync", C.cuMemcpyDtoHAsync_v2(b.host, b.device, b.size, s.handle))
}

// Wait returns as soon as it can after all that was queued is done, at the cost of a busy core.
func (s Stream) Wait() error { return check("cuStreamSynchronize", C.cuStreamSynchronize(s.handle)) }

// Event marks a place in a Stream.
type Event struct{ handle C.CUevent }

// NewEvent makes an Event.
func NewEvent() (Event, error) {
	var e Event
	err := check("cuEventCreate", C.cuEventCreate(&e.handle, C.CU_EVENT_BLOCKING_SYNC|C.CU_EVENT_DISABLE_TIMING))
	return e, err
}

// Mark moves the event to the end of what is queued.
func (s Stream) Mark(e Event) error {
	return check("cuEventRecord", C.cuEventRecord(e.handle, s.handle))
}

// Wait sleeps until the stream has passed the event. One that marks nothing yet has been passed.
func (e Event) Wait() error { return check("cuEventSynchronize", C.cuEventSynchronize(e.handle)) }
