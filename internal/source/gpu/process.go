package gpu

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/inflight"
	"gpu_node_exporter/internal/sys/subproc"
)

// process is one run of the child.
type process struct {
	// child is nil if startErr is set.
	child    *subproc.Process[Request]
	startErr error
	// deliver gets the messages that come unasked, and changed a call at the greeting.
	deliver  func(Message)
	changed  func()
	liveness *liveness

	// greeted closes once hello and devices are set.
	greeted chan struct{}
	hello   Hello
	devices []*remoteDevice

	fabricManager        inflight.Slot[model.FabricManagerState]
	fabricManagerAnswers chan model.FabricManagerState

	// These are set before the process serves. mismatches is the count when it started, and library is nil if the file is unknown.
	hasNodesOnlyForListed, inContainer bool
	mismatches                         uint64
	library                            os.FileInfo
}

// remoteDevice is the parent's end of one of the child's GPUs.
type remoteDevice struct {
	index     int
	slot      inflight.Slot[*Response]
	responses chan *Response

	mu sync.Mutex
	// identity has no address until the GPU has told it.
	identity  model.GPUIdentity
	lostSince time.Time
}

func (p *process) hasGreeted() bool {
	select {
	case <-p.greeted:
		return true
	default:
		return false
	}
}

func (p *process) receive(message Message) error {
	switch {
	case !p.hasGreeted():
		return p.greet(message.Hello)
	case message.FabricManager != nil:
		select {
		case p.fabricManagerAnswers <- *message.FabricManager:
			return nil
		default:
			return errors.New("an unexpected response about the fabric manager")
		}
	case message.Response == nil:
		p.deliver(message)
		return nil
	}
	index := message.Response.Identity.Index
	if index < 0 || index >= len(p.devices) {
		return fmt.Errorf("a response about unknown GPU %d", index)
	}
	select {
	case p.devices[index].responses <- message.Response:
		return nil
	default:
		return fmt.Errorf("an unexpected response about GPU %d", index)
	}
}

func (p *process) greet(hello *Hello) error {
	if hello == nil || hello.Count < 0 || hello.Count > maxDevices {
		return errors.New("its first message is not a valid greeting")
	}
	p.hello, p.fabricManagerAnswers = *hello, make(chan model.FabricManagerState, 1)
	for index := range hello.Count {
		p.devices = append(p.devices, &remoteDevice{index: index, responses: make(chan *Response, 1)})
	}
	close(p.greeted)
	p.changed()
	return nil
}

func (p *process) status() childStatus {
	if p.child == nil {
		return childStatus{exit: p.startErr}
	}
	// The exit comes first: a child that has exited by then has also greeted, if it ever does.
	status := childStatus{exit: p.child.Err()}
	if p.hasGreeted() {
		status.hello = &p.hello
		for _, device := range p.devices {
			status.gpus = append(status.gpus, device.silence(p.liveness))
		}
	}
	return status
}

func (p *process) libraryChanged() bool {
	if p.library == nil {
		return false
	}
	now, err := os.Stat(p.hello.Library)
	return err == nil && !os.SameFile(now, p.library)
}

func (p *process) stop() {
	if p.child != nil {
		p.child.Stop()
	}
}

type answer struct {
	response *Response
	err      error
}

func (p *process) askAll(ctx context.Context) []answer {
	return inflight.Map(p.devices, func(device *remoteDevice) answer {
		response, err := device.slot.Do(ctx, func() (*Response, error) { return p.ask(device) })
		return answer{response, err}
	})
}

// ask blocks until the GPU answers or the child is gone.
func (p *process) ask(device *remoteDevice) (*Response, error) {
	p.child.Send(Request{Index: device.index})
	select {
	case response := <-device.responses:
		device.note(response)
		if address := device.knownIdentity().Address; address != "" {
			p.liveness.alive(address, time.Now())
		}
		return response, nil
	case <-p.child.Exited():
		return nil, p.child.Err()
	}
}

// askFabricManager is empty if the driver does not answer in time.
func (p *process) askFabricManager(ctx context.Context) model.FabricManagerState {
	state, _ := p.fabricManager.Do(ctx, func() (model.FabricManagerState, error) {
		p.child.Send(Request{FabricManager: true})
		select {
		case state := <-p.fabricManagerAnswers:
			return state, nil
		case <-p.child.Exited():
			return "", p.child.Err()
		}
	})
	return state
}

func (d *remoteDevice) note(response *Response) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if response.Failure == "" {
		d.lostSince = time.Time{}
	} else {
		d.lostSince = earliest(d.lostSince, time.Now())
	}
	if response.Identity.Address != "" {
		d.identity = response.Identity
	}
}

func (d *remoteDevice) knownIdentity() model.GPUIdentity {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.identity
}

func (d *remoteDevice) silence(l *liveness) gpuSilence {
	silence, now := gpuSilence{stuckFor: d.slot.StuckFor()}, time.Now()
	if silence.stuckFor > 0 {
		silence.silentFor = min(silence.stuckFor, now.Sub(l.silentSince(d.knownIdentity().Address, now.Add(-silence.stuckFor), now)))
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.lostSince.IsZero() {
		silence.lostFor = time.Since(d.lostSince)
	}
	return silence
}
