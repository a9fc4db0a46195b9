package nvml

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"gpu_node_exporter/internal/source/gpu"
	"gpu_node_exporter/internal/sys/dirlock"
)

const keeperInterval = 2 * time.Second

func (l *library) confidential() bool {
	state, ok := ask(l.newQuery(), "nvmlSystemGetConfComputeState", l.SystemGetConfComputeState)
	return ok && state.CcFeature != nvml.CC_SYSTEM_FEATURE_DISABLED
}

// needsKeeper reports whether some GPU that still answers has persistence mode off.
func (l *library) needsKeeper(count int) bool {
	for index := range count {
		handle, ret := l.DeviceGetHandleByIndex(index)
		if ret != nvml.SUCCESS {
			continue
		}
		if mode, ok := ask(l.newQuery(), "nvmlDeviceGetPersistenceMode", handle.GetPersistenceMode); ok && mode == nvml.FEATURE_DISABLED {
			return true
		}
	}
	return false
}

// startKeeper returns once a keeper holds NVML, or has found that it need not. See gpu.KeeperCommand.
func startKeeper(config gpu.Config, library string) {
	keeper := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{os.Args[0], gpu.KeeperCommand, config.Devfs, library},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	attached, err := keeper.StdoutPipe()
	if err != nil || keeper.Start() != nil {
		return // the finding still reports the danger
	}
	_, _ = io.Copy(io.Discard, attached)
	go func() { _ = keeper.Wait() }()
}

// Keep is the keeper's main function. It closes its standard output once it has attached.
func Keep(devfs, library string) error {
	lock, held, err := dirlock.Try(devfs)
	if held || err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	lib, hello := openLibrary(gpu.Config{Libraries: []string{library}, Devfs: devfs})
	if lib == nil {
		return errors.New(hello.Reason)
	}
	_ = os.Stdout.Close()
	for lib.needsKeeper(hello.Count) {
		time.Sleep(keeperInterval)
	}
	_ = lib.Shutdown()
	return nil
}
