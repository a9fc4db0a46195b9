package rdma

import (
	"errors"
	"io/fs"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/sysfs"
)

type standardCounter struct {
	file string
	// stuckAt is the counter's maximum. The data and packet counters have it only on cards without 64-bit ones.
	stuckAt uint64
	// scale is 4 for data, which is counted in 4-byte words at any link width.
	scale float64
}

// standardCounters are the files of counters/, from drivers/infiniband/core/sysfs.c. The two of data come first.
var standardCounters = []standardCounter{
	{"port_xmit_data", math.MaxUint32, 4},
	{"port_rcv_data", math.MaxUint32, 4},
	{"port_xmit_packets", math.MaxUint32, 1},
	{"port_rcv_packets", math.MaxUint32, 1},
	{"unicast_xmit_packets", math.MaxUint64, 1},
	{"unicast_rcv_packets", math.MaxUint64, 1},
	{"multicast_xmit_packets", math.MaxUint64, 1},
	{"multicast_rcv_packets", math.MaxUint64, 1},
	{"port_xmit_wait", math.MaxUint32, 1},
	{"symbol_error", math.MaxUint16, 1},
	{"port_rcv_errors", math.MaxUint16, 1},
	{"port_rcv_remote_physical_errors", math.MaxUint16, 1},
	{"port_rcv_switch_relay_errors", math.MaxUint16, 1},
	{"port_xmit_discards", math.MaxUint16, 1},
	{"VL15_dropped", math.MaxUint16, 1},
	{"link_error_recovery", math.MaxUint8, 1},
	{"link_downed", math.MaxUint8, 1},
	{"port_xmit_constraint_errors", math.MaxUint8, 1},
	{"port_rcv_constraint_errors", math.MaxUint8, 1},
	{"local_link_integrity_errors", 15, 1},
	{"excessive_buffer_overrun_errors", 15, 1},
}

// An NVSwitch management function refuses the error counters and writes to the
// kernel log on each try. Where we cannot recognize one, we rely on the refusals.
const (
	refusalsBeforeRest = 8
	counterRest        = 10 * time.Minute
)

var errResting = errors.New("most counters refuse to be read, as on an NVSwitch management function; trying again every 10 minutes")

func (c *card) readCounters(port sysfs.Dir, p *model.Port) {
	var unread []string
	p.Hardware, unread = readHardwareCounters(port)
	p.Counters = make(map[string]float64, len(standardCounters)+len(vendorCounters))
	dir := port.Open("counters")
	defer dir.Close()
	for meaning := range vendorCounters {
		if dir.Absent() || !slices.ContainsFunc(standardCounters, func(c standardCounter) bool { return c.file == meaning }) {
			addUp(p, meaning, func(file string) (*float64, bool) {
				if value, ok := p.Hardware.Events[file]; ok {
					return &value, true
				}
				return nil, !slices.Contains(unread, file)
			})
		}
	}
	if dir.Absent() {
		return
	}
	if time.Now().Before(c.countersRestUntil) {
		port.Problems[dir.Path], p.CountersUnreadable = errResting, true
		return
	}
	refused := sysfs.Problems{}
	dir.Problems = refused
	for _, counter := range standardCounters {
		value := sysfs.Required(dir, counter.file, parseCounter)
		if value != nil {
			setCounter(p, counter, *value)
		}
	}
	// Which counters exist depends on the card and the kernel.
	maps.DeleteFunc(refused, func(_ string, err error) bool { return errors.Is(err, fs.ErrNotExist) })
	if c.mayManageNVSwitch && len(refused) >= refusalsBeforeRest {
		c.countersRestUntil = time.Now().Add(counterRest)
		refused = sysfs.Problems{dir.Path: errResting}
	}
	p.CountersUnreadable = len(refused) > 0
	maps.Copy(port.Problems, refused)
}

func setCounter(p *model.Port, counter standardCounter, value uint64) {
	p.Counters[counter.file] = float64(value) * counter.scale
	if value == counter.stuckAt {
		p.StuckCounters = append(p.StuckCounters, counter.file)
	}
}

// parseCounter knows "N/A (no PMA)", which old kernels print for a port without counters.
func parseCounter(s string) (uint64, error) {
	if strings.HasPrefix(s, "N/A") {
		return 0, sysfs.ErrUnreported
	}
	return sysfs.Decimal(s)
}

// readHardwareCounters reads the directory in one burst: the kernel refreshes the whole set and caches it briefly.
// It also returns the files that gave no value.
func readHardwareCounters(parent sysfs.Dir) (counters model.HardwareCounters, unread []string) {
	dir := parent.Open("hw_counters")
	defer dir.Close()
	names, err := dir.Names(".")
	if err != nil {
		dir.Problems[dir.Path] = err
	}
	counters = model.HardwareCounters{Events: make(map[string]float64, len(names)), Levels: map[string]float64{}}
	for _, name := range names {
		if name == "lifespan" { // that cache's setting, not a counter
			continue
		}
		value := sysfs.Required(dir, name, parseCounter)
		switch {
		case value == nil:
			unread = append(unread, name)
		case strings.HasPrefix(name, "active_"), strings.HasPrefix(name, "watermark_"):
			counters.Levels[name] = float64(*value)
		default:
			counters.Events[name] = float64(*value)
		}
	}
	return counters, unread
}
