package probe

import (
	"fmt"
	"path/filepath"

	"github.com/NVIDIA/go-nvml/pkg/dl"
	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

// library is an initialized NVML and one of its GPUs.
type library struct {
	nvml.Interface
	file   *dl.DynamicLibrary
	device nvml.Device
}

// has must be asked before each call: calling a missing symbol ends the process.
func (l *library) has(symbol string) bool { return l.file.Lookup(symbol) == nil }

func openLibrary(job Job) (*library, error) {
	path := filepath.Join(job.LibraryDirectory, "libnvidia-ml.so.1")
	l := &library{Interface: nvml.New(nvml.WithLibraryPath(path)), file: dl.New(path, dl.RTLD_LAZY|dl.RTLD_GLOBAL)}
	if err := l.file.Open(); err != nil {
		return nil, err
	}
	for _, symbol := range []string{"nvmlInit_v2", "nvmlShutdown", "nvmlErrorString", "nvmlDeviceGetHandleByIndex_v2"} {
		if !l.has(symbol) {
			return nil, fmt.Errorf("%s lacks %s", path, symbol)
		}
	}
	ret := l.Init()
	if ret != nvml.SUCCESS {
		return nil, fmt.Errorf("nvmlInit: %w", ret)
	}
	if l.device, ret = l.DeviceGetHandleByIndex(job.Index); ret != nvml.SUCCESS {
		l.close()
		return nil, fmt.Errorf("nvmlDeviceGetHandleByIndex: %w", ret)
	}
	return l, nil
}

func (l *library) close() { _ = l.Shutdown() }

// readFields gives the first failure of the call or of any entry.
func (l *library) readFields(values []nvml.FieldValue) nvml.Return {
	if ret := l.device.GetFieldValues(values); ret != nvml.SUCCESS {
		return ret
	}
	for _, value := range values {
		if ret := nvml.Return(value.NvmlReturn); ret != nvml.SUCCESS {
			return ret
		}
	}
	return nvml.SUCCESS
}
