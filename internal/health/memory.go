package health

import (
	"maps"
	"slices"
	"time"
)

// Memory is what one evaluation leaves for the next. Its parts are the state file's format.
type Memory struct {
	Inventory Inventory
	// Unproven is a stored inventory, until the hardware shows whether it is this machine's.
	Unproven *Inventory
	Boot     BootMemory
}

// Inventory is the hardware that has been seen to work. It outlives a reboot.
type Inventory struct {
	// BootID and MachineID say where it was last seen.
	BootID    string      `json:"boot_id,omitempty"`
	MachineID string      `json:"machine_id,omitempty"`
	GPUs      []KnownGPU  `json:"gpus,omitempty"`
	Ports     []KnownPort `json:"ports,omitempty"`
	NICGUIDs  []string    `json:"nic_guids,omitempty"`
}

// KnownGPU is a GPU that has been on the bus.
type KnownGPU struct {
	Address  string `json:"pci_address"`
	UUID     string `json:"uuid,omitempty"`
	RootPort string `json:"root_port,omitempty"`
	// NVLinks are those that have been up.
	NVLinks []int `json:"nvlinks,omitempty"`
}

// KnownPort is an RDMA port that has been active.
type KnownPort struct {
	// Address is empty for a software device, which goes by its name.
	Address    string `json:"pci_address,omitempty"`
	Number     string `json:"port"`
	Device     string `json:"device"`
	GUID       string `json:"guid,omitempty"`
	InfiniBand bool   `json:"infiniband,omitempty"`
}

// BootMemory is what a reboot wipes.
type BootMemory struct {
	// Held are the last findings, hidden ones too.
	Held []Finding `json:"held,omitempty"`
	// Answered and Recovered hold by PCI address the serial of the last event before a GPU did so.
	Answered  map[string]uint64 `json:"answered,omitempty"`
	Recovered map[string]uint64 `json:"recovered,omitempty"`
	// Recovering holds the GPUs for which NVML has named a recovery action.
	Recovering map[string]bool `json:"recovering,omitempty"`
	// DriverUnloaded is set from the driver's going until its return.
	DriverUnloaded bool              `json:"driver_unloaded,omitempty"`
	Counters       map[string]Growth `json:"counters,omitempty"`
}

// Growth is a counter's last value, and when it was seen to rise.
type Growth struct {
	Value float64   `json:"value"`
	At    time.Time `json:"at,omitzero"`
	// watched is false for a value from the state file, which may be days old.
	watched bool
}

func (m Memory) clone() Memory {
	inventory, boot := &m.Inventory, &m.Boot
	inventory.GPUs, inventory.Ports, inventory.NICGUIDs = slices.Clone(inventory.GPUs), slices.Clone(inventory.Ports), slices.Clone(inventory.NICGUIDs)
	boot.Answered, boot.Recovered = writableCopy(boot.Answered), writableCopy(boot.Recovered)
	boot.Recovering, boot.Counters = writableCopy(boot.Recovering), writableCopy(boot.Counters)
	boot.Held = slices.DeleteFunc(slices.Clone(boot.Held), func(f Finding) bool { return f.Check.define().Check != f.Check })
	return m
}

func writableCopy[V uint64 | bool | Growth](m map[string]V) map[string]V {
	copied := make(map[string]V, len(m))
	maps.Copy(copied, m)
	return copied
}

// grewAt says when a counter last rose. For what it counted while we were not watching, that is taken to be earlier.
func (e *evaluation) grewAt(key string, value float64, earlier time.Time) time.Time {
	last := e.memory.Boot.Counters[key]
	switch {
	case value == 0:
		last.At = time.Time{}
	case value > last.Value && last.watched:
		last.At = e.Time
	case value > last.Value && earlier.After(last.At):
		last.At = earlier
	}
	e.memory.Boot.Counters[key] = Growth{value, last.At, true}
	return last.At
}

func (e *evaluation) within(window time.Duration, t time.Time) bool {
	return !t.IsZero() && e.Time.Sub(t) < window
}
