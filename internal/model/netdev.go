package model

import "time"

// NetdevReading is what the drivers of the RDMA ports' network interfaces count.
type NetdevReading struct {
	Interfaces []Netdev `json:"interfaces,omitempty"`
	Failures
}

// Netdev is one cable of an RDMA port. A bond has several.
type Netdev struct {
	Device string `json:"device"`
	Port   string `json:"port"`
	// Name is empty for a port that has no interface, and so only temperatures.
	Name string `json:"netdev,omitempty" redact:"netdev"`
	// Age is that of the values, which are not read at each scrape.
	Age time.Duration `json:"age_ns"`
	// Temperatures are in degrees Celsius, by the sensor's name.
	Temperatures map[string]float64 `json:"temperatures,omitempty"`
	Statistics   []Statistic        `json:"statistics,omitempty"`
	// Missing says why there is no statistic of a kind.
	Missing map[StatisticKind]Reason `json:"missing,omitempty"`
}

// Statistic is a counter in base units, under a name that is the same for every driver.
type Statistic struct {
	Kind StatisticKind `json:"kind"`
	// Labels tell those of one kind apart.
	Labels []string `json:"labels,omitempty"`
	Value  float64  `json:"value"`
}

// StatisticKind is the middle of a metric's name.
type StatisticKind string

const (
	PauseSeconds     StatisticKind = "pause_seconds"
	PauseFrames      StatisticKind = "pause_frames"
	PauseStorms      StatisticKind = "pause_storms"
	Discards         StatisticKind = "discards"
	LosslessDiscards StatisticKind = "lossless_discards"
	CRCErrors        StatisticKind = "crc_errors"
	BitErrors        StatisticKind = "bit_errors"
	LinkDownEvents   StatisticKind = "link_down_events"
	PCIeStallSeconds StatisticKind = "pcie_stall_seconds"
	WireBytes        StatisticKind = "wire_bytes"
	// AllStatistics stands for every kind in Netdev.Missing.
	AllStatistics StatisticKind = "all"
)

var StatisticKinds = []StatisticKind{
	PauseSeconds, PauseFrames, PauseStorms, Discards, LosslessDiscards, CRCErrors, BitErrors, LinkDownEvents, PCIeStallSeconds, WireBytes,
}

// The reasons that only statistics have.
const (
	NoInterface   Reason = "no_interface"
	NotVisible    Reason = "not_visible"
	UnknownDriver Reason = "unknown_driver"
	NotReported   Reason = "not_reported"
)
