// Package cuda calls libcuda, cuBLAS and NCCL, which it loads at run time. Only the children of stress and diag may use it.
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
	"os"
	"runtime"
	"unsafe"
)

var (
	// ErrHardware is returned for an error by which the driver blames the GPU, and not its caller or the machine.
	ErrHardware = errors.New("the GPU failed")
	// ErrNoPeerAccess is returned for two GPUs that cannot reach each other's memory.
	ErrNoPeerAccess = errors.New("the GPUs have no peer access")
)

// SetupError is a lack of memory, of a service or of support, which says nothing of the GPU's health.
type SetupError struct{ Err error }

func (e SetupError) Error() string { return e.Err.Error() }
func (e SetupError) Unwrap() error { return e.Err }

func check(call string, result C.CUresult) error {
	if result == C.CUDA_SUCCESS {
		return nil
	}
	err := fmt.Errorf("%s: CUDA error %d", call, result)
	var name *C.char
	if C.cuGetErrorName(result, &name) == C.CUDA_SUCCESS && name != nil {
		err = fmt.Errorf("%s: %s (%d)", call, C.GoString(name), result)
	}
	switch result {
	case C.CUDA_ERROR_NO_DEVICE, C.CUDA_ERROR_INVALID_DEVICE:
		if visible, set := os.LookupEnv("CUDA_VISIBLE_DEVICES"); set {
			err = fmt.Errorf("%w; CUDA_VISIBLE_DEVICES is %q", err, visible)
		}
		return SetupError{fmt.Errorf("CUDA does not see this GPU: %w", err)}
	case C.CUDA_ERROR_SYSTEM_NOT_READY:
		return SetupError{fmt.Errorf("the fabric manager is not running, or not ready: %w; "+
			"start nvidia-fabricmanager, whose version must be the driver's, and read its log if it stops", err)}
	case C.CUDA_ERROR_OUT_OF_MEMORY, C.CUDA_ERROR_NO_BINARY_FOR_GPU, C.CUDA_ERROR_NOT_SUPPORTED:
		return SetupError{err}
	case C.CUDA_ERROR_ECC_UNCORRECTABLE, C.CUDA_ERROR_NVLINK_UNCORRECTABLE, C.CUDA_ERROR_CONTAINED,
		C.CUDA_ERROR_HARDWARE_STACK_ERROR, C.CUDA_ERROR_ILLEGAL_INSTRUCTION, C.CUDA_ERROR_LAUNCH_FAILED:
		return fmt.Errorf("%w: %w", ErrHardware, err)
	default:
		return err
	}
}

// openLibrary takes one of the loaders in the headers. A name without a slash is searched for.
func openLibrary(library string, loader func(*C.char) *C.char) error {
	runtime.LockOSThread() // dlerror's text belongs to the thread
	defer runtime.UnlockOSThread()
	path := C.CString(library)
	defer C.free(unsafe.Pointer(path))
	if reason := loader(path); reason != nil {
		return errors.New(C.GoString(reason))
	}
	return nil
}

// Load loads and starts libcuda.
func Load(library string) error {
	if err := openLibrary(library, func(path *C.char) *C.char { return C.load_driver(path) }); err != nil {
		return fmt.Errorf("loading libcuda (--cuda.library names the file): %w", err)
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

// Enter ties the calling goroutine to its thread permanently, and that to the GPU.
func (g *GPU) Enter() error {
	runtime.LockOSThread()
	return check("cuCtxSetCurrent", C.cuCtxSetCurrent(g.context))
}

// Integrated reports whether the GPU's memory is the host's.
func (g *GPU) Integrated() (bool, error) {
	var value C.int
	err := check("cuDeviceGetAttribute", C.cuDeviceGetAttribute(&value, C.CU_DEVICE_ATTRIBUTE_INTEGRATED, g.device))
	return value != 0, err
}

// EnablePeer lets the GPU, which must have been entered, reach another's memory. Without that, a copy between them goes through the host.
func (g *GPU) EnablePeer(peer *GPU) error {
	var can C.int
	if err := check("cuDeviceCanAccessPeer", C.cuDeviceCanAccessPeer(&can, g.device, peer.device)); err != nil {
		return err
	}
	if can == 0 {
		return ErrNoPeerAccess
	}
	if result := C.cuCtxEnablePeerAccess(peer.context, 0); result != C.CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED {
		return check("cuCtxEnablePeerAccess", result)
	}
	return nil
}

// LinkTo gives the driver's rank for the path to a peer, and whether it carries atomics, as NVLink does.
func (g *GPU) LinkTo(peer *GPU) (rank int, atomics bool, err error) {
	attribute := func(which C.CUdevice_P2PAttribute) int {
		var value C.int
		err = errors.Join(err, check("cuDeviceGetP2PAttribute", C.cuDeviceGetP2PAttribute(&value, which, g.device, peer.device)))
		return int(value)
	}
	rank, atomics = attribute(C.CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK), attribute(C.CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED) != 0
	return rank, atomics, err
}
