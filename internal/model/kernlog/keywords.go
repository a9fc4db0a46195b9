package kernlog

import (
	"slices"
	"sync"
)

// Suspicion is how much a line that was not recognized looks like a fault.
type Suspicion uint8

const (
	NoSuspicion Suspicion = iota
	// Symptom is a line that usually stands beside a fault, and is worth showing only where none does.
	Symptom
	// PossibleFault is a line with a fault's own words.
	PossibleFault
)

// faultWords add to the keywords of the table's faults.
var faultWords = []string{
	"NVRM: Xid", "Xid (PCI:", "fallen off the bus", "PCIe Bus Error",
	"uncorrectable ECC error", "uncorrectable NVLink error", "panic - not syncing",
}

var symptomWords = slices.Concat(frameKeywords, []string{
	"INFO: task nvidia", "rm_init_adapter failed", "NVRM: installed in this", "GPU installed in this system", "probe routine failed",
	"PCI I/O region assigned", "NV_ERR_GPU_IS_LOST", "GPU is lost", "GPU marked for reset", "likely in a bad state",
	"nvidia-modeset: ERROR", "nvidia: Unknown symbol", "nvidia: disagrees about", "Failed to initialize NVML", "determine the device handle",
	"AER: Uncorrect", "AER: Multiple Uncorrect", "AER: can't recover", "AER: device recovery failed", "F_TRANSLATION", "event 0x10 received",
	"event severity: fatal", "event severity: recoverable", "Machine Check Exception", "Memory failure: ",
	"Health issue observed", "PCI slot is unavailable", "No done completion", "TX timeout on queue",
	"[ERROR] [tid", "NCCL WARN", "NCCL error", "ncclRemoteError", "ncclSystemError", "CUDA error: ",
})

func (p rowPattern) searchWords() []string {
	if p.keywords != nil {
		return p.keywords
	}
	return []string{p.literal}
}

var allFaultWords = sync.OnceValue(func() []string {
	words := slices.Clone(faultWords)
	for _, p := range patterns {
		if p.row.level > Notice && p.row.stack == 0 && !p.common {
			words = append(words, p.searchWords()...)
		}
	}
	return words
})

// Suspect rates a whole line.
func Suspect(line string) Suspicion {
	switch {
	case containsAny(line, allFaultWords()):
		return PossibleFault
	case containsAny(line, symptomWords):
		return Symptom
	default:
		return NoSuspicion
	}
}

// Keywords has a piece of every line that a Parser or Suspect recognizes, so that a reader of
// large files can skip the other lines unseen. Each has nine bytes or more.
// Those of common lines that only complete an earlier one are left out, unless a Parser is Waiting.
func Keywords(waiting bool) []string {
	words := slices.Concat(faultWords, symptomWords, probeKeywords, traceBounds, []string{ghesOpening})
	if waiting {
		words = append(words, " [mlx5_core]")
	}
	for _, refusal := range refusals {
		words = append(words, refusal.words)
	}
	for _, p := range patterns {
		if waiting || p.row.kind != lustreConnected && p.row.kind != fileSystemReleased {
			words = append(words, p.searchWords()...)
		}
	}
	slices.Sort(words)
	return slices.Compact(words)
}
