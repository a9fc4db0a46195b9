package machine

import (
	"errors"
	"fmt"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// command is one of IPMI's. The device takes any, a power-off too, so these are all that can be sent. None changes the machine.
type command struct{ function, number uint8 }

var (
	getSensorReading  = command{0x04, 0x2d}
	getRepositoryInfo = command{0x0a, 0x20}
	reserveRepository = command{0x0a, 0x22}
	getSensorRecord   = command{0x0a, 0x23}
	getLogInfo        = command{0x0a, 0x40}
	getLogEntry       = command{0x0a, 0x43}
)

// exchange sends a command to one of the BMC's logical units, and returns the answer without its completion code.
type exchange func(c command, lun uint8, data ...byte) ([]byte, error)

// completionCode is the BMC's refusal of one command.
type completionCode uint8

const (
	codeTimeout              completionCode = 0xc3
	codeReservationCancelled completionCode = 0xc5
	codeNotPresent           completionCode = 0xcb
)

func (c completionCode) Error() string {
	return fmt.Sprintf("the BMC answered with the error %#x", uint8(c))
}

var errSilent = errors.New("the BMC does not answer")

// These follow the kernel's include/uapi/linux/ipmi.h.
type (
	systemAddress struct {
		kind    int32
		channel int16
		lun     uint8
	}
	message struct {
		command
		length uint16
		data   *byte
	}
	request struct {
		address       *systemAddress
		addressLength uint32
		id            int64
		message
	}
	reply struct {
		kind int32
		request
	}
)

const (
	sendIoctl, receiveIoctl     = 0x8028690d, 0xc030690b
	systemInterface, bmcChannel = 0x0c, 0x0f
	// answerTimeout is past the kernel's own, after which that answers for the BMC.
	answerTimeout = 15 * time.Second
)

// ipmiDevice is opened read-only, which the kernel accepts for commands, and which needs the least privilege.
type ipmiDevice struct {
	*os.File
	lastID int64
}

func (d *ipmiDevice) exchange(c command, lun uint8, data ...byte) ([]byte, error) {
	d.lastID++
	const addressLength = uint32(unsafe.Sizeof(systemAddress{}))
	sent := request{&systemAddress{systemInterface, bmcChannel, lun}, addressLength, d.lastID, message{c, uint16(len(data)), unsafe.SliceData(data)}}
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, d.Fd(), sendIoctl, uintptr(unsafe.Pointer(&sent))); errno != 0 {
		return nil, fmt.Errorf("%w: %w", errSilent, errno)
	}
	for end := time.Now().Add(answerTimeout); time.Now().Before(end); {
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(d.Fd()), Events: unix.POLLIN}}, 1000) // the next call tells
		answer := make([]byte, 272)
		got := reply{request: request{address: &systemAddress{}, addressLength: addressLength, message: message{length: uint16(len(answer)), data: &answer[0]}}}
		switch _, _, errno := unix.Syscall(unix.SYS_IOCTL, d.Fd(), receiveIoctl, uintptr(unsafe.Pointer(&got))); {
		case errno == unix.EAGAIN, errno == unix.EINTR, errno == 0 && (got.id != d.lastID || got.length == 0):
		case errno != 0:
			return nil, fmt.Errorf("%w: %w", errSilent, errno)
		case answer[0] != 0:
			return nil, completionCode(answer[0])
		default:
			return answer[1:got.length], nil
		}
	}
	return nil, errSilent
}

// ask also refuses an answer that is shorter than what is read of it.
func (x exchange) ask(c command, least int, data ...byte) ([]byte, error) {
	answer, err := x(c, 0, data...)
	if err == nil && len(answer) < least {
		return nil, fmt.Errorf("the BMC's answer to the command %#x has only %d bytes", c.number, len(answer))
	}
	return answer, err
}
