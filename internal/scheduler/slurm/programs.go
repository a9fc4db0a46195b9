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
)

const (
	// programTimeout leaves a health check time to end before slurmd kills it, after a minute.
	programTimeout = 15 * time.Second
	maxAncestors   = 8
)

// installations are where Slurm is often put, other than in a system directory.
var installations = []string{"/opt/slurm*/bin", "/opt/slurm*/current/bin", "/usr/local/slurm*/bin", "/cm/shared/apps/slurm/current/bin", "/cm/local/apps/slurm/current/bin"}

// Programs is the Controller that runs sinfo and scontrol.
type Programs struct {
	sinfo, scontrol string
	// environment is added to our own.
	environment []string
}

// FindPrograms looks beside the scontrol that is given, or else beside the slurmd that runs us, since that passes on neither PATH nor SLURM_CONF.
func FindPrograms(scontrol string) (*Programs, error) {
	p, dirs := &Programs{}, []string{""} // which stands for PATH
	if daemon, environment := daemonAbove(); daemon != "" {
		dirs = []string{filepath.Join(daemon, "../../bin"), filepath.Dir(daemon), ""}
		p.environment = slices.DeleteFunc(environment, func(variable string) bool {
			return !strings.HasPrefix(variable, "SLURM_CONF=") || os.Getenv("SLURM_CONF") != ""
		})
	}
	for _, pattern := range installations {
		found, _ := filepath.Glob(pattern)
		dirs = append(dirs, found...)
	}
	var err error
	if scontrol != "" {
		p.scontrol, err = exec.LookPath(scontrol)
	} else {
		p.scontrol, err = find("scontrol", dirs)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; name scontrol with --scontrol in HOOK_FLAGS", err)
	}
	if p.sinfo, err = find("sinfo", append([]string{filepath.Dir(p.scontrol)}, dirs...)); err != nil {
		return nil, err
	}
	return p, nil
}

func find(program string, dirs []string) (string, error) {
	for _, dir := range dirs {
		if path, err := exec.LookPath(filepath.Join(dir, program)); err == nil {
			return path, nil
		}
	}
	return "", errors.New(program + " is not beside slurmd, on PATH or in a usual place")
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

func (p *Programs) run(ctx context.Context, program string, arguments ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, programTimeout)
	defer cancel()
	var complaint strings.Builder
	command := exec.CommandContext(ctx, program, arguments...)
	// An administrator's own defaults, such as SINFO_PARTITION, would hide nodes.
	own := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "SINFO_") })
	command.Env, command.Stderr, command.WaitDelay = slices.Concat(own, p.environment), &complaint, time.Second
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w: %s", filepath.Base(program), strings.Join(arguments, " "), err, strings.TrimSpace(complaint.String()))
	}
	return string(output), nil
}

// Update changes a node's fields, each given as NAME=VALUE.
func (p *Programs) Update(ctx context.Context, node string, fields ...string) error {
	_, err := p.run(ctx, p.scontrol, append([]string{"update", "NodeName=" + node}, fields...)...)
	return err
}

// Show fetches one node alone. "scontrol show node" would fetch them all.
func (p *Programs) Show(ctx context.Context, node string) (Record, error) {
	records, err := p.list(ctx, "--nodes="+node)
	if err != nil {
		return Record{}, err
	}
	if len(records) != 1 {
		return Record{}, fmt.Errorf("sinfo shows no node %s in any partition", node)
	}
	return records[0], nil
}

// List fetches every node.
func (p *Programs) List(ctx context.Context) ([]Record, error) { return p.list(ctx) }

// A comment and a reason are free text, so control characters end the fields and the records.
const endOfField, endOfRecord = "\x1f", "\x1e"

func (p *Programs) list(ctx context.Context, filters ...string) ([]Record, error) {
	format := strings.Join([]string{"NodeList", "StateComplete", "Gres", "Comment", "Reason"}, ":0"+endOfField+",") + ":0" + endOfRecord
	output, err := p.run(ctx, p.sinfo, append(filters, "--noheader", "--Node", "--all", "--local", "--Format="+format)...)
	if err != nil {
		return nil, err
	}
	return parseRecords(output)
}

func parseRecords(output string) (records []Record, err error) {
	unless := func(placeholder, value string) string {
		if value == placeholder {
			return ""
		}
		return value
	}
	seen := map[string]bool{}
	for line := range strings.SplitSeq(output, endOfRecord+"\n") {
		fields := strings.Split(line, endOfField)
		switch {
		case line == "", seen[fields[0]]: // a node comes once for each of its partitions
		case len(fields) != 5:
			return nil, fmt.Errorf("sinfo printed %.100q, which is not a node", line)
		default:
			seen[fields[0]] = true
			records = append(records, Record{
				Name: fields[0], States: strings.Split(fields[1], "+"), HasGPUs: strings.Contains(","+fields[2], ",gpu:"),
				Comment: unless("(null)", fields[3]), Reason: unless("none", fields[4]),
			})
		}
	}
	return records, nil
}
