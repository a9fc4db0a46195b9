//nolint:gocritic // it faults the pointer checks that cgo generates
package cuda

// #include "driver.h"
import "C"

// Stream is a queue of work that waits for no other.
type Stream struct{ handle C.CUstream }

func NewStream() (Stream, error) {
	var s Stream
	err := check("cuStreamCreate", C.cuStreamCreate(&s.handle, C.CU_STREAM_NON_BLOCKING))
	return s, err
}

func (s Stream) CopyToDevice(b Buffers) error {
	host := b.hostStart()
	return check("cuMemcpyHtoDAsync", C.cuMemcpyHtoDAsync_v2(b.Device.address, host, C.size_t(b.Device.Size), s.handle))
}

func (s Stream) CopyToHost(b Buffers) error {
	host := b.hostStart()
	return check("cuMemcpyDtoHAsync", C.cuMemcpyDtoHAsync_v2(host, b.Device.address, C.size_t(b.Device.Size), s.handle))
}

// Copy queues a copy within one GPU, of as much as both ranges have.
func (s Stream) Copy(to, from Memory) error {
	return check("cuMemcpyDtoDAsync", C.cuMemcpyDtoDAsync_v2(to.address, from.address, C.size_t(min(to.Size, from.Size)), s.handle))
}

// CopyToPeer is Copy from one GPU to another.
func (s Stream) CopyToPeer(target *GPU, to Memory, source *GPU, from Memory) error {
	return check("cuMemcpyPeerAsync", C.cuMemcpyPeerAsync(to.address, target.context, from.address, source.context, C.size_t(min(to.Size, from.Size)), s.handle))
}

// Wait returns as soon as it can after all that was queued is done, at the cost of a busy core.
func (s Stream) Wait() error { return check("cuStreamSynchronize", C.cuStreamSynchronize(s.handle)) }

// Event marks a place in a Stream.
type Event struct{ handle C.CUevent }

// NewEvent makes an Event that keeps no time.
func NewEvent() (Event, error) { return newEvent(C.CU_EVENT_BLOCKING_SYNC | C.CU_EVENT_DISABLE_TIMING) }

// NewTimedEvent makes an Event for SecondsSince.
func NewTimedEvent() (Event, error) { return newEvent(C.CU_EVENT_BLOCKING_SYNC) }

func newEvent(flags C.uint) (Event, error) {
	var e Event
	err := check("cuEventCreate", C.cuEventCreate(&e.handle, flags))
	return e, err
}

// Mark moves the event to the end of what is queued.
func (s Stream) Mark(e Event) error {
	return check("cuEventRecord", C.cuEventRecord(e.handle, s.handle))
}

// Wait sleeps until the stream has passed the event. One that marks nothing yet has been passed.
func (e Event) Wait() error { return check("cuEventSynchronize", C.cuEventSynchronize(e.handle)) }

// SecondsSince relies on the GPU's clock. The stream must have passed both events.
func (e Event) SecondsSince(start Event) (float64, error) {
	var milliseconds C.float
	err := check("cuEventElapsedTime", C.cuEventElapsedTime(&milliseconds, start.handle, e.handle))
	return float64(milliseconds) / 1e3, err
}
