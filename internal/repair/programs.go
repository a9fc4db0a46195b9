package repair

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/subproc"
)

const maxOutputBytes = 1024

// gpuUUID keeps a call from reaching every GPU, as one without a valid -i would.
var gpuUUID = regexp.MustCompile(`^GPU-[\w-]+$`)

// runProgram passes a lock on if there is one, so that no other repair starts while a reset outlives this process.
// It returns when ctx ends, even if the program is stuck in the driver.
func runProgram(ctx context.Context, lock *os.File, command []string, arguments ...string) error {
	printed := make(subproc.Head, 0, maxOutputBytes)
	cmd := exec.CommandContext(ctx, command[0], slices.Concat(command[1:], arguments)...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay, cmd.ExtraFiles = &printed, &printed, time.Second, []*os.File{lock}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // so that Ctrl-C does not cut a reset short
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	ended := make(chan error, 1)
	go func() { ended <- cmd.Run() }()
	select {
	case err := <-ended:
		if err != nil && ctx.Err() == nil {
			return fmt.Errorf("%s: %w: %s", command[len(command)-1], err, strings.Join(strings.Fields(string(printed)), " "))
		} else if err == nil {
			return nil
		}
	case <-ctx.Done():
	}
	return fmt.Errorf("%s did not end in time", command[len(command)-1])
}

func (r *repairer) smi(ctx context.Context, gpus []string, arguments ...string) error {
	if len(gpus) == 0 || slices.ContainsFunc(gpus, func(uuid string) bool { return !gpuUUID.MatchString(uuid) }) {
		return refusal{fmt.Errorf("%.200q are not the UUIDs of GPUs", gpus)}
	}
	err := runProgram(ctx, r.lock, r.SMI, append(arguments, "-i", strings.Join(gpus, ","))...)
	exit, ran := errors.AsType[*exec.ExitError](err)
	// Only its words tell of a holder. The codes are those of a bad argument, no permission, and an NVML that is missing or too old.
	if ran && (strings.Contains(strings.ToLower(err.Error()), "in use by another") || slices.Contains([]int{2, 4, 12, 13}, exit.ExitCode())) {
		return refusal{err}
	}
	return err
}

func uuidsOf(gpus []model.RepairGPU) (uuids []string) {
	for _, g := range gpus {
		uuids = append(uuids, g.UUID)
	}
	return uuids
}

// Systemd reboots a node that Slurm does not, and has the Clients that are its units.
type Systemd struct {
	Systemctl []string
	Units     []string
}

func (s Systemd) Reboot(ctx context.Context) error {
	return runProgram(ctx, nil, s.Systemctl, "reboot")
}

func (s Systemd) Running(ctx context.Context) (units []string, err error) {
	for _, unit := range s.Units {
		if err := runProgram(ctx, nil, s.Systemctl, "is-active", "--", unit); err == nil {
			units = append(units, unit)
		} else if !errors.As(err, new(*exec.ExitError)) {
			return nil, err
		}
	}
	return units, nil
}

func (s Systemd) Pause(ctx context.Context, units []string) error {
	return runProgram(ctx, nil, s.Systemctl, append([]string{"stop", "--"}, units...)...)
}

// Resume starts only the units of --pause, since the exporter's user can write to the file that names them.
func (s Systemd) Resume(ctx context.Context, units []string) error {
	if at := slices.IndexFunc(units, func(unit string) bool { return !slices.Contains(s.Units, unit) }); at >= 0 {
		return fmt.Errorf("%.80q was stopped, and is not in --pause", units[at])
	}
	return runProgram(ctx, nil, s.Systemctl, append([]string{"start", "--"}, units...)...)
}
