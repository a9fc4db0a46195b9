package nvml

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/NVIDIA/go-nvml/pkg/dl"
	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/source/gpu"
	"gpu_node_exporter/internal/sys/sysfs"
	"gpu_node_exporter/internal/sys/text"
)

// essentialSymbols have been there since long before driver 470.
var essentialSymbols = []string{
	"nvmlInit_v2", "nvmlShutdown", "nvmlDeviceGetCount_v2", "nvmlDeviceGetHandleByIndex_v2", "nvmlDeviceGetPciInfo_v3",
}

// library is an initialized NVML.
type library struct {
	nvml.Interface
	file *dl.DynamicLibrary
	// major and minor are the driver's version; zero if unknown.
	major, minor   int
	isConfidential bool
	outstanding    outstanding

	mu      sync.Mutex
	symbols map[string]bool
}

// has must be asked before each call: calling a missing symbol ends the process.
func (l *library) has(symbol string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	found, known := l.symbols[symbol]
	if !known {
		found = l.file.Lookup(symbol) == nil
		l.symbols[symbol] = found
	}
	return found
}

func (l *library) driverAtLeast(major, minor int) bool {
	return l.major > major || l.major == major && l.minor >= minor
}

// describe avoids Return.Error where the library cannot supply the words.
func (l *library) describe(ret nvml.Return) string {
	if !l.has("nvmlErrorString") {
		return fmt.Sprintf("NVML error %d", int(ret))
	}
	return fmt.Sprintf("%s (NVML error %d)", text.Printable(ret.Error()), int(ret))
}

// openLibrary returns nil, and the reason in the greeting, if it cannot attach.
func openLibrary(config gpu.Config) (*library, gpu.Hello) {
	l, err := load(config.Libraries)
	if err != nil {
		return nil, gpu.Hello{State: model.NVMLNoLibrary, Reason: err.Error()}
	}
	hello := gpu.Hello{State: model.NVMLAttached, Library: l.file.Name}
	refuse := func(call string, ret nvml.Return) (*library, gpu.Hello) {
		hello.State, hello.Reason = stateAfter(ret), fmt.Sprintf("%s in %s: %s", call, l.file.Name, l.describe(ret))
		if hello.State == model.NVMLFailed {
			hello.State, hello.Reason = explainOpenFailure(config.Devfs, hello.Reason)
		}
		return nil, hello
	}
	if ret := l.Init(); ret != nvml.SUCCESS {
		return refuse("nvmlInit", ret)
	}
	count, ret := l.DeviceGetCount()
	if ret != nvml.SUCCESS {
		_ = l.Shutdown()
		return refuse("nvmlDeviceGetCount", ret)
	}
	l.isConfidential = l.confidential()
	hello.Count, hello.Confidential = count, l.isConfidential

	q := l.newQuery()
	hello.DriverVersion = q.text("nvmlSystemGetDriverVersion", l.SystemGetDriverVersion)
	if parts := strings.Split(hello.DriverVersion, "."); len(parts) > 1 {
		l.major, _ = strconv.Atoi(parts[0])
		l.minor, _ = strconv.Atoi(parts[1])
	}
	if cuda, ok := ask(q, "nvmlSystemGetCudaDriverVersion", l.SystemGetCudaDriverVersion); ok {
		hello.CUDAVersion = fmt.Sprintf("%d.%d", cuda/1000, cuda%1000/10)
	}
	return l, hello
}

// load opens the file itself because go-nvml's Init hides why that failed.
func load(candidates []string) (*library, error) {
	var reasons []string
	for _, path := range candidates {
		file := dl.New(path, dl.RTLD_LAZY|dl.RTLD_GLOBAL)
		if err := file.Open(); err != nil {
			reasons = append(reasons, err.Error())
			continue
		}
		l := &library{Interface: nvml.New(nvml.WithLibraryPath(path)), file: file, symbols: map[string]bool{}}
		missing := slices.IndexFunc(essentialSymbols, func(symbol string) bool { return !l.has(symbol) })
		if missing < 0 {
			return l, nil
		}
		reasons = append(reasons, fmt.Sprintf("%s: not NVML, or too old: it lacks %s", path, essentialSymbols[missing]))
		_ = file.Close()
	}
	return nil, errors.New(strings.Join(reasons, "; "))
}

// explainOpenFailure looks for a cause on our side, since NVML gives only "unknown error" for a device that it may not open.
func explainOpenFailure(devfs, reason string) (model.NVMLState, string) {
	control, err := os.OpenFile(filepath.Join(devfs, "nvidiactl"), os.O_RDWR, 0)
	switch {
	case err == nil:
		_ = control.Close()
	case errors.Is(err, fs.ErrPermission):
		return model.NVMLDenied, reason + ": " + err.Error()
	case errors.Is(err, fs.ErrNotExist) && !sysfs.Exists(filepath.Join(devfs, "dxg")): // WSL has that instead
		return model.NVMLNoDeviceNodes, reason + ": " + err.Error()
	}
	return model.NVMLFailed, reason
}

func stateAfter(ret nvml.Return) model.NVMLState {
	switch ret {
	case nvml.ERROR_LIB_RM_VERSION_MISMATCH:
		return model.NVMLMismatch
	case nvml.ERROR_NO_PERMISSION, nvml.ERROR_OPERATING_SYSTEM:
		return model.NVMLDenied
	default:
		return model.NVMLFailed
	}
}
