package model

import (
	"slices"
	"strings"
	"testing"
)

func TestClassOfAPathAndItsSwitchPorts(t *testing.T) {
	gpu := Endpoint{Address: "gpu", RootBus: "bus0", Path: strings.Fields("root up down0 gpu")}
	for _, c := range []struct {
		path, bus string
		numa      int
		class     PathClass
		ports     string
	}{
		{"root up down1 nic", "bus0", 0, PIX, "down0 down1"},
		{"root up down1 up2 down2 nic", "bus0", 0, PXB, "down0 down1 down2"},
		{"root1 nic", "bus0", 0, PHB, ""},
		{"root1 nic", "bus1", 0, NODE, ""},
		{"root1 nic", "bus1", 1, SYS, ""},
	} {
		r := &PCIReading{Devices: map[string]*PCIDevice{"gpu": {NUMANode: new(0)}, "nic": {NUMANode: &c.numa}}}
		got := r.between(gpu, &Endpoint{Address: "nic", RootBus: c.bus, Path: strings.Fields(c.path)})
		if got.Class != c.class || !slices.Equal(got.SwitchPorts, strings.Fields(c.ports)) {
			t.Errorf("%+v: got %v through %v", c, got.Class, got.SwitchPorts)
		}
	}
}
