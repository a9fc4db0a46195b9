package gpu

import (
	"path/filepath"
	"slices"

	"gpu_node_exporter/internal/sys/dirlock"
	"gpu_node_exporter/internal/sys/sysfs"
)

// Under confidential computing a GPU starts once for each reset. If its last client leaves while
// persistence mode is off, its session keys are lost and every later client fails.

// KeeperCommand makes the binary hold NVML, with no parent, until persistence mode does. It locks Config.Devfs meanwhile.
const KeeperCommand = "nvml-keeper"

// mayLeaveGPUsUnusable reports whether this is a confidential guest in which nothing else holds the GPUs yet.
// Whoever runs a one-shot command may kill all that it leaves behind, a keeper too.
func (o Options) mayLeaveGPUsUnusable() bool {
	exists := func(root string, names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return sysfs.Exists(filepath.Join(root, name)) })
	}
	return exists(o.Devfs, "tdx_guest", "tdx-guest", "sev-guest") &&
		!exists(o.Rootfs, "run/nvidia-persistenced/socket", "run/nvidia/driver/run/nvidia-persistenced/socket")
}

func (o Options) kept() bool {
	lock, held, _ := dirlock.Try(o.nvidiaDevfs())
	if lock != nil {
		_ = lock.Close()
	}
	return held
}
