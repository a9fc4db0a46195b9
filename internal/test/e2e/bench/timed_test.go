//go:build bench

package bench

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"gpu_node_exporter/internal/test/harness"
)

// timing is that of one run. Other work on the machine disturbs its CPU time least, and its memory is the peak of the resident size.
type timing struct{ cpuSeconds, wallSeconds, mebibytes float64 }

// timed wants a piece of the output, and no complaint.
func timed(b *testing.B, want string, program string, arguments ...string) (t timing) {
	var output, complaints strings.Builder
	command := exec.Command(program, arguments...)
	command.Stdout, command.Stderr = &output, &complaints
	start, done := time.Now(), make(chan error, 1)
	harness.Check(b, command.Start())
	go func() { done <- command.Wait() }()
	for {
		select {
		case err := <-done:
			if complaints.Len() > 0 || !strings.Contains(output.String(), want) {
				b.Fatalf("%s: %v\n%.2000s%.2000s", program, err, &output, &complaints)
			}
			t.cpuSeconds, t.wallSeconds = (command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds(), time.Since(start).Seconds()
			return t
		case <-time.After(20 * time.Millisecond):
			t.mebibytes = max(t.mebibytes, harness.ProcField(fmt.Sprintf("/proc/%d/status", command.Process.Pid), "VmHWM:")/1024)
		}
	}
}
