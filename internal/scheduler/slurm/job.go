package slurm

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Job is the latest run of a job.
type Job struct {
	// ID is the job's own number, which for a task of an array is not the one that users type.
	ID, State string
	// Nodes is a host list. It is empty for a job that has not started.
	Nodes string
	// End is the time limit's while the job runs.
	Start, End time.Time
}

// ErrNoSuchJob is returned for a job that Slurm does not have, or no longer has.
var ErrNoSuchJob = errors.New("there is no such job in Slurm")

var noSuchJob = regexp.MustCompile(`Invalid job id|Could not establish a configuration source`)

// jobID also keeps a word that starts with a dash from being taken for an option.
var jobID = regexp.MustCompile(`^\d+(?:[_+]\d+)?$`)

// Job asks slurmctld, and then the accounting database, which also has the jobs that ended more than some minutes ago.
func (p *Programs) Job(ctx context.Context, id string) (Job, error) {
	if !jobID.MatchString(id) {
		return Job{}, ErrNoSuchJob
	}
	asking := *p
	asking.environment = append(slices.Clone(p.environment), "SLURM_TIME_FORMAT=%s")
	output, err := asking.run(ctx, p.scontrol, "show", "job", id)
	// Only its words tell a controller that is down from a job that is unknown, or from a machine that has the programs and no cluster.
	if err != nil && !noSuchJob.MatchString(err.Error()) {
		return Job{}, err
	}
	if job := parseShownJob(output, id); job.Nodes != "" {
		return job, nil
	}
	// A cluster without accounting fails here.
	output, _ = asking.run(ctx, filepath.Join(filepath.Dir(p.scontrol), "sacct"), "--allocations", "--duplicates", "--noheader", "--parsable2",
		"--jobs="+id, "--format=JobIDRaw,State,Start,End,NodeList,JobID")
	if job := parseAccountedJob(output, id); job.Nodes != "" {
		return job, nil
	}
	return Job{}, ErrNoSuchJob
}

// parseShownJob takes the entry with that very number, since an array's number gives one for each task.
func parseShownJob(output, id string) Job {
	for entry := range strings.SplitSeq(output, "\n\n") {
		field := func(expression string) string {
			// A job's name comes first and its comment last, and both are free text, so a field is known by its place in its line.
			if match := regexp.MustCompile(`(?m)^` + expression + `=(\S+)`).FindStringSubmatch(entry); match != nil {
				return match[1]
			}
			return ""
		}
		if job := jobOf(field("JobId"), field("   JobState"), field("   StartTime"), field(`   StartTime=\S+ EndTime`), field("   NodeList")); job.ID == id || job.ID != "" && strings.ContainsAny(id, "_+") {
			return job
		}
	}
	return Job{}
}

// parseAccountedJob takes the last run that had nodes.
func parseAccountedJob(output, id string) (last Job) {
	for line := range strings.Lines(output) {
		if f := strings.Split(strings.TrimSpace(line), "|"); len(f) == 6 && (f[0] == id || f[5] == id) {
			state, _, _ := strings.Cut(f[1], " ") // as in "CANCELLED by 1000"
			if job := jobOf(f[0], state, f[2], f[3], f[4]); job.Nodes != "" {
				last = job
			}
		}
	}
	return last
}

func jobOf(id, state, start, end, nodes string) Job {
	unixTime := func(value string) time.Time {
		if seconds, err := strconv.ParseInt(value, 10, 64); err == nil {
			return time.Unix(seconds, 0)
		}
		return time.Time{}
	}
	if nodes == "(null)" || nodes == "None assigned" {
		nodes = ""
	}
	return Job{ID: id, State: state, Nodes: nodes, Start: unixTime(start), End: cmp.Or(unixTime(end), time.Now())}
}

// Addresses returns by name the nodes' NodeAddr, which need not be their name.
func (p *Programs) Addresses(ctx context.Context) (map[string]string, error) {
	output, err := p.run(ctx, p.sinfo, "--noheader", "--Node", "--all", "--format=%N %o")
	addresses := map[string]string{}
	for line := range strings.Lines(output) {
		name, address, _ := strings.Cut(strings.TrimSpace(line), " ")
		addresses[name] = address
	}
	return addresses, err
}

// Address is Addresses for one node, and fetches only that.
func (p *Programs) Address(ctx context.Context, node string) (string, error) {
	output, err := p.run(ctx, p.sinfo, "--noheader", "--Node", "--all", "--nodes="+node, "--format=%o")
	address, _, _ := strings.Cut(output, "\n")
	return strings.TrimSpace(address), err
}
