//nolint:gocritic // it faults the pointer checks that cgo generates
package cuda

// #include <stdlib.h>
// #include "nccl.h"
import "C"

import (
	"cmp"
	"fmt"
	"unsafe"
)

// LoadNCCL takes the first library that loads.
func LoadNCCL(libraries []string) (err error) {
	for _, library := range libraries {
		loadErr := openLibrary(library, func(path *C.char) *C.char { return C.load_nccl(path) })
		if loadErr == nil {
			return nil
		}
		err = cmp.Or(err, loadErr)
	}
	return fmt.Errorf("loading NCCL (--nccl.library names the file): %w", err)
}

func checkNCCL(call string, result C.ncclResult_t) error {
	if result == C.ncclSuccess {
		return nil
	}
	err := fmt.Errorf("%s: NCCL error %d: %s", call, result, C.GoString(C.last_nccl_error()))
	if result == C.ncclInvalidArgument || result == C.ncclInvalidUsage {
		return SetupError{err}
	}
	return err
}

// NewCommunicatorID returns what every rank needs to find this process, which must stay alive.
func NewCommunicatorID() ([]byte, error) {
	var id C.ncclUniqueId
	err := checkNCCL("ncclGetUniqueId", C.ncclGetUniqueId(&id))
	return C.GoBytes(unsafe.Pointer(&id), C.sizeof_ncclUniqueId), err
}

// Together starts the calls of several ranks at once, since each waits for the others.
func Together(calls func() error) error {
	if err := checkNCCL("ncclGroupStart", C.ncclGroupStart()); err != nil {
		return err
	}
	err := calls()
	return cmp.Or(err, checkNCCL("ncclGroupEnd", C.ncclGroupEnd()))
}

// Rank is one GPU's place in a communicator.
type Rank struct {
	// handle is in C's memory, since NCCL may write to it until Together ends.
	handle *C.ncclComm_t
}

// Join makes the entered GPU one of some ranks.
func Join(id []byte, rank, ranks int) (Rank, error) {
	var unique C.ncclUniqueId
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&unique)), C.sizeof_ncclUniqueId), id)
	r := Rank{(*C.ncclComm_t)(C.calloc(1, C.sizeof_ncclComm_t))}
	return r, checkNCCL("ncclCommInitRank", C.ncclCommInitRank(r.handle, C.int(ranks), unique, C.int(rank)))
}

// Sum queues an all-reduce of FP32 numbers.
func (r Rank) Sum(to, from Memory, stream Stream) error {
	return checkNCCL("ncclAllReduce", C.sum_floats(from.address, to.address, C.size_t(from.Size/int64(FP32)), *r.handle, stream.handle))
}

// Err returns an error of the network, after which queued work never ends. Any goroutine may call it.
func (r Rank) Err() error {
	var state C.ncclResult_t
	if err := checkNCCL("ncclCommGetAsyncError", C.ncclCommGetAsyncError(*r.handle, &state)); err != nil || state == C.ncclInProgress {
		return err
	}
	return checkNCCL("the all-reduce", state)
}

// Leave may hang unless all queued work has ended.
func (r Rank) Leave() error { return checkNCCL("ncclCommDestroy", C.ncclCommDestroy(*r.handle)) }
