package slurm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"gpu_node_exporter/internal/sys/text"
)

const (
	// scontrolTimeout leaves a health check time to end before slurmd kills it, after a minute.
	scontrolTimeout = 15 * time.Second
	maxAncestors    = 8
)

// installations are where Slurm is often put, other than in a system directory.
var installations = []string{"/opt/slurm*/bin", "/opt/slurm*/current/bin", "/usr/local/slurm*/bin", "/cm/shared/apps/slurm/current/bin", "/cm/local/apps/slurm/current/bin"}

// Scontrol runs Slurm's program of that name.
type Scontrol struct {
	path string
	// environment is added to our own.
	environment []string
}

// FindScontrol takes the path that is given, or else that of the slurmd that runs us, since that passes on neither PATH nor SLURM_CONF.
func FindScontrol(given string) (*Scontrol, error) {
	s, candidates := &Scontrol{}, []string{"scontrol"}
	if program, environment := daemonAbove(); program != "" {
		dir := filepath.Dir(program)
		candidates = []string{filepath.Join(dir, "../bin/scontrol"), filepath.Join(dir, "scontrol"), "scontrol"}
		s.environment = slices.DeleteFunc(environment, func(variable string) bool {
			return !strings.HasPrefix(variable, "SLURM_CONF=") || os.Getenv("SLURM_CONF") != ""
		})
	}
	for _, pattern := range installations {
		found, _ := filepath.Glob(pattern + "/scontrol")
		candidates = append(candidates, found...)
	}
	if given != "" {
		candidates = []string{given}
	}
	for _, candidate := range candidates {
		var err error
		if s.path, err = exec.LookPath(candidate); err == nil {
			return s, nil
		}
	}
	return nil, fmt.Errorf("scontrol is none of %s; name it with --scontrol in HOOK_FLAGS", strings.Join(candidates, ", "))
}

// daemonAbove finds the nearest of our ancestors that is one of Slurm's.
func daemonAbove() (program string, environment []string) {
	for pid, depth := os.Getppid(), 0; pid > 0 && depth < maxAncestors; depth++ {
		process, err := procfs.NewProc(pid)
		if err != nil {
			break
		}
		if program, _ = process.Executable(); slices.Contains([]string{"slurmd", "slurmstepd"}, strings.TrimSuffix(filepath.Base(program), " (deleted)")) {
			environment, _ = process.Environ()
			return program, environment
		}
		stat, _ := process.Stat()
		pid = stat.PPID
	}
	return "", nil
}

func (s *Scontrol) run(ctx context.Context, arguments ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, scontrolTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, s.path, arguments...)
	command.Env, command.WaitDelay = append(os.Environ(), s.environment...), time.Second
	output, err := command.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("scontrol %s: %w: %s", strings.Join(arguments, " "), err, strings.TrimSpace(string(output)))
	}
	return string(output), nil
}

// record is what Slurm says of a node.
type record struct{ state, reason string }

var (
	stateField = text.Regexp(`(?m)^\s*State=(\S+)`)
	// reasonField leaves out the user and the time that Slurm adds.
	reasonField = text.Regexp(`(?m)^\s*Reason=(.*?)(?: \[[^][]*@[^][]*\])? *$`)
)

func (s *Scontrol) show(ctx context.Context, node string) (record, error) {
	output, err := s.run(ctx, "show", "node", node)
	if err != nil {
		return record{}, err
	}
	state := stateField().FindStringSubmatch(output)
	if state == nil {
		return record{}, errors.New("scontrol shows no state of node " + node)
	}
	r := record{state: state[1]}
	if reason := reasonField().FindStringSubmatch(output); reason != nil {
		r.reason = reason[1]
	}
	return r, nil
}
