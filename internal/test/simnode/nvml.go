package simnode

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	settingsFile = "nvidia/nvml.conf"
	sharedFile   = "nvidia/shared"
	sharedBytes  = 4096
	futexWake    = 1
)

// What a fault key can say, besides "!N" for NVML's error N. See fixtures/nvml/library.c.
const (
	Lost  = "!15"
	Hang  = "hang"
	Wedge = "wedge"
	Crash = "crash"
	// HangLocked is a Hang of one GPU that keeps its lock, and so stalls the calls that lock all GPUs.
	HangLocked = "hang_locked"
)

// settings is the content of nvml.conf.
type settings map[string]string

// Traffic is a steady rate, plus a burst at the start of each second.
type Traffic struct {
	Steady, Burst, BurstSeconds float64
}

func monotonicNow() float64 {
	var t unix.Timespec
	check(unix.ClockGettime(unix.CLOCK_MONOTONIC, &t))
	return float64(t.Nano()) / 1e9
}

// evaluate is its namesake in fixtures/nvml/control.c.
func evaluate(value string, at float64) float64 {
	var part [5]float64
	for i, word := range strings.Fields(value) {
		part[i], _ = strconv.ParseFloat(word, 64)
	}
	burstTime := func(t float64) float64 { return math.Floor(t)*part[4] + min(t-math.Floor(t), part[4]) }
	return part[0] + part[1]*(at-part[2]) + part[3]*(burstTime(at)-burstTime(part[2]))
}

// rise makes a count go on from where it is at a new rate.
func (s settings) rise(key string, t Traffic) {
	now := monotonicNow()
	s[key] = fmt.Sprintf("%f %f %f %f %f", evaluate(s[key], now), t.Steady, now, t.Burst, t.BurstSeconds)
}

// Library is the stand-in for libnvidia-ml.so.1.
func (n *Node) Library() string { return n.Path("nvidia/libnvidia-ml.so.1") }

func (n *Node) installNVML() {
	major, _, _ := strings.Cut(n.nvml["driver"], ".")
	if major == "" {
		return
	}
	n.write("nvidia/libnvidia-ml.so.1", compile("-DDRIVER="+major, "control.c", "library.c", "device.c", "partitions.c"))
	if !n.keepCounters {
		n.write(sharedFile, make([]byte, sharedBytes))
		check(os.Chmod(n.Path(sharedFile), 0o666)) // for runs without root
		n.write(settingsFile, nil)
	}
	n.change(func(s settings) {
		// Counts that rise go on rising, and events keep their numbers.
		maps.DeleteFunc(s, func(key, _ string) bool {
			return !strings.HasPrefix(key, "xid") && strings.Count(n.nvml[key], ".") != 5
		})
		for key, value := range n.nvml {
			if _, kept := s[key]; !kept {
				s[key] = value
			}
		}
	})
}

// Set changes keys of the whole library. An empty value removes one.
func (n *Node) Set(keysAndValues ...string) {
	n.change(func(s settings) {
		for pair := range slices.Chunk(keysAndValues, 2) {
			if s[pair[0]] = pair[1]; pair[1] == "" {
				delete(s, pair[0])
			}
		}
	})
}

// SetGPU is Set for the keys of one GPU.
func (n *Node) SetGPU(g GPU, keysAndValues ...string) {
	keysAndValues = slices.Clone(keysAndValues)
	for i := 0; i < len(keysAndValues); i += 2 {
		keysAndValues[i] = g.key(keysAndValues[i])
	}
	n.Set(keysAndValues...)
}

// Raise makes one of a GPU's counts rise. "pcie.0" is the bytes into it, "pcie.1" those out of it.
func (n *Node) Raise(g GPU, key string, t Traffic) {
	n.change(func(s settings) { s.rise(g.key(key), t) })
}

// SendUnavailable has NVML report that the driver has given a GPU up.
func (n *Node) SendUnavailable(g GPU) { n.SendXid(g, -1) }

// SendXid has NVML report an Xid.
func (n *Node) SendXid(g GPU, code int) {
	const kept = 100
	n.change(func(s settings) {
		count, _ := strconv.Atoi(s["xids"])
		s[fmt.Sprint("xid.", count)], s["xids"] = fmt.Sprint(g.Index, code), fmt.Sprint(count+1)
		delete(s, fmt.Sprint("xid.", count-kept))
	})
}

func (n *Node) change(edit func(settings)) {
	file := must(os.OpenFile(n.Path(sharedFile), os.O_RDWR, 0))
	defer func() { check(file.Close()) }()
	check(unix.Flock(int(file.Fd()), unix.LOCK_EX))
	s := settings{}
	for line := range strings.Lines(n.Read(settingsFile)) {
		key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
		s[key] = value
	}
	edit(s)
	var content []byte
	for _, key := range slices.Sorted(maps.Keys(s)) {
		content = fmt.Appendf(content, "%s=%s\n", key, s[key])
	}
	n.write(settingsFile, content)

	shared := must(unix.Mmap(int(file.Fd()), 0, sharedBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED))
	generation := (*uint32)(unsafe.Pointer(&shared[0]))
	atomic.AddUint32(generation, 1)
	_, _, _ = unix.Syscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(generation)), futexWake, math.MaxInt32)
	check(unix.Munmap(shared))
}

// Usage is what has been asked of the stand-in, by all processes.
type Usage struct {
	Calls, Inits, Shutdowns uint64
}

// Usage reads the stand-in's own counts.
func (n *Node) Usage() (usage Usage) {
	must(binary.Decode(must(os.ReadFile(n.Path(sharedFile)))[8:], binary.NativeEndian, &usage))
	return usage
}

func moduleDir(module string) string {
	// Listing the package, not the module, downloads it if need be.
	return strings.TrimSpace(string(must(exec.Command("go", "list", "-f", "{{.Module.Dir}}", module).Output())))
}

// Repository is the root of the source tree.
var Repository = sync.OnceValue(func() string { return moduleDir("gpu_node_exporter/internal/test/simnode") })

var (
	// NVMLHeaders is the directory of go-nvml's nvml.h.
	NVMLHeaders = sync.OnceValue(func() string { return moduleDir("github.com/NVIDIA/go-nvml/pkg/nvml") + "/pkg/nvml" })
	compiling   sync.Mutex
)

// compile keeps its libraries under .tools, named by all that went into them.
func compile(define string, files ...string) []byte {
	compiling.Lock()
	defer compiling.Unlock()
	sources := filepath.Join(Repository(), "fixtures/nvml")
	arguments := slices.Concat(strings.Fields("-shared -fPIC -O2 -Wno-deprecated-declarations -Wl,-Bsymbolic"), []string{define, "-I" + NVMLHeaders()}, files, []string{"-ldl", "-lpthread"})
	digest := sha256.New()
	fmt.Fprint(digest, arguments)
	for _, source := range must(filepath.Glob(sources + "/*")) {
		digest.Write(must(os.ReadFile(source)))
	}
	library := filepath.Join(Repository(), fmt.Sprintf(".tools/standins/%x.so", digest.Sum(nil)[:8]))
	if _, err := os.Stat(library); err != nil {
		check(os.MkdirAll(filepath.Dir(library), 0o755))
		temporary := fmt.Sprint(library, os.Getpid())
		gcc := exec.Command("gcc", append(arguments, "-o", temporary)...)
		gcc.Dir, gcc.Stderr = sources, os.Stderr
		check(gcc.Run())
		check(os.Rename(temporary, library))
	}
	return must(os.ReadFile(library))
}

// SettingsOf returns the keys of one GPU's values, as they are now.
func (n *Node) SettingsOf(g GPU) map[string]string {
	own := map[string]string{}
	n.change(func(s settings) {
		for key, value := range s {
			if name, ok := strings.CutPrefix(key, g.key("")); ok && name != "fault" {
				own[name] = value
			}
		}
	})
	return own
}
