package load

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// BindThread ties the calling goroutine to its thread permanently, and that to a NUMA node's CPUs and memory. A process that
// it starts inherits both. Either will do, since a cpuset may hold none of those CPUs, and seccomp may refuse a policy.
func BindThread(sysfs string, node *int) error {
	runtime.LockOSThread()
	if node == nil || *node < 0 {
		return nil
	}
	var nodes unix.CPUSet
	nodes.Set(*node)
	if memoryErr, cpuErr := unix.SetMemPolicy(unix.MPOL_PREFERRED, &nodes), runOn(sysfs, *node); memoryErr != nil && cpuErr != nil {
		return fmt.Errorf("could not bind to NUMA node %d: %w", *node, cpuErr)
	}
	return nil
}

// HasMemoryPolicy reports whether the process was told where to take its memory, as by numactl.
func HasMemoryPolicy() bool {
	var mode int32
	_, _, errno := unix.Syscall6(unix.SYS_GET_MEMPOLICY, uintptr(unsafe.Pointer(&mode)), 0, 0, 0, 0, 0)
	return errno == 0 && mode != unix.MPOL_DEFAULT
}

func runOn(sysfs string, node int) error {
	list, err := os.ReadFile(filepath.Join(sysfs, fmt.Sprintf("devices/system/node/node%d/cpulist", node)))
	if err != nil {
		return err
	}
	var cpus unix.CPUSet
	for span := range strings.SplitSeq(strings.TrimSpace(string(list)), ",") {
		from, to, _ := strings.Cut(span, "-")
		first, firstErr := strconv.ParseUint(from, 10, 16)
		last, lastErr := strconv.ParseUint(cmp.Or(to, from), 10, 16)
		if firstErr != nil || lastErr != nil {
			return fmt.Errorf("%q is not a list of CPUs", list)
		}
		for cpu := first; cpu <= last; cpu++ {
			cpus.Set(int(cpu))
		}
	}
	return unix.SchedSetaffinity(0, &cpus)
}
