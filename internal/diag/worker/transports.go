package worker

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"gpu_node_exporter/internal/diag/load"
)

// captureNCCLLog has NCCL write its log to memory. Only the log says which transports it has chosen.
func (w *worker) captureNCCLLog() error {
	fd, err := unix.MemfdCreate("nccl", unix.MFD_CLOEXEC)
	if err != nil {
		return fmt.Errorf("making a file for NCCL's log: %w", err)
	}
	w.ncclLog = os.NewFile(uintptr(fd), "nccl")
	return cmp.Or(os.Setenv("NCCL_DEBUG", "INFO"), os.Setenv("NCCL_DEBUG_SUBSYS", "INIT"), os.Setenv("NCCL_DEBUG_FILE", fmt.Sprint("/proc/self/fd/", fd)))
}

func (w *worker) readTransports() load.Transports { return countTransports(w.ncclLog) }

// countTransports reads lines such as "Channel 00/0 : 7[7] -> 0[0] [receive] via NET/IB/0/GDRDMA".
func countTransports(log io.Reader) (count load.Transports) {
	for lines := bufio.NewScanner(log); lines.Scan(); {
		switch _, transport, _ := strings.Cut(lines.Text(), " via "); {
		case strings.HasPrefix(transport, "SHM"):
			count.SharedMemory++
		case strings.HasPrefix(transport, "NET/Socket"):
			count.TCP++
		case strings.HasPrefix(transport, "NET/") && strings.Contains(transport, "/GDRDMA"):
			count.GPUDirectRDMA++
		case strings.HasPrefix(transport, "NET/"):
			count.RDMAThroughHost++
		}
	}
	return count
}
