// Package inventory remembers the GPUs, NICs and cables that a node has had, and matches them with what a reading shows.
package inventory

import (
	"cmp"
	"slices"

	"gpu_node_exporter/internal/model"
)

// State is what Learn carries from one reading to the next. It is part of the snapshot's format.
type State struct {
	Inventory Inventory `json:"inventory"`
	// StoredInventory comes from a state file, and waits here until the hardware shows whether it is this machine's.
	StoredInventory *Inventory `json:"stored_inventory,omitempty"`
	// Users is not saved in the state file, since it is useful only for a minute.
	Users Users `json:"holders,omitzero"`
}

// Inventory is the hardware that has been seen to work. It survives a reboot.
type Inventory struct {
	// Host, BootID and MachineID say where it was last seen.
	Host      string      `json:"host,omitempty" redact:"host"`
	BootID    string      `json:"boot_id,omitempty" redact:"uuid"`
	MachineID string      `json:"machine_id,omitempty" redact:"uuid"`
	GPUs      []KnownGPU  `json:"gpus,omitempty"`
	Ports     []KnownPort `json:"ports,omitempty"`
	// UnusedPorts were forgotten while they were down, and have not been active since.
	UnusedPorts []KnownPort `json:"unused_ports,omitempty"`
	NICGUIDs    []string    `json:"nic_guids,omitempty" redact:"guid"`
	Cables      []Cable     `json:"cables,omitempty"`
	// Parts describes the GPUs and NICs for people. It is replaced, never changed.
	Parts   []model.Part  `json:"parts,omitempty"`
	Chassis model.Chassis `json:"chassis,omitzero"`
	Machine Machine       `json:"machine,omitzero"`
}

// KnownGPU is a GPU that has been on the bus.
type KnownGPU struct {
	Address  string `json:"pci_address"`
	UUID     string `json:"uuid,omitempty" redact:"uuid"`
	RootPort string `json:"root_port,omitempty"`
	// NVLinks are those that have been up.
	NVLinks []int `json:"nvlinks,omitempty"`
}

// KnownPort identifies an RDMA port.
type KnownPort struct {
	// Address is empty for a software device, which is identified by its name.
	Address    string `json:"pci_address,omitempty"`
	Number     string `json:"port"`
	RDMAName   string `json:"device"`
	GUID       string `json:"guid,omitempty" redact:"guid"`
	InfiniBand bool   `json:"infiniband,omitempty"`
}

func (p KnownPort) Device() model.Device { return model.PortOf(p.RDMAName, p.Number) }

func (p KnownPort) Finding(evidence string) model.Finding {
	return model.Finding{Device: p.Device(), PCIAddress: p.Address, Evidence: evidence}
}

// Key stays the same when the names of the RDMA devices shift.
func (p KnownPort) Key() string { return cmp.Or(p.Address, p.RDMAName) + "/" + p.Number }

// Same compares ports by address, since the names shift when a card drops out.
func (p KnownPort) Same(other KnownPort) bool {
	return p.Number == other.Number && p.Address == other.Address && (p.Address != "" || p.RDMAName == other.RDMAName)
}

// Clone copies everything that Learn changes in place.
func (s State) Clone() State {
	s.Inventory = s.Inventory.clone()
	if s.StoredInventory != nil {
		s.StoredInventory = new(s.StoredInventory.clone())
	}
	return s
}

func (i Inventory) clone() Inventory {
	i.GPUs, i.Ports, i.UnusedPorts = slices.Clone(i.GPUs), slices.Clone(i.Ports), slices.Clone(i.UnusedPorts)
	i.Cables = slices.Clone(i.Cables)
	return i
}

// Targets lists the parts and ports that the node has, or is missing.
func (i *Inventory) Targets() (targets []model.Target) {
	for _, p := range slices.Concat(i.Parts, i.Machine.Parts) {
		targets = append(targets, model.Target{Part: p})
	}
	for _, k := range slices.Concat(i.Ports, i.UnusedPorts) {
		part := model.Part{Address: k.Address, Kind: model.KindNIC, RDMANames: []string{k.RDMAName}}
		if at := slices.IndexFunc(i.Parts, func(p model.Part) bool { return k.Address != "" && p.Address == k.Address }); at >= 0 {
			part = i.Parts[at]
		}
		targets = append(targets, model.Target{Part: part, Port: k.Number})
	}
	return targets
}

// find returns a pointer to the first item that matches, or nil.
func find[T any](items []T, matches func(T) bool) *T {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return &items[i]
	}
	return nil
}
