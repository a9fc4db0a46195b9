package simnode

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// SwitchPort is the switch port of a cable. A switch with no GUID never answers, as if it wanted a key.
type SwitchPort struct {
	Name string
	GUID uint64
	Port uint8
}

// Leaf is a port of a leaf switch.
func Leaf(number int, port uint8) SwitchPort {
	return SwitchPort{fmt.Sprintf("leaf-%02d", number), 0xfc6a1c0300000000 + uint64(number), port}
}

func cableFile(device string) string { return "cables/" + device }

// Cable plugs an InfiniBand port's cable into a switch.
func (n *Node) Cable(nic NIC, to SwitchPort) {
	n.Write(cableFile(nic.Name), fmt.Sprintf("%q %d %d", to.Name, to.GUID, to.Port))
}

// PacketsSent counts the management packets that a port has sent.
func (n *Node) PacketsSent(nic NIC) int {
	sent, _ := os.ReadFile(n.Path(cableFile(nic.Name) + ".sent"))
	return len(sent)
}

// addUmad cables each rail to its own leaf, on a port that depends on the node's serial.
func (n *Node) addUmad(nic NIC, index int) {
	name := fmt.Sprint("umad", index)
	n.writeAll("sys/class/infiniband_mad/"+name, map[string]string{"ibdev": nic.Name, "port": "1"})
	n.Write("dev/infiniband/"+name, "")
	n.Cable(nic, Leaf(index, uint8(1+n.Serial%64)))
}

// answerRegistration turns the plain file that stands for a umad device into a socket, with the fabric at its other end.
func (n *Node) answerRegistration(c call) error {
	request, err := load[struct {
		ID, QueuePair  uint32
		Class, Version uint8
		Rest           [30]byte
	}](c, c.arguments[2])
	if err != nil || request.QueuePair != 0 || request.Class != 0x81 || request.Version != 1 || request.Rest != [30]byte{} {
		return unix.EINVAL
	}
	path, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", c.thread, c.arguments[0]))
	if !strings.HasPrefix(filepath.Base(path), "umad") {
		return nil // it has been answered, and a signal made it come again
	}
	device, err := os.ReadFile(n.Path("sys/class/infiniband_mad/" + filepath.Base(path) + "/ibdev"))
	if err != nil {
		return unix.ENODEV
	}
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(ends[0]) }()
	fabric, umad := n.Fabric, os.NewFile(uintptr(ends[1]), "umad")
	if fabric == nil {
		fabric = n.answerAsSwitch
	}
	go func() {
		defer func() { _ = umad.Close() }()
		fabric(strings.TrimSpace(string(device)), umad)
	}()
	return c.replaceFile(ends[0])
}

func (n *Node) answerAsSwitch(device string, umad *os.File) {
	sent, err := os.OpenFile(n.Path(cableFile(device)+".sent"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	if err != nil {
		return // the test has ended
	}
	defer func() { _ = sent.Close() }()
	const headerSize = 64
	for message := make([]byte, headerSize+256); ; {
		if _, err := umad.Read(message); err != nil {
			return
		}
		_, _ = sent.WriteString(".")
		var to SwitchPort
		cable, _ := os.ReadFile(n.Path(cableFile(device)))
		_, _ = fmt.Sscanf(string(cable), "%q %d %d", &to.Name, &to.GUID, &to.Port)
		if to.GUID == 0 {
			binary.NativeEndian.PutUint32(message[4:], uint32(unix.ETIMEDOUT))
			_, _ = umad.Write(message[:headerSize+24])
			continue
		}
		packet := message[headerSize:]
		packet[3], packet[4] = 0x81, 0x80 // an answer, on its way back
		if data := packet[64:128]; packet[17] == 0x11 {
			binary.BigEndian.PutUint64(data[12:], to.GUID)
			data[36] = to.Port
		} else {
			copy(data, to.Name)
		}
		_, _ = umad.Write(message)
	}
}
