package model

import (
	"cmp"
	"fmt"
)

// SwitchPort is the port at the other end of an InfiniBand cable: a switch's, or without one another card's.
type SwitchPort struct {
	// Name is the node description, which may be empty and need not be unique.
	Name string `json:"name,omitempty" redact:"switch"`
	GUID string `json:"guid" redact:"guid"`
	Port int    `json:"port"`
}

// Same reports whether both are one port, whatever it is called.
func (f SwitchPort) Same(other SwitchPort) bool { return f.GUID == other.GUID && f.Port == other.Port }

// Phrase completes "it is" or "it was".
func (f SwitchPort) Phrase() string {
	return fmt.Sprintf("cabled to %s port %d (GUID %s)", cmp.Or(f.Name, "a switch"), f.Port, f.GUID)
}

// SwitchPortReading holds the answers for the links that are up, by a port's name such as "mlx5_3/1".
// A port whose query is under way has no key, and one whose query failed has nil.
type SwitchPortReading struct {
	Answers map[string]*SwitchPort `json:"answers,omitempty"`
	// Off is set by an exporter that does not ask, and so cannot keep what is remembered true.
	Off bool `json:"off,omitempty"`
}

// CabledPort is a port and where its cable was last seen to end.
type CabledPort struct {
	Device, Port string
	SwitchPort   SwitchPort
}
