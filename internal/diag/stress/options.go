package stress

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/units"

	"gpu_node_exporter/internal/diag/load"
	"gpu_node_exporter/internal/model"
)

func samplerDirection(d load.Direction) model.Direction {
	if d == load.HostToDevice {
		return model.Receive
	}
	return model.Transmit
}

const (
	// maxSize keeps a slip of the finger from pinning all of a node's memory.
	maxSize    = 1 << 30
	maxStreams = 64
	// MinDuration leaves time for the node to be read twice during a phase.
	MinDuration = time.Second
)

// Options says what to load, and how.
type Options struct {
	// GPUs holds indexes, UUIDs and PCI addresses, or load.All.
	GPUs       []string
	Directions []load.Direction
	Size       int64
	// Streams has a number for each phase, which lasts for Duration.
	Streams  []int
	Duration time.Duration
	// Timeout is how long a library may be silent.
	Timeout time.Duration
	Force   bool
	// Library is libcuda, or empty to search for it.
	Library string
	Sysfs   string
	// Announce is notified of each phase as it starts.
	Announce func(streams int, duration time.Duration)
}

// ParseSize takes a number of bytes, with or without a unit.
func ParseSize(s string) (int64, error) {
	size, err := strconv.ParseInt(s, 10, 64)
	if err != nil {
		size, err = units.ParseStrictBytes(s)
	}
	if err != nil || size < 1 || size > maxSize {
		return 0, fmt.Errorf("%q is not a size from 1B to 1GiB, such as 64MiB", s)
	}
	return size, nil
}

// ParseStreams takes numbers between commas.
func ParseStreams(s string) (counts []int, err error) {
	for word := range strings.SplitSeq(s, ",") {
		count, err := strconv.Atoi(strings.TrimSpace(word))
		if err != nil || count < 1 || count > maxStreams {
			return nil, fmt.Errorf("%q is not a number from 1 to %d", word, maxStreams)
		}
		counts = append(counts, count)
	}
	return counts, nil
}
