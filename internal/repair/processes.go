package repair

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/prometheus/procfs"
)

// nvmlChild is the argument of the exporter's process that holds NVML, and that the release file ends.
const nvmlChild = "nvml-child"

// harmless are the daemons that keep the GPUs open and yield to a reset, by the 15 bytes of their names that the kernel keeps.
var harmless = []string{"nvidia-persiste", "nv-fabricmanage"}

type process struct {
	pid  int
	name string
}

func allProcesses(root string) procfs.Procs {
	fs, err := procfs.NewFS(root)
	if err != nil {
		return nil
	}
	all, _ := fs.AllProcs()
	return all
}

func isNVMLChild(p procfs.Proc) bool {
	arguments, _ := p.CmdLine()
	return len(arguments) == 2 && arguments[1] == nvmlChild
}

// openersOf returns the other programs that have a device open. One that cannot be seen still makes nvidia-smi refuse the reset.
func openersOf(root, pattern string) (openers []process) {
	for _, p := range allProcesses(root) {
		files, _ := p.FileDescriptorTargets()
		name, _ := p.Comm()
		matches := func(file string) bool { matched, _ := filepath.Match(pattern, file); return matched }
		if slices.ContainsFunc(files, matches) && !slices.Contains(harmless, name) && !isNVMLChild(p) {
			openers = append(openers, process{p.PID, name})
		}
	}
	return openers
}

func describeHolder(holders []process, does string) string {
	if len(holders) == 0 {
		return ""
	}
	return fmt.Sprintf("process %d (%s) %s", holders[0].pid, holders[0].name, does)
}

// checkReleased fails while an exporter has NVML loaded. If a library is named, exporters of another one do not count.
func checkReleased(library string) error {
	resolved, _ := filepath.EvalSymlinks(library)
	for _, p := range allProcesses(procfs.DefaultMountPoint) {
		if !isNVMLChild(p) {
			continue
		}
		if maps, _ := p.ProcMaps(); library == "" || slices.ContainsFunc(maps, func(m *procfs.ProcMap) bool { return m.Pathname == resolved }) {
			return fmt.Errorf("the exporter's process %d has not released NVML; check that both have the same --nvml.release-file", p.PID)
		}
	}
	return nil
}

// Runs reports whether a daemon of some name is running.
func Runs(root, daemon string) bool {
	return slices.ContainsFunc(allProcesses(root), func(p procfs.Proc) bool { name, _ := p.Comm(); return name == daemon })
}
