package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Part is a GPU, or one PCI function of a NIC, as it was last seen. An empty field is unknown.
// Of a bridge only the address is set, and of a software RDMA device only the name. A part of the host has a Label.
type Part struct {
	Address string `json:"pci_address,omitempty"`
	Kind    Kind   `json:"kind,omitempty"`
	Label   string `json:"label,omitempty" redact:"label"`
	// Index is a GPU's number in nvidia-smi. Renumbered is set if another GPU has it now.
	Index      *int   `json:"index,omitempty"`
	Renumbered bool   `json:"renumbered,omitempty"`
	Model      string `json:"model,omitempty"`
	Serial     string `json:"serial,omitempty" redact:"serial"`
	// UUID is a NIC's node GUID.
	UUID       string `json:"uuid,omitempty" redact:"uuid"`
	PartNumber string `json:"part_number,omitempty"`
	Slot       string `json:"slot,omitempty"`
	// Rack is set for a GPU whose NVLinks go to the switches of a rack. Its Slot is then its module in the tray.
	Rack Rack `json:"rack,omitzero"`
	// Firmware is a GPU's VBIOS.
	Firmware  string   `json:"firmware,omitempty"`
	InfoROM   string   `json:"inforom,omitempty"`
	Driver    string   `json:"driver_version,omitempty"`
	RDMANames []string `json:"rdma_names,omitempty"`
	// Bridges lie between the part and its CPU.
	Bridges []string `json:"bridges,omitempty"`
	// Serves holds the addresses of the GPUs whose nearest NIC this is.
	Serves []string `json:"serves,omitempty"`
	// LifetimeErrors are the counts that a GPU keeps in its InfoROM.
	LifetimeErrors map[string]float64 `json:"lifetime_errors,omitempty"`
}

// Is reports whether two are the same part. Where one never told its UUID, the address decides.
func (p Part) Is(other Part) bool {
	switch {
	case p.UUID != "" && other.UUID != "":
		return p.UUID == other.UUID
	case p.Address != "" || other.Address != "":
		return p.Address == other.Address
	default:
		return slices.Equal(p.RDMANames, other.RDMANames) && p.Label == other.Label
	}
}

// Device is what findings call a part of the host.
func (p Part) Device() Device { return PCIDeviceAt(cmp.Or(p.Address, p.Label)) }

// Name is "GPU 3" or "NIC mlx5_3".
func (p Part) Name() string {
	switch {
	case p.Kind.OfHost():
		return hostKinds[p.Kind] + " " + cmp.Or(p.Label, p.Address)
	case p.Kind == KindNIC:
		return "NIC " + cmp.Or(strings.Join(p.RDMANames, " and "), p.Address)
	case p.Kind != KindGPU:
		return p.Address
	case p.Index == nil:
		return "GPU " + p.Address
	case p.Renumbered:
		return fmt.Sprint("former GPU ", *p.Index)
	default:
		return fmt.Sprint("GPU ", *p.Index)
	}
}

// NamedByAddress reports whether Name has only the PCI address to identify the part.
func (p Part) NamedByAddress() bool {
	return p.Kind == KindGPU && p.Index == nil || p.Kind != KindGPU && len(p.RDMANames) == 0 && p.Label == ""
}

// String gives what a technician needs to find the part: "GPU 3, slot 4, serial 1654923012345".
func (p Part) String() string {
	return strings.Join(append([]string{p.Name()}, p.Location()...), ", ")
}

// Location returns the place and the serial, as far as they are known.
func (p Part) Location() (phrases []string) {
	place := "slot "
	if p.Rack.Chassis != "" {
		phrases, place = append(phrases, "chassis "+p.Rack.Chassis, fmt.Sprint("tray ", p.Rack.Tray)), "module "
	}
	if p.Slot != "" {
		phrases = append(phrases, place+p.Slot)
	}
	if p.Serial != "" {
		phrases = append(phrases, "serial "+p.Serial)
	}
	return phrases
}

// GPUModelOf returns the most common model among the GPUs, or "" if none is known.
func GPUModelOf(parts []Part) (commonest string) {
	counts := map[string]int{}
	for _, p := range parts {
		if p.Kind != KindGPU || p.Model == "" {
			continue
		}
		if counts[p.Model]++; counts[p.Model] > counts[commonest] {
			commonest = p.Model
		}
	}
	return commonest
}

// Rack is a compute tray's place in a rack such as an NVL72. Slot and Tray are known if Chassis is.
type Rack struct {
	// Domain is the cluster UUID, which all GPUs share that can reach each other. It may span two racks.
	Domain  string `json:"cluster_uuid,omitempty" redact:"uuid"`
	Chassis string `json:"chassis_serial,omitempty" redact:"serial"`
	// Slot counts the switch trays too, and Tray does not.
	Slot int `json:"slot,omitempty"`
	Tray int `json:"tray,omitempty"`
}

// RackOf is zero unless the node is a tray of one.
func RackOf(parts []Part) (rack Rack) {
	for _, p := range parts {
		if rack.Domain == "" {
			rack = cmp.Or(p.Rack, rack)
		}
	}
	return rack
}

// Chassis is the machine as its vendor knows it. Only root may read its serial.
type Chassis struct {
	Model  string `json:"model,omitempty"`
	Serial string `json:"serial,omitempty" redact:"serial"`
}
