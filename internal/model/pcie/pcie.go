// Package pcie knows what a PCIe link can carry.
package pcie

import (
	"fmt"
	"slices"
)

// NewestGeneration is the last that Capacity knows.
const NewestGeneration = 6

type generation struct {
	transfersPerSecond float64
	// encoding is the share of the bits that is left after line coding.
	encoding float64
}

var generations = [NewestGeneration]generation{
	{2.5e9, 8.0 / 10}, {5e9, 8.0 / 10}, {8e9, 128.0 / 130}, {16e9, 128.0 / 130}, {32e9, 128.0 / 130}, {64e9, 242.0 / 256},
}

// Capacity is a link's line rate in one direction, in bytes per second, or zero for a link that cannot be.
func Capacity(generation, lanes int) float64 {
	if generation < 1 || generation > NewestGeneration || lanes < 1 || lanes > 32 {
		return 0
	}
	g := generations[generation-1]
	return g.transfersPerSecond * g.encoding / 8 * float64(lanes)
}

// Generation is zero for a speed that belongs to none.
func Generation(transfersPerSecond float64) int {
	return 1 + slices.IndexFunc(generations[:], func(g generation) bool { return g.transfersPerSecond == transfersPerSecond })
}

// Describe spells a link as lspci does, such as "32GT/s x16", with a question mark for what is unknown.
func Describe(transfersPerSecond, lanes *float64) string {
	speed, width := "?", "?"
	if transfersPerSecond != nil {
		speed = fmt.Sprint(*transfersPerSecond / 1e9)
	}
	if lanes != nil {
		width = fmt.Sprint(*lanes)
	}
	return speed + "GT/s x" + width
}
