package simnode

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// smiFailures are what the file smi/fault can make a reset do, with the words and exit codes of nvidia-smi.
var smiFailures = map[string]struct {
	text string
	code int
}{
	"in-use":        {"The following GPUs could not be reset:\n  GPU ADDRESS: In use by another client", 255},
	"unsupported":   {"Resetting GPU ADDRESS is not supported.", 3},
	"no-permission": {"The following GPUs could not be reset:\n  GPU ADDRESS: Insufficient Permissions", 4},
	"off-bus":       {"Unable to determine the device handle for GPU ADDRESS: GPU is lost.", 15},
	"unknown":       {"The following GPUs could not be reset:\n  GPU ADDRESS: Unknown Error", 255},
	"useless":       {"GPU ADDRESS was successfully reset.", 0},
}

var program = sync.OnceValue(func() string {
	path := filepath.Join(Repository(), ".tools/standins/simnode")
	build := exec.Command("go", "build", "-o", fmt.Sprint(path, os.Getpid()), "./fixtures/simnode")
	build.Dir, build.Stderr = Repository(), os.Stderr
	check(build.Run())
	check(os.Rename(fmt.Sprint(path, os.Getpid()), path))
	return path
})

// InstallSMI adds a stand-in for nvidia-smi, which runs SMI and notes each call in smi/calls, and returns its path.
func (n *Node) InstallSMI() string {
	const name = "smi/nvidia-smi"
	n.Write("smi/calls", "")
	n.Write(name, fmt.Sprintf("#!/bin/sh\necho \"$*\" >>%q\nexec %q --dir=%q nvidia-smi -- \"$@\"", n.Path("smi/calls"), program(), n.Root))
	check(os.Chmod(n.Path(name), 0o755))
	return n.Path(name)
}

// SMI takes "-pm 0|1 -i UUIDS" and "--gpu-reset -i UUIDS". A reset waits while smi/fault says hang.
func (n *Node) SMI(arguments []string) (output string, code int) {
	at := slices.Index(arguments, "-i")
	if at < 1 || at != len(arguments)-2 {
		return "Invalid combination of input arguments.", 2
	}
	for uuid := range strings.SplitSeq(arguments[at+1], ",") {
		i := slices.IndexFunc(n.GPUs, func(g GPU) bool { return n.SettingsOf(g)["uuid"] == uuid })
		switch {
		case i < 0:
			return "No devices were found", 6
		case arguments[0] == "-pm":
			n.SetGPU(n.GPUs[i], "persistence", arguments[1])
		default:
			if output, code = n.resetGPU(n.GPUs[i]); code != 0 {
				return output, code
			}
		}
	}
	return output + "\nAll done.", 0
}

func (n *Node) resetGPU(g GPU) (output string, code int) {
	fault := func() string {
		content, _ := os.ReadFile(n.Path("smi/fault"))
		return strings.TrimSpace(string(content))
	}
	for fault() == "hang" {
		time.Sleep(50 * time.Millisecond)
	}
	failure, fails := smiFailures[fault()]
	if own := n.SettingsOf(g); len(Holders(n.Library())) > 0 || own["persistence"] == "1" || own["pids"] != "" {
		failure = smiFailures["in-use"]
	} else if !fails {
		failure = smiFailures["useless"]
		n.SetGPU(g, "field.230", "0", "remap_pending", "0", "ecc_volatile.0", "0", "ecc_volatile.1", "0")
	}
	return strings.ReplaceAll(failure.text, "ADDRESS", "0000"+strings.ToUpper(g.Address)), failure.code
}

// Holders returns the ids of all processes that have a file mapped.
func Holders(path string) (pids []int) {
	all, _ := filepath.Glob("/proc/[0-9]*/maps")
	for _, maps := range all {
		if content, _ := os.ReadFile(maps); bytes.Contains(content, []byte(path)) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(maps)))
			pids = append(pids, pid)
		}
	}
	return pids
}
