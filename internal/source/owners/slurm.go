package owners

import (
	"regexp"
	"strconv"
	"strings"

	"gpu_node_exporter/internal/sys/sysfs"
)

var (
	// slurmCgroup matches "/slurm/uid_1000/job_7/step_0" in cgroups v1 and "/slurmstepd.scope/job_7/step_0" in v2.
	// Both can have the node's name in them. From 26.05 on, v2 has the job's SLUID in place of "job_7".
	slurmCgroup = regexp.MustCompile(`(?m)/(?:slurm[^/\n]*/uid_\d+|[^/\n]*slurmstepd[^/\n]*\.scope)/(?:job_(\d{1,20})|(s[0-9A-Z]{13}))(?:/|$)`)
	// stepdCgroup is where v2 keeps slurmstepd, apart from the user's processes.
	stepdCgroup = regexp.MustCompile(`(?m)\.scope/\w+/step_\w+/slurm$`)
	// slurmdCgroup is where jobs stay if Slurm is set up without cgroups.
	slurmdCgroup = regexp.MustCompile(`(?m)/slurmd\.service$`)
	stepdTitle   = regexp.MustCompile(`^\S*slurmstepd: \[(\d{1,20})[]. ]`)
)

// anyJob is the key of a process that Slurm started, for a job that its cgroup does not name.
const anyJob = "*"

// slurmKey is the number or the SLUID of the job that a cgroup file names, or empty.
func slurmKey(cgroups string) string {
	if match := slurmCgroup.FindStringSubmatch(cgroups); match != nil {
		return match[1] + match[2]
	}
	return ""
}

// jobKey leaves out what a prolog, an epilog or a health check starts beside the jobs.
func (p process) jobKey() string {
	key := slurmKey(p.cgroups)
	if key == "" && p.name != "" && !p.root && !p.daemon() && slurmdCgroup.MatchString(p.cgroups) {
		return anyJob
	}
	return key
}

// stepd is a slurmstepd. Each step has one, which kills the step's processes and waits for them before it exits.
// So a job without any has ended on this node.
type stepd struct {
	pid uint32
	// key is from its cgroup, and number from its title.
	key, number string
}

func (d stepd) serves(key string) bool {
	return key == d.key || d.number != "" && (key == d.number || key == anyJob)
}

func (r procRoot) stepd(pid uint32) (stepd, error) {
	cgroups, err := r.read(pid, "cgroup")
	if err != nil {
		return stepd{}, err
	}
	key, genuine := slurmKey(cgroups), stepdCgroup.MatchString(cgroups)
	if !genuine {
		if name, err := r.read(pid, "comm"); strings.TrimSpace(name) != "slurmstepd" {
			return stepd{}, err
		}
	}
	d := stepd{pid: pid, key: key}
	title, err := r.read(pid, "cmdline")
	// Anyone can take its name and title, which must not give their job another's number.
	if match := stepdTitle.FindStringSubmatch(title); match != nil && (genuine || !strings.HasPrefix(key, "s")) {
		d.number = match[1]
	}
	return d, err
}

// stepds holds a slurmstepd for each job that has one.
type stepds struct {
	byKey map[string]stepd
	// complete is set if a job that is not among them has none.
	complete bool
}

// findStepds goes through all processes only if a job's last known slurmstepd will not do.
func (r procRoot) findStepds(last map[string]stepd) stepds {
	found := stepds{byKey: map[string]stepd{}, complete: true}
	for key, known := range last {
		if d, _ := r.stepd(known.pid); d.serves(key) {
			found.byKey[key] = d
		}
	}
	if len(found.byKey) == len(last) {
		return found
	}
	names, err := sysfs.Names(string(r))
	found.complete = err == nil
	for _, name := range names {
		pid, err := strconv.ParseUint(name, 10, 32)
		if err != nil {
			continue
		}
		d, err := r.stepd(uint32(pid))
		found.complete = found.complete && (err == nil || gone(err))
		for key := range last {
			if d.serves(key) && found.byKey[key].number == "" {
				found.byKey[key] = d
			}
		}
	}
	return found
}
