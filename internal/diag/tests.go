package diag

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"gpu_node_exporter/internal/model"
)

// burnDuration and the two minutes of level 2 make fifteen.
const burnDuration = 13 * time.Minute

const (
	unitBytes     = "bytes"
	unitBandwidth = "bytes_per_second"
	unitFLOPS     = "flops"
)

// test is one that loads the hardware.
type test struct {
	name  string
	level int
	unit  string
	run   func(*run, test) []row
}

// tests run in this order. The GPUs keep their children until peer_copy.
var tests = []test{
	{model.TestMemory, 2, unitBytes, (*run).allGPUsAtOnce},
	{model.TestMemoryBandwidth, 2, unitBandwidth, (*run).allGPUsAtOnce},
	{model.TestHostCopy, 2, unitBandwidth, (*run).gpusInTurn},
	{model.TestFP32, 2, unitFLOPS, (*run).allGPUsAtOnce},
	{model.TestTensor, 2, unitFLOPS, (*run).allGPUsAtOnce},
	{model.TestPeerCopy, 2, unitBandwidth, (*run).gpuPairs},
	{model.TestRDMA, 2, unitBandwidth, (*run).portPairs},
	{model.TestAllReduce, 2, unitBandwidth, (*run).allReduce},
	{model.TestBurn, 3, unitFLOPS, (*run).allGPUsAtOnce},
}

// usesLinks reports whether a job on any GPU can slow the test, since GPUs share switches, uplinks and ports.
func (t test) usesLinks() bool {
	return t.name == model.TestHostCopy || t.name == model.TestPeerCopy || t.name == model.TestRDMA || t.name == model.TestAllReduce
}

// sharesProcess reports whether one child has all the GPUs, so that its end is felt on them all.
func (t test) sharesProcess() bool {
	return t.name == model.TestPeerCopy || t.name == model.TestAllReduce
}

// TestNames lists the tests under load up to a level.
func TestNames(level int) (names []string) {
	for _, t := range tests {
		if t.level <= level {
			names = append(names, t.name)
		}
	}
	return names
}

// ChooseTests returns the named tests in their order, and the level of the highest.
func ChooseTests(names []string) (chosen []string, level int, err error) {
	all := TestNames(MaxLevel)
	for _, name := range names {
		if !slices.Contains(all, name) {
			return nil, 0, fmt.Errorf("%q is not one of %s", name, strings.Join(all, ", "))
		}
	}
	for _, t := range tests {
		if slices.Contains(names, t.name) {
			chosen, level = append(chosen, t.name), t.level
		}
	}
	return chosen, level, nil
}

// format uses the usual unit, which is bits for networks.
func (t test) format(value float64) string {
	return model.DiagTest{Test: t.name, Unit: t.unit, Value: &value}.Quantity()
}
