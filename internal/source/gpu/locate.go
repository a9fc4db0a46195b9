package gpu

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"gpu_node_exporter/internal/sys/dirlock"
	"gpu_node_exporter/internal/sys/sysfs"
)

const (
	libraryName = "libnvidia-ml.so.1"
	// operatorRoot is where the GPU Operator mounts its driver container.
	operatorRoot = "run/nvidia/driver"
)

// systemDirectories is where distributions put the library.
var systemDirectories = []string{
	"usr/lib/x86_64-linux-gnu",
	"usr/lib/aarch64-linux-gnu",
	"usr/lib64",
	"usr/lib",
	// Debian reaches these by absolute symlinks, which dangle under another root.
	"usr/lib/x86_64-linux-gnu/nvidia/current",
	"usr/lib/aarch64-linux-gnu/nvidia/current",
}

// driverLoaded keeps us from being what loads the driver, as nvmlInit would.
func (o Options) driverLoaded() bool {
	return sysfs.Exists(filepath.Join(o.Sysfs, "module/nvidia")) ||
		sysfs.Exists(filepath.Join(o.Procfs, "driver/nvidia/version")) ||
		sysfs.Exists(filepath.Join(o.Devfs, "nvidiactl")) ||
		o.isWSL()
}

func (o Options) isWSL() bool {
	return sysfs.Exists(filepath.Join(o.Devfs, "dxg"))
}

func (o Options) released() bool {
	return o.ReleaseFile != "" && sysfs.Exists(o.ReleaseFile)
}

var errEarlierChild = errors.New("the NVML process of an earlier check has not ended")

// lock keeps one-shot commands from piling up children.
func (o Options) lock() (*os.File, error) {
	dir, held, err := dirlock.Try(o.Sysfs)
	if held {
		return nil, errEarlierChild
	}
	return dir, err
}

// nvidiaDevfs is where the driver's device nodes are. The GPU Operator makes none in the host's /dev.
func (o Options) nvidiaDevfs() string {
	if dir := filepath.Join(o.Rootfs, operatorRoot, "dev"); !sysfs.IsPrivateDev(o.Devfs) && sysfs.Exists(filepath.Join(dir, "nvidiactl")) {
		return dir
	}
	return o.Devfs
}

// deviceNodes counts the GPUs that this process could open.
func (o Options) deviceNodes() int {
	names, _ := sysfs.Names(o.nvidiaDevfs())
	return len(slices.DeleteFunc(names, func(name string) bool {
		matched, _ := filepath.Match("nvidia[0-9]*", name)
		return !matched
	}))
}

// libraries lists the files to try. Those that come with the running driver
// go before a distribution's copy, which may be left from another version.
func (o Options) libraries() []string {
	if o.Library != "" {
		path, _ := filepath.Abs(o.Library) // a bare name would send the loader searching
		return []string{cmp.Or(path, o.Library)}
	}
	var found []string
	look := func(root string, directories ...string) {
		for _, directory := range directories {
			path := filepath.Join(root, directory, libraryName)
			if _, err := os.Stat(path); err == nil && directory != "" {
				found = append(found, path)
			}
		}
	}
	look("", filepath.SplitList(os.Getenv("LD_LIBRARY_PATH"))...)
	if o.isWSL() {
		look(o.Rootfs, "usr/lib/wsl/lib")
	}
	look(filepath.Join(o.Rootfs, operatorRoot), systemDirectories...)                                // GPU Operator
	look(o.Rootfs, "home/kubernetes/bin/nvidia/lib64", "usr/local/nvidia/lib64", "opt/nvidia/lib64") // GKE
	look(o.Rootfs, "usr/lib/nvidia", "usr/lib/nvidia/tesla")                                         // Bottlerocket
	// Flatcar keeps a directory for each version of the driver and of the kernel.
	version, kernel := sysfs.Label(filepath.Join(o.Sysfs, "module/nvidia/version")), sysfs.Label(filepath.Join(o.Procfs, "sys/kernel/osrelease"))
	look(filepath.Join(o.Rootfs, "opt/nvidia"), filepath.Join(version, kernel, "usr/lib64"), "current/usr/lib64")
	look(o.Rootfs, systemDirectories...)
	look(o.Rootfs, "usr/local/glibc/usr/lib", "usr/local/lib") // Talos
	return append(found, libraryName)
}

// Library returns the NVML that is loaded, or else the first that would be tried. It is a bare name if the loader searches for it.
func (s *Source) Library() string {
	if p := s.current.Load().serving; p != nil && p.hello.Library != "" {
		return p.hello.Library
	}
	return s.options.libraries()[0]
}
