package model

import (
	"time"
)

// Request is what clear, forget, diag or repair asks of whoever next checks the node.
type Request struct {
	// ID is the name of its file. Serial orders those that wait together, whatever the clock does.
	ID      string `json:"id,omitempty"`
	Serial  uint64 `json:"serial,omitempty"`
	Command string `json:"command"`
	// At and BootID say when it was made.
	At      time.Time `json:"at"`
	BootID  string    `json:"boot_id,omitempty" redact:"uuid"`
	Targets []Target  `json:"targets,omitempty"`
	// All stands for every part that was not working.
	All bool `json:"all,omitempty"`
	// KeepRepeats is set for a clear that does not say that the part was repaired.
	KeepRepeats bool `json:"keep_repeats,omitempty"`
	// Seen keeps a request from reaching what came after it. One of version 1 lacks it, and has only At.
	Seen *Seen `json:"seen,omitempty"`
	// SettlesRepair is the id of a failed repair that this ends.
	SettlesRepair uint64 `json:"settles_repair,omitempty"`
	// Diag is the result that diag hands over. It has no Targets.
	Diag *DiagRun `json:"diag,omitempty"`
}

// Seen is how the node stood when a request was made.
type Seen struct {
	Moment
	LastIncident uint64 `json:"last_incident"`
	// GPUs are those that were on the bus, and Ports those that were active, each as "ADDRESS/NUMBER" or "DEVICE/NUMBER".
	GPUs  []SeenGPU `json:"gpus,omitempty"`
	Ports []string  `json:"ports,omitempty"`
	// HostParts holds the devices of the host's parts that were there, and Size its memory and cores.
	HostParts []string `json:"host_parts,omitempty" redact:"label"`
	Size      Size     `json:"size,omitzero"`
}

// SeenGPU is a GPU that was on the bus.
type SeenGPU struct {
	Address string `json:"pci_address"`
	UUID    string `json:"uuid,omitempty" redact:"uuid"`
	// LostNVLinks had been up before.
	LostNVLinks []int `json:"lost_nvlinks,omitempty"`
}

const (
	Clear  = "clear"
	Forget = "forget"
	Diag   = "diag"
	// Reset only ends the logged faults of its targets.
	Reset = "reset"
)

// Target is a part, one of its ports, or with neither the node as a whole.
type Target struct {
	Part Part   `json:"part"`
	Port string `json:"port,omitempty"`
}

// IsNode reports whether the target is not a part.
func (t Target) IsNode() bool {
	return t.Part.Address == "" && t.Part.UUID == "" && len(t.Part.RDMANames) == 0 && t.Part.Label == ""
}

func (t Target) Has(i Incident) bool {
	if t.IsNode() || i.Device.IsNode() {
		return t.IsNode() && i.Device.IsNode()
	}
	return t.Part.Is(i.Part) && (t.Port == "" || t.Port == i.Device.Port)
}

func (t Target) String() string {
	switch {
	case t.IsNode():
		return "the node"
	case t.Port != "":
		return "port " + t.Port + " of " + t.Part.String()
	default:
		return t.Part.String()
	}
}
