package simnode

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// registerAgent is IB_USER_MAD_REGISTER_AGENT2.
const registerAgent = 0xc0281b04

// Start starts a command whose ethtool, umad and NVIDIA ioctls this node answers, in the kernel's place. No file can replace
// those, so seccomp hands them to us: see seccomp_unotify(2). It takes Linux 5.9.
func (n *Node) Start(command *exec.Cmd) error {
	started := make(chan error)
	go func() {
		// The filter is this thread's and its children's. It stays locked, so that it ends with the goroutine.
		runtime.LockOSThread()
		listener, err := trapIoctls()
		if err != nil {
			started <- fmt.Errorf("simulated node: seccomp: %w", err)
			return
		}
		go n.answerIoctls(listener)
		started <- command.Start()
	}()
	return <-started
}

func trapIoctls() (*os.File, error) {
	const load, ifEqual, end = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, unix.BPF_RET | unix.BPF_K
	const numberOffset, requestOffset = 0, 24
	filter := []unix.SockFilter{
		{Code: load, K: numberOffset},
		{Code: ifEqual, K: unix.SYS_IOCTL, Jf: 5},
		{Code: load, K: requestOffset},
		{Code: ifEqual, K: driverAllocate, Jt: 4},
		{Code: ifEqual, K: driverControl, Jt: 3},
		{Code: ifEqual, K: unix.SIOCETHTOOL, Jt: 2},
		{Code: ifEqual, K: registerAgent, Jt: 1},
		{Code: end, K: unix.SECCOMP_RET_ALLOW},
		{Code: end, K: unix.SECCOMP_RET_USER_NOTIF},
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return nil, err
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER,
		unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return nil, errno
	}
	return os.NewFile(fd, "seccomp"), nil
}

// notification is struct seccomp_notif.
type notification struct {
	id        uint64
	thread    uint32
	_         [20]byte
	arguments [6]uint64
}

// call is an ioctl that waits for its answer.
type call struct {
	notification
	listener *os.File
}

func control[T any](listener *os.File, request uintptr, argument *T) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, listener.Fd(), request, uintptr(unsafe.Pointer(argument))); errno != 0 {
		return errno
	}
	return nil
}

// answerIoctls returns when the last process with the filter has ended.
func (n *Node) answerIoctls(listener *os.File) {
	defer func() { _ = listener.Close() }()
	for {
		events := []unix.PollFd{{Fd: int32(listener.Fd()), Events: unix.POLLIN}}
		if _, err := unix.Poll(events, -1); err != nil {
			continue
		}
		if events[0].Revents&unix.POLLIN == 0 {
			return
		}
		c := call{listener: listener}
		if control(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &c.notification) != nil {
			continue // a signal has withdrawn it, and it will come again
		}
		answer := n.answerEthtool
		switch uint32(c.arguments[1]) {
		case registerAgent:
			answer = n.answerRegistration
		case driverAllocate, driverControl:
			answer = n.answerDriver
		}
		go func() { c.finish(answer(c)) }()
	}
}

func (c call) finish(err error) {
	response := struct {
		id       uint64
		_        int64
		errno, _ int32
	}{id: c.id}
	if err != nil {
		errno := unix.EIO
		errors.As(err, &errno)
		response.errno = -int32(errno)
	}
	_ = control(c.listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &response)
}

func vectors(address uint64, data []byte) ([]unix.Iovec, []unix.RemoteIovec) {
	return []unix.Iovec{{Base: &data[0], Len: uint64(len(data))}}, []unix.RemoteIovec{{Base: uintptr(address), Len: len(data)}}
}

// load reads the caller's memory.
func load[T any](c call, address uint64) (value T, err error) {
	data := make([]byte, binary.Size(value))
	local, remote := vectors(address, data)
	if _, err = unix.ProcessVMReadv(int(c.thread), local, remote, 0); err == nil {
		_, err = binary.Decode(data, binary.NativeEndian, &value)
	}
	return value, err
}

// store writes to the caller's memory, unless it has stopped waiting.
func store[T any](c call, address uint64, value T) error {
	err := control(c.listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &c.id)
	if err == nil {
		local, remote := vectors(address, must(binary.Append(nil, binary.NativeEndian, value)))
		_, err = unix.ProcessVMWritev(int(c.thread), local, remote, 0)
	}
	return err
}

// replaceFile puts another file behind the descriptor that the call was made on.
func (c call) replaceFile(fd int) error {
	return control(c.listener, unix.SECCOMP_IOCTL_NOTIF_ADDFD, &struct {
		id                                 uint64
		flags, source, target, targetFlags uint32
	}{c.id, unix.SECCOMP_ADDFD_FLAG_SETFD, uint32(fd), uint32(c.arguments[0]), unix.O_CLOEXEC})
}
