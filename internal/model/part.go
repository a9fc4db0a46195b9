package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Part is a GPU, or one PCI function of a NIC, as it was last seen. An empty field is unknown.
// Of a bridge only the address is set, and of a software RDMA device only the name.
type Part struct {
	Address string `json:"pci_address,omitempty"`
	Kind    Kind   `json:"kind,omitempty"`
	// Index is a GPU's number in nvidia-smi. Renumbered is set if another GPU has it now.
	Index      *int   `json:"index,omitempty"`
	Renumbered bool   `json:"renumbered,omitempty"`
	Model      string `json:"model,omitempty"`
	Serial     string `json:"serial,omitempty" redact:"serial"`
	// UUID is a NIC's node GUID.
	UUID       string `json:"uuid,omitempty" redact:"uuid"`
	PartNumber string `json:"part_number,omitempty"`
	Slot       string `json:"slot,omitempty"`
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
		return slices.Equal(p.RDMANames, other.RDMANames)
	}
}

// Name is "GPU 3" or "NIC mlx5_3".
func (p Part) Name() string {
	switch {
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
	return p.Kind == KindGPU && p.Index == nil || p.Kind != KindGPU && len(p.RDMANames) == 0
}

// String gives what a technician needs to find the part: "GPU 3, slot 4, serial 1654923012345".
func (p Part) String() string {
	return strings.Join(append([]string{p.Name()}, p.Location()...), ", ")
}

// Location returns the slot and the serial, as far as they are known.
func (p Part) Location() (phrases []string) {
	if p.Slot != "" {
		phrases = append(phrases, "slot "+p.Slot)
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

// Chassis is the machine as its vendor knows it. Only root may read its serial.
type Chassis struct {
	Model  string `json:"model,omitempty"`
	Serial string `json:"serial,omitempty" redact:"serial"`
}
