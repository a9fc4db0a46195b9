package switchport

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/text"
)

const (
	classDirectedRoute = 0x81
	methodGet          = 0x01
	methodGetResponse  = 0x81
	nodeDescription    = 0x10
	nodeInfo           = 0x11
	permissiveLID      = 0xffff
	// returning is the bit of a status that gives the packet's direction.
	returning = 0x8000
)

// smp is a directed-route subnet management packet: struct umad_smp of rdma-core. It is big-endian.
type smp struct {
	BaseVersion, Class, ClassVersion, Method uint8
	Status                                   uint16
	HopPointer, HopCount                     uint8
	Transaction                              uint64
	Attribute                                uint16
	_                                        uint16
	Modifier                                 uint32
	MKey                                     uint64
	SourceLID, DestinationLID                uint16
	_                                        [28]byte
	Data, InitialPath, ReturnPath            [64]byte
}

// newGet asks the node that is one hop away, through a port of ours.
func newGet(attribute uint16, port uint8) smp {
	return smp{
		BaseVersion: 1, Class: classDirectedRoute, ClassVersion: 1, Method: methodGet, HopCount: 1, Transaction: uint64(attribute),
		Attribute: attribute, SourceLID: permissiveLID, DestinationLID: permissiveLID, InitialPath: [64]byte{1: port},
	}
}

// answers returns why a packet is not a valid answer to a request. The kernel takes the upper half of the transaction's id.
func (p smp) answers(request smp) error {
	switch {
	case p.Method != methodGetResponse || p.Attribute != request.Attribute || uint32(p.Transaction) != uint32(request.Transaction):
		return fmt.Errorf("the answer is to another query: method %#x, attribute %#x", p.Method, p.Attribute)
	case p.Status&^returning != 0:
		return fmt.Errorf("the query was refused with status %#x", p.Status&^returning)
	}
	return nil
}

// parseNodeInfo spells the GUID as sysfs does. The port is the one on which the query came in.
func parseNodeInfo(data [64]byte) model.SwitchPort {
	word := func(i int) uint16 { return binary.BigEndian.Uint16(data[12+2*i:]) }
	return model.SwitchPort{GUID: fmt.Sprintf("%04x:%04x:%04x:%04x", word(0), word(1), word(2), word(3)), Port: int(data[36])}
}

func parseNodeDescription(data [64]byte) string {
	name, _, _ := bytes.Cut(data[:], []byte{0})
	return text.Printable(strings.TrimSpace(string(name)))
}

// ask sends two packets, or one if that gets no answer.
func ask(sysfs, devfs, device, port string) (model.SwitchPort, error) {
	number, err := strconv.ParseUint(port, 10, 8)
	if err != nil {
		return model.SwitchPort{}, err
	}
	a, err := openAgent(sysfs, devfs, device, port)
	if err != nil {
		return model.SwitchPort{}, err
	}
	defer a.close()
	info, err := a.exchange(newGet(nodeInfo, uint8(number)))
	if err != nil {
		return model.SwitchPort{}, err
	}
	switchPort := parseNodeInfo(info.Data)
	// The GUID and the port are worth having without a name.
	if description, err := a.exchange(newGet(nodeDescription, uint8(number))); err == nil {
		switchPort.Name = parseNodeDescription(description.Data)
	}
	return switchPort, nil
}
