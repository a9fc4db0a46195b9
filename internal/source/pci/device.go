package pci

import (
	"bytes"
	"errors"
	"strconv"
	"strings"

	"gpu_node_exporter/internal/sys/sysfs"
)

const (
	// widthAllOnes is the six-bit width field of a register that read as all ones.
	widthAllOnes = 63
	maxLanes     = 32
	// deadHeaderBytes is more than four because a healthy VF's ids are all ones too.
	deadHeaderBytes = 16
)

// role is a function's place on a path.
type role struct {
	// kind is empty for a bridge.
	kind Kind
	// A port is a link's upper end. The root port is the first.
	port, root bool
}

// function is what is kept about a device between reads. Only its one outstanding read touches it.
type function struct {
	dir, address string
	role
	fixed fixedFacts
}

// fixedFacts cannot change while a device stays plugged in. Each is read until it has been had.
type fixedFacts struct {
	inode uint64
	// trained is the link's speed and width when the maximums were read.
	trained            [2]float64
	maxSpeed, maxWidth *float64
	numaNode           *int
	capability         capabilityPlace
}

func once[T float64 | int](kept **T, read func() *T) *T {
	if *kept == nil {
		*kept = read()
	}
	return *kept
}

func (f *function) read() *Device {
	d := &Device{Address: f.address, Kind: f.kind, problems: sysfs.Problems{}}
	dir := sysfs.Open(f.dir, d.problems)
	defer dir.Close()
	if inode := dir.Inode(); inode != f.fixed.inode {
		f.fixed = fixedFacts{inode: inode}
	}
	d.readErrors(dir, f.root)
	if f.kind != "" {
		f.readEndpoint(d, dir)
	}
	if d.Asleep = strings.HasPrefix(dir.Label("power/runtime_status"), "suspend"); !d.Asleep {
		f.readLink(d, dir)
	}
	return d
}

func (f *function) readLink(d *Device, dir sysfs.Dir) {
	width := sysfs.Optional(dir, "current_link_width", sysfs.Decimal)
	// A plausible width shows that a device answers. A GPU matters enough to ask its header too.
	if d.Dead = sysfs.OrZero(width) == widthAllOnes || (lanes(width) == nil || f.kind == GPU) && headerIsAllOnes(dir); !d.Dead {
		d.Width, d.Speed = lanes(width), sysfs.Optional(dir, "current_link_speed", parseSpeed)
	}
	// A device can offer other maximums each time that its link trains, as some GPUs do when idle.
	if trained := [2]float64{sysfs.OrZero(d.Speed), sysfs.OrZero(d.Width)}; trained != f.fixed.trained {
		f.fixed.trained, f.fixed.maxSpeed, f.fixed.maxWidth = trained, nil, nil
	}
	if d.Dead {
		return
	}
	d.MaxWidth = once(&f.fixed.maxWidth, func() *float64 { return lanes(sysfs.Optional(dir, "max_link_width", sysfs.Decimal)) })
	d.MaxSpeed = once(&f.fixed.maxSpeed, func() *float64 { return sysfs.Optional(dir, "max_link_speed", parseSpeed) })
	if f.port {
		d.ACS = f.fixed.capability.readControl(dir, capabilityACS)
	} else if f.kind == NIC {
		d.ATS = f.fixed.capability.readControl(dir, capabilityATS)
	}
}

func (f *function) readEndpoint(d *Device, dir sysfs.Dir) {
	d.Driver = dir.LinkName("driver")
	d.NUMANode = once(&f.fixed.numaNode, func() *int { return sysfs.Optional(dir, "numa_node", strconv.Atoi) })
	if d.Kind == GPU {
		// A driver can resize the BAR as it binds.
		d.LargestBAR = sysfs.Optional(dir, "resource", parseLargestBAR)
	}
	if d.IOMMU = dir.Label("iommu_group/type"); d.IOMMU == "" && dir.LinkName("iommu_group") == "" {
		d.IOMMU = NoIOMMU
	}
}

// parseLargestBAR takes lines of "START END FLAGS". Which of the six BARs is the large one differs by GPU.
func parseLargestBAR(s string) (float64, error) {
	const bars = 6
	var largest float64
	lines := strings.SplitN(s, "\n", bars+1)
	for _, line := range lines[:min(len(lines), bars)] {
		fields := strings.Fields(line)
		if len(fields) != 3 {
			return 0, errors.New("not START END FLAGS")
		}
		start, startErr := sysfs.Hex(fields[0])
		end, endErr := sysfs.Hex(fields[1])
		if err := errors.Join(startErr, endErr); err != nil {
			return 0, err
		}
		if end > start {
			largest = max(largest, float64(end-start)+1)
		}
	}
	if largest == 0 {
		return 0, sysfs.ErrUnreported
	}
	return largest, nil
}

func headerIsAllOnes(dir sysfs.Dir) bool {
	header, _ := dir.Bytes("config", deadHeaderBytes)
	return bytes.Count(header, []byte{0xff}) == deadHeaderBytes
}

// lanes drops the kernel's stand-ins for "no link" (0) and "unknown" (63, 255).
func lanes(width *uint64) *float64 {
	if width == nil || *width == 0 || *width > maxLanes {
		return nil
	}
	return new(float64(*width))
}

// parseSpeed takes "16.0 GT/s PCIe" and the older "16 GT/s".
func parseSpeed(s string) (float64, error) {
	if strings.HasPrefix(s, "Unknown") {
		return 0, sysfs.ErrUnreported
	}
	gigatransfers, err := sysfs.Quantity(s, "GT/s")
	return gigatransfers * 1e9, err
}

func (d *Device) readErrors(dir sysfs.Dir, rootPort bool) {
	total := func(name string) *uint64 { return sysfs.Optional(dir, name, parseAERTotal) }
	d.Errors = AER{total("aer_dev_correctable"), total("aer_dev_nonfatal"), total("aer_dev_fatal")}
	if rootPort {
		root := func(name string) *uint64 { return sysfs.Optional(dir, "aer_rootport_total_err_"+name, sysfs.Decimal) }
		d.RootErrors = AER{root("cor"), root("nonfatal"), root("fatal")}
	}
}

// parseAERTotal takes the TOTAL_ERR_ line, which counts messages and need not be the sum of the others.
func parseAERTotal(s string) (uint64, error) {
	_, total, _ := strings.Cut(s, "TOTAL_ERR_")
	total, _, _ = strings.Cut(total, "\n")
	if _, count, ok := strings.Cut(total, " "); ok {
		return sysfs.Decimal(strings.TrimSpace(count))
	}
	return 0, errors.New("no TOTAL_ERR line")
}
