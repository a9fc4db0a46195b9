package perftest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"gpu_node_exporter/internal/diag/load"
	"gpu_node_exporter/internal/sys/subproc"
)

const maxOutputBytes = 64 << 10

// run returns all that was printed. It returns soon after ctx ends, even if the process is stuck in a driver.
func (p *Program) run(ctx context.Context, numaNode *int, arguments ...string) (string, error) {
	printed := make(subproc.Head, 0, maxOutputBytes)
	cmd := exec.CommandContext(ctx, p.Path, arguments...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &printed, &printed, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	if p.LibraryDirectory != "" {
		paths := append(filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")), p.LibraryDirectory)
		cmd.Env = append(cmd.Environ(), "LD_LIBRARY_PATH="+strings.Join(paths, ":"))
	}
	ended := make(chan error, 1)
	go func() {
		_ = load.BindThread(p.Sysfs, numaNode) // the caller has asked CanBind
		ended <- cmd.Run()
	}()
	select {
	case err := <-ended:
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		} else if err != nil && len(printed) > 0 {
			err = fmt.Errorf("%s: %w: %s", Name, err, errorText(string(printed)))
		}
		return string(printed), err
	case <-ctx.Done():
	}
	select {
	case <-ended: //nolint:errcheck // the cause is that of ctx
	case <-time.After(load.StopGrace):
	}
	return "", context.Cause(ctx)
}

// CanBind says why a process would not run on a NUMA node, which may slow it.
func (p *Program) CanBind(numaNode *int) error {
	result := make(chan error)
	go func() { result <- load.BindThread(p.Sysfs, numaNode) }()
	return <-result
}
