package kernlog

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// MaxLineBytes is the longest record of any kernel. The rest of a longer line is skipped.
const MaxLineBytes = 8 << 10

// Record is one record of /dev/kmsg, as the kernel's Documentation/ABI/testing/dev-kmsg describes it.
type Record struct {
	// FromKernel is false for what a process wrote, which can never claim the kernel's facility.
	FromKernel bool
	Sequence   uint64
	Stamp      Stamp
	Message    string
}

// ParseRecord takes a line "PRIORITY,SEQUENCE,MICROSECONDS,FLAG[,more];MESSAGE".
func ParseRecord(line string) (Record, bool) {
	header, message, ok := strings.Cut(line, ";")
	if !ok {
		return Record{}, false
	}
	var numbers [3]uint64
	for i := range numbers {
		field, rest, _ := strings.Cut(header, ",")
		number, err := strconv.ParseUint(field, 10, 64)
		if err != nil {
			return Record{}, false
		}
		numbers[i], header = number, rest
	}
	const levelsPerFacility = 8
	record := Record{FromKernel: numbers[0] < levelsPerFacility, Sequence: numbers[1], Message: message}
	if numbers[2] < math.MaxInt64/1000 {
		record.Stamp = Stamp{Uptime: time.Duration(numbers[2]) * time.Microsecond, HasUptime: true}
	}
	return record, true
}
