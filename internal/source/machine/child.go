package machine

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"gpu_node_exporter/internal/model"
)

// ChildCommand is the first argument that makes the binary act as a child of this package.
// Whatever touches a site's files does so in a child, since a dead file server can hang a thread so that its process cannot even exit.
const ChildCommand = "machine-child"

// These are the second argument.
const runTask, measureTask = "run", "measure"

// refusalFD is where a child says why it did not become the script. It closes as the script starts.
const refusalFD = 3

// ChildMain takes the arguments after ChildCommand.
func ChildMain(arguments []string) error {
	syscall.CloseOnExec(refusalFD)
	err := errors.New("it has no such task")
	if len(arguments) > 1 && arguments[0] == runTask {
		err = becomeScript(arguments[1:])
	} else if len(arguments) == 2 && arguments[0] == measureTask {
		err = json.NewEncoder(os.Stdout).Encode(measure(arguments[1]))
	}
	if err != nil {
		fmt.Fprint(os.NewFile(refusalFD, "refusal"), err)
	}
	return err
}

func measure(path string) (m model.Mount) {
	var usage unix.Statfs_t
	info, err := os.Stat(path)
	if err == nil && info.Mode().Perm() == 0 { // which is how systemd hides /home from the service
		err = fs.ErrPermission
	} else if err == nil {
		err = unix.Statfs(path, &usage)
	}
	switch errno, _ := errors.AsType[syscall.Errno](err); {
	case err == nil:
		block := float64(usage.Frsize)
		m.Usage = &model.MountUsage{Bytes: float64(usage.Blocks) * block, FreeBytes: float64(usage.Bavail) * block, Inodes: float64(usage.Files), FreeInodes: float64(usage.Ffree)}
	case errors.Is(err, fs.ErrPermission), errors.Is(err, fs.ErrNotExist):
		m.Failure = model.ProblemOf(err)
	default:
		m.Error = errno.Error()
	}
	return m
}

var interpreter = regexp.MustCompile(`^(?:(?:ba|da|z|k)?sh|env|perl|ruby|python[\d.]*)$`)

// becomeScript returns only with an error.
func becomeScript(command []string) error {
	program, err := exec.LookPath(command[0])
	if err != nil {
		return err
	}
	files := []string{program}
	for _, argument := range command[1:] {
		if info, err := os.Stat(argument); interpreter.MatchString(filepath.Base(program)) && len(files) == 1 && err == nil && info.Mode().IsRegular() {
			files = append(files, argument)
		}
	}
	for _, file := range files {
		if err := checkWriters(file); err != nil {
			return err
		}
	}
	runtime.LockOSThread() // since capabilities are a thread's own
	if err := dropCapabilities(); err != nil {
		return fmt.Errorf("dropping the capabilities: %w", err)
	}
	return fmt.Errorf("starting %s: %w", program, syscall.Exec(program, command, os.Environ()))
}

// dropCapabilities relies on no_new_privs, without which root would get them all back with the next program.
func dropCapabilities() error {
	err := errors.Join(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0))
	if err != nil || os.Geteuid() != 0 { // the unit forbids capset, which only root needs
		return err
	}
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &new([2]unix.CapUserData)[0])
}

// checkWriters refuses a file that anyone but root and this user could change or replace, by way of any directory or link.
func checkWriters(file string) error {
	const maxLinks = 40
	dir, pending := "/", strings.Split(file, "/")
	for links := 0; len(pending) > 0; {
		path := filepath.Join(dir, pending[0])
		info, err := os.Lstat(path)
		if err != nil {
			return err
		}
		pending = pending[1:]
		owner, isLink := int(info.Sys().(*syscall.Stat_t).Uid), info.Mode()&fs.ModeSymlink != 0
		// In a sticky directory such as /tmp, only a file's owner can replace it.
		if owner != 0 && owner != os.Geteuid() || !isLink && info.Mode().Perm()&0o022 != 0 && info.Mode()&(fs.ModeDir|fs.ModeSticky) != fs.ModeDir|fs.ModeSticky {
			return fmt.Errorf("others can write to %s", path)
		}
		if !isLink {
			dir = path
			continue
		}
		target, err := os.Readlink(path)
		if links++; err != nil || links > maxLinks {
			return fmt.Errorf("the link %s cannot be followed", path)
		}
		if pending = append(strings.Split(target, "/"), pending...); filepath.IsAbs(target) {
			dir = "/"
		}
	}
	return nil
}
