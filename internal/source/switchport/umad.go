package switchport

import (
	"encoding/binary"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"gpu_node_exporter/internal/sys/sysfs"
)

const (
	// answerTimeout is how long the kernel waits for an answer. It does not send again: a switch reports each query that lacks its M_Key.
	answerTimeout = time.Second
	// registerAgent is IB_USER_MAD_REGISTER_AGENT2.
	registerAgent = 0xc0281b04
)

var (
	errNoDevice = errors.New("the port's umad device cannot be opened")
	errNoAnswer = errors.New("no answer in time, as from a switch that requires an M_Key; not asking again until the link has been down")
)

// registration is struct ib_user_mad_reg_req2 of the kernel's rdma/ib_user_mad.h. With no method set, it gets only answers.
type registration struct {
	id, queuePair       uint32
	class, classVersion uint8
	_                   [30]byte
}

// header is struct ib_user_mad_hdr, which comes before each packet. Its fields are in the host's byte order, but for the addresses.
type header struct {
	Agent, Status, TimeoutMillis, Retries, Length uint32
	_                                             [8]byte
	LID                                           uint16
	_                                             [34]byte
}

// agent sends packets through one port.
type agent struct {
	fd int
	id uint32
}

// findDevice returns a name like "umad3". The issm devices beside it announce a subnet manager when they are opened.
func findDevice(sysfsRoot, device, port string) (string, error) {
	dir := sysfs.Open(filepath.Join(sysfsRoot, "class/infiniband_mad"), sysfs.Problems{})
	defer dir.Close()
	names, _ := dir.Names(".")
	for _, name := range names {
		if strings.HasPrefix(name, "umad") && dir.Label(name+"/ibdev") == device && dir.Label(name+"/port") == port {
			return name, nil
		}
	}
	return "", errors.New("there is none; is ib_umad loaded?")
}

func openAgent(sysfsRoot, devfs, device, port string) (*agent, error) {
	name, err := findDevice(sysfsRoot, device, port)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNoDevice, err)
	}
	path := filepath.Join(devfs, "infiniband", name)
	fd, err := unix.Open(path, unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("%w: %s: %w", errNoDevice, path, err)
	}
	request := registration{class: classDirectedRoute, classVersion: 1}
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), registerAgent, uintptr(unsafe.Pointer(&request))); errno != 0 {
		_ = unix.Close(fd)
		return nil, fmt.Errorf("%s takes no subnet management packets, as on a VF or a multi-plane port: %w", path, errno)
	}
	return &agent{fd, request.id}, nil
}

func (a *agent) close() { _ = unix.Close(a.fd) }

// exchange sends a request and waits for its answer.
func (a *agent) exchange(request smp) (answer smp, err error) {
	h := header{Agent: a.id, TimeoutMillis: uint32(answerTimeout.Milliseconds()), LID: permissiveLID}
	message, _ := binary.Append(nil, binary.NativeEndian, h)
	message, _ = binary.Append(message, binary.BigEndian, request)
	if _, err := unix.Write(a.fd, message); err != nil {
		return answer, fmt.Errorf("sending the query: %w", err)
	}
	if err := a.await(2 * answerTimeout); err != nil {
		return answer, err
	}
	length, err := unix.Read(a.fd, message)
	if err != nil {
		return answer, fmt.Errorf("reading the answer: %w", err)
	}
	// When its time is up, the kernel returns the start of the request with a status.
	start, err := binary.Decode(message[:length], binary.NativeEndian, &h)
	if err == nil && h.Status != 0 {
		return answer, errNoAnswer
	}
	if err == nil {
		_, err = binary.Decode(message[start:length], binary.BigEndian, &answer)
	}
	if err != nil {
		return answer, fmt.Errorf("the answer has only %d bytes", length)
	}
	return answer, answer.answers(request)
}

// await has a deadline of its own, since the kernel tells nothing of a packet that could not be sent.
func (a *agent) await(timeout time.Duration) error {
	for end := time.Now().Add(timeout); ; {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(a.fd), Events: unix.POLLIN}}, int(max(time.Until(end).Milliseconds(), 0)))
		switch {
		case errors.Is(err, unix.EINTR):
		case err == nil && ready == 0:
			return errNoAnswer
		default:
			return err
		}
	}
}
