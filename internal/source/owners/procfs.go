package owners

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"gpu_node_exporter/internal/sys/sysfs"
	"gpu_node_exporter/internal/sys/text"
)

const (
	maxProcBytes = 8 << 10
	// hostPIDNamespace has the kernel's PROC_PID_INIT_INO.
	hostPIDNamespace = "pid:[4026531836]"
	// exitingFlag is the kernel's PF_EXITING.
	exitingFlag = 0x4
)

var (
	// driverFunction matches the names in nvidia.ko and nvidia-uvm.ko, and none of a file system's.
	driverFunction = regexp.MustCompile(`^(os_|uvm_|nv_|_nv\d|nvidia|rm_)`)
	// daemonName matches MPS, persistenced, the fabric manager, DCGM and the X server.
	daemonName = regexp.MustCompile(`^(nvidia-|nv-|dcgm|Xorg$)`)
)

// procRoot is where procfs is mounted.
type procRoot string

func (r procRoot) path(pid uint32, name string) string {
	return filepath.Join(string(r), strconv.FormatUint(uint64(pid), 10), name)
}

func (r procRoot) read(pid uint32, name string) (string, error) {
	content, err := sysfs.Bytes(r.path(pid, name), maxProcBytes)
	return string(content), err
}

// visibility says how far procfs and NVML can be trusted to show the node's processes.
type visibility struct {
	// contained is set in a PID namespace of our own. There, newer drivers list only that namespace's
	// processes, and older ones give the host's PIDs, which may be other processes' here.
	contained bool
	// others is unset where hidepid shows only our own.
	others bool
}

func (r procRoot) visibility() visibility {
	namespace := sysfs.LinkName(filepath.Join(string(r), "self/ns/pid"))
	_, err := r.read(1, "cgroup")
	return visibility{contained: namespace != "" && namespace != hostPIDNamespace, others: err == nil}
}

// processID tells a process from a later one with its PID.
type processID struct {
	pid     uint32
	started uint64
}

// process is what procfs says of one. Its name and state are empty if only its cgroups could be read.
type process struct {
	processID
	name, state, cgroups string
	root                 bool
	// exiting is set once it has been killed or has called exit, until its last thread is gone.
	exiting bool
	// driverWait is the function of the driver in which it sleeps uninterruptibly. switches rises each time that it has run.
	driverWait, switches string
}

func (p process) daemon() bool { return daemonName.MatchString(p.name) }

var errOtherProcess = fmt.Errorf("its PID may be another process's: %w", fs.ErrPermission)

// gone reports whether an error says that a process has ended.
func gone(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH) }

// process reads neither cmdline nor environ, which wait for a lock that a stuck process may hold.
func (r procRoot) process(pid uint32, contained bool) (p process, err error) {
	p.pid = pid
	if p.cgroups, err = r.read(pid, "cgroup"); err != nil {
		return process{}, err
	}
	proc, stat, err := statOf(string(r), int(pid))
	if contained && (err != nil || !opensGPU(proc)) {
		return process{}, errOtherProcess
	}
	status, statusErr := r.read(pid, "status")
	if err != nil || statusErr != nil {
		return p, nil //nolint:nilerr // its cgroups still name its job
	}
	p.started, p.name, p.state = stat.Starttime, text.Printable(stat.Comm), text.Printable(stat.State)
	p.root = statusField(status, "Uid") == "0"
	p.exiting = r.exiting(stat, status)
	if p.state == "D" {
		// It reads as 0 without the right to trace the process.
		if function, _ := r.read(pid, "wchan"); driverFunction.MatchString(function) {
			p.driverWait, p.switches = text.Printable(strings.TrimSpace(function)), statusField(status, "voluntary_ctxt_switches")
		}
	}
	return p, nil
}

func statOf(root string, pid int) (procfs.Proc, procfs.ProcStat, error) {
	mount, err := procfs.NewFS(root)
	if err != nil {
		return procfs.Proc{}, procfs.ProcStat{}, err
	}
	proc, err := mount.Proc(pid)
	if err != nil {
		return proc, procfs.ProcStat{}, err
	}
	stat, err := proc.Stat()
	return proc, stat, err
}

func opensGPU(proc procfs.Proc) bool {
	files, _ := proc.FileDescriptorTargets()
	return slices.ContainsFunc(files, func(file string) bool { return strings.HasPrefix(file, "/dev/nvidia") })
}

func (r procRoot) exiting(leader procfs.ProcStat, status string) bool {
	switch {
	case leader.State == "Z" && leader.NumThreads <= 1: // it has exited, and waits for its parent
		return false
	case killPending(status):
		return true
	case leader.Flags&exitingFlag == 0:
		return false
	}
	// The first thread may end by itself while the others work on.
	tasks := r.path(uint32(leader.PID), "task")
	threads, _ := sysfs.Names(tasks)
	return !slices.ContainsFunc(threads, func(name string) bool {
		id, _ := strconv.Atoi(name)
		_, stat, err := statOf(tasks, id)
		status, _ := procRoot(tasks).read(uint32(id), "status")
		return err == nil && stat.Flags&exitingFlag == 0 && !killPending(status)
	})
}

func killPending(status string) bool {
	return slices.ContainsFunc([]string{"SigPnd", "ShdPnd"}, func(name string) bool {
		signals, _ := strconv.ParseUint(statusField(status, name), 16, 64)
		return signals&(1<<(unix.SIGKILL-1)) != 0
	})
}

// statusField gives a line's first value. The kernel escapes the name on the first line, so it cannot pose as another.
func statusField(status, name string) string {
	_, rest, _ := strings.Cut(status, "\n"+name+":")
	for value := range strings.FieldsSeq(rest) {
		return value
	}
	return ""
}
