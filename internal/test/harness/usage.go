package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// Usage is what a process and its children hold now, and have used so far.
type Usage struct {
	CPU time.Duration
	// PSS is in bytes, with each shared page divided among those that share it.
	PSS                            float64
	Threads, Descriptors, Children int
}

// CPU is Usage().CPU, and cheap.
func (p *Process) CPU() (total time.Duration) {
	for _, pid := range append(p.Children(), p.Cmd.Process.Pid) {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
		for _, thread := range threads {
			total += time.Duration(ProcField(thread, ""))
		}
	}
	return total
}

// Usage reads /proc.
func (p *Process) Usage() Usage {
	children := p.Children()
	u := Usage{CPU: p.CPU(), Children: len(children)}
	for _, pid := range append(children, p.Cmd.Process.Pid) {
		dir := fmt.Sprint("/proc/", pid)
		descriptors, _ := os.ReadDir(dir + "/fd")
		u.Descriptors += len(descriptors)
		u.Threads += int(ProcField(dir+"/status", "\nThreads:"))
		u.PSS += 1024 * ProcField(dir+"/smaps_rollup", "\nPss:")
	}
	return u
}

// ProcField is the number after a label in a file of /proc, or 0 if its process has gone.
func ProcField(path, label string) float64 {
	content, _ := os.ReadFile(path)
	_, rest, _ := strings.Cut(string(content), label)
	for word := range strings.FieldsSeq(rest) {
		value, _ := strconv.ParseFloat(word, 64)
		return value
	}
	return 0
}
