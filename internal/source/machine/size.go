package machine

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/sysfs"
)

// matching returns the paths under a root, whose own name is not taken for a pattern.
func matching(root, pattern string) (paths []string) {
	names, _ := fs.Glob(os.DirFS(root), pattern) // which fails only for a bad pattern
	for _, name := range names {
		paths = append(paths, filepath.Join(root, name))
	}
	return paths
}

// readSize counts cores and not threads, since those can be switched off on purpose.
func (s *Source) readSize() (size model.Size) {
	cores := map[string]bool{}
	for _, cpu := range matching(s.Sysfs, "devices/system/cpu/cpu[0-9]*") {
		cores[sysfs.Label(cpu+"/topology/thread_siblings_list")] = true
	}
	delete(cores, "") // of those that are offline
	size.Cores = len(cores)
	nodes := matching(s.Sysfs, "devices/system/node/node[0-9]*")
	if len(nodes) == 0 {
		size.MemoryBytes = totalMemory(filepath.Join(s.Procfs, "meminfo"))
	}
	for _, node := range nodes {
		// On Grace the memory of each GPU is a NUMA node with no CPU, which comes and goes with the driver.
		if sysfs.Label(node+"/cpulist") == "" {
			continue
		}
		own := totalMemory(node + "/meminfo")
		if own < 0 {
			return model.Size{Cores: size.Cores}
		}
		size.MemoryBytes += own
	}
	size.MemoryBytes = max(size.MemoryBytes, 0)
	return size
}

var memTotal = regexp.MustCompile(`MemTotal:\s+(\d+) kB`)

// totalMemory is negative if it cannot be read.
func totalMemory(path string) float64 {
	content, _ := sysfs.Bytes(path, 256)
	match := memTotal.FindSubmatch(content)
	if match == nil {
		return -1
	}
	kibibytes, _ := strconv.ParseFloat(string(match[1]), 64)
	return kibibytes * 1024
}

func (s *Source) readMemoryErrors() (total *model.MemoryErrors) {
	for _, controller := range matching(s.Sysfs, "devices/system/edac/mc/mc[0-9]*") {
		corrected, _ := strconv.ParseUint(sysfs.Label(controller+"/ce_count"), 10, 64)
		uncorrected, _ := strconv.ParseUint(sysfs.Label(controller+"/ue_count"), 10, 64)
		sum := model.OrZero(total)
		total = &model.MemoryErrors{Corrected: sum.Corrected + corrected, Uncorrected: sum.Uncorrected + uncorrected}
	}
	return total
}
