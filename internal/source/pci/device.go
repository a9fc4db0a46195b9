package pci

import (
	"bytes"
	"errors"
	"path/filepath"
	"strconv"
	"strings"

	"gpu_node_exporter/internal/model"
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
	kind model.Kind
	// A port is a link's upper end. The root port is the first.
	port, root bool
}

// function is what is kept about a device between reads. Only its one outstanding read touches it.
type function struct {
	dir, address string
	role
	fixed fixedFacts
}

// fixedFacts cannot change while a device stays plugged in. Each is read until a read succeeds.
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

// deviceRead is one reading of a function, and the files that were bad.
type deviceRead struct {
	device   *model.PCIDevice
	problems sysfs.Problems
}

func (f *function) read() deviceRead {
	d := &model.PCIDevice{Address: f.address, Kind: f.kind}
	dir := sysfs.Open(f.dir, sysfs.Problems{})
	defer dir.Close()
	if inode := dir.Inode(); inode != f.fixed.inode {
		f.fixed = fixedFacts{inode: inode}
	}
	readErrors(d, dir, f.root)
	if f.kind != "" {
		f.readEndpoint(d, dir)
	}
	if d.Asleep = strings.HasPrefix(dir.Label("power/runtime_status"), "suspend"); !d.Asleep {
		f.readLink(d, dir)
	}
	for path := range dir.Problems {
		file := filepath.Base(path)
		d.LinkUnreadable = d.LinkUnreadable || strings.Contains(file, "_link_")
		d.ErrorsUnreadable = d.ErrorsUnreadable || strings.HasPrefix(file, "aer_")
	}
	return deviceRead{d, dir.Problems}
}

func (f *function) readLink(d *model.PCIDevice, dir sysfs.Dir) {
	width := sysfs.Optional(dir, "current_link_width", sysfs.Decimal)
	// A plausible width shows that a device answers. A GPU matters enough to ask its header too.
	if d.Dead = model.OrZero(width) == widthAllOnes || (lanes(width) == nil || f.kind == model.KindGPU) && headerIsAllOnes(dir); !d.Dead {
		d.Width, d.Speed = lanes(width), sysfs.Optional(dir, "current_link_speed", parseSpeed)
	}
	// A device can offer other maximums each time that its link trains, as some GPUs do when idle.
	if trained := [2]float64{model.OrZero(d.Speed), model.OrZero(d.Width)}; trained != f.fixed.trained {
		f.fixed.trained, f.fixed.maxSpeed, f.fixed.maxWidth = trained, nil, nil
	}
	if d.Dead {
		return
	}
	d.MaxWidth = once(&f.fixed.maxWidth, func() *float64 { return lanes(sysfs.Optional(dir, "max_link_width", sysfs.Decimal)) })
	d.MaxSpeed = once(&f.fixed.maxSpeed, func() *float64 { return sysfs.Optional(dir, "max_link_speed", parseSpeed) })
	if f.port {
		d.ACS = f.fixed.capability.readControl(dir, capabilityACS)
	} else if f.kind == model.KindNIC {
		d.ATS = f.fixed.capability.readControl(dir, capabilityATS)
	}
}

func (f *function) readEndpoint(d *model.PCIDevice, dir sysfs.Dir) {
	d.Driver = dir.LinkName("driver")
	d.NUMANode = once(&f.fixed.numaNode, func() *int { return sysfs.Optional(dir, "numa_node", strconv.Atoi) })
	if d.Kind == model.KindGPU {
		// A driver can resize the BAR as it binds.
		d.LargestBAR = sysfs.Optional(dir, "resource", parseLargestBAR)
	}
	if d.IOMMU = dir.Label("iommu_group/type"); d.IOMMU == "" && dir.LinkName("iommu_group") == "" {
		d.IOMMU = model.NoIOMMU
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

func readErrors(d *model.PCIDevice, dir sysfs.Dir, rootPort bool) {
	total := func(name string) *uint64 { return sysfs.Optional(dir, name, parseAERTotal) }
	d.Errors = model.AER{Correctable: total("aer_dev_correctable"), NonFatal: total("aer_dev_nonfatal"), Fatal: total("aer_dev_fatal")}
	if rootPort {
		root := func(name string) *uint64 { return sysfs.Optional(dir, "aer_rootport_total_err_"+name, sysfs.Decimal) }
		d.RootErrors = model.AER{Correctable: root("cor"), NonFatal: root("nonfatal"), Fatal: root("fatal")}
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
