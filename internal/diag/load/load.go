// Package load holds what stress and diag share: choosing GPUs, running the children that hold libcuda,
// and watching a GPU's PCIe path meanwhile.
package load

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor/node"
)

// ErrInterrupted is returned for a run that a signal ended.
var ErrInterrupted = errors.New("interrupted")

// AwaitNode waits for NVML to start, and for the kernel log's past, which must not count as part of a run.
func AwaitNode(ctx context.Context, n *node.Node, sources model.Sources, timeout time.Duration) *model.Snapshot {
	for end := time.Now().Add(timeout); ; time.Sleep(50 * time.Millisecond) {
		s := n.Read(context.Background(), sources)
		starting := s.GPU.State == model.NVMLStarting || s.GPU.State == model.NVMLAttached && !s.GPU.SilentSince.IsZero() ||
			s.Events.Replaying()
		if !starting || time.Now().After(end) || ctx.Err() != nil {
			return s
		}
	}
}

// CUDALibrary returns the file that was named, or else the one beside NVML, since both come with the driver.
// Failing both, it returns a name for the loader to search for.
func CUDALibrary(named string, n *node.Node) string {
	const usual = "libcuda.so.1"
	if named != "" {
		return AsPath(named)
	}
	if nvml := n.NVMLLibrary(); filepath.IsAbs(nvml) {
		beside := filepath.Join(filepath.Dir(nvml), usual)
		if _, err := os.Stat(beside); err == nil {
			return beside
		}
	}
	return usual
}

// AsPath keeps a file's bare name from sending the loader searching.
func AsPath(file string) string {
	if filepath.Base(file) == file {
		return "./" + file
	}
	return file
}
