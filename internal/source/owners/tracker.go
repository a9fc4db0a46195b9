package owners

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/text"
)

// forgetAfter lets what is known of a process survive a few readings that fail.
const forgetAfter = 5 * time.Minute

// fate is that of a process's job or pod.
type fate uint8

const (
	running fate = iota
	ended
	unknownFate
)

// history says since when a process has been as it is.
type history struct {
	seen, orphaned, exiting, waiting time.Time
	switches                         string
}

type knownJob struct {
	stepd
	seen time.Time
}

// tracker keeps what one reading cannot tell. It does no I/O.
type tracker struct {
	mu sync.Mutex
	// inJobs names, by address, the job of a GPU that can no longer list its processes.
	inJobs    map[string][]processID
	histories map[processID]history
	jobs      map[string]knownJob
	pods      map[string]knownPod
}

func newTracker() *tracker {
	return &tracker{inJobs: map[string][]processID{}, histories: map[processID]history{}, jobs: map[string]knownJob{}, pods: map[string]knownPod{}}
}

// holders lists the processes to read.
func (t *tracker) holders(gpus []gpuNames) (all []holder) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range gpus {
		g := &gpus[i]
		for _, listed := range g.Processes {
			all = append(all, holder{gpu: g, listed: listed})
		}
		if !g.Answering {
			for _, id := range t.inJobs[g.Address] {
				all = append(all, holder{gpu: g, listed: model.GPUProcess{PID: id.pid}})
			}
		}
	}
	return all
}

// lastStepds has an entry for the job of each holder.
func (t *tracker) lastStepds(holders []holder) map[string]stepd {
	t.mu.Lock()
	defer t.mu.Unlock()
	last := map[string]stepd{}
	for _, h := range holders {
		if key := h.jobKey(); key != "" {
			last[key] = t.jobs[key].stepd
		}
	}
	return last
}

// update adds the processes and their Slurm jobs to a reading that has its pods and the job map's jobs.
func (t *tracker) update(reading *model.OwnersReading, proc procReading, list podList, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.learnPods(reading, proc, list, now)
	var jobs []model.Job
	inJobs := map[string][]processID{}
	for _, h := range proc.holders {
		address := h.gpu.Address
		if h.err != nil && !gone(h.err) { // a late read must not cost a lost GPU its job permanently
			if i := slices.IndexFunc(t.inJobs[address], func(id processID) bool { return id.pid == h.listed.PID }); i >= 0 {
				inJobs[address] = append(inJobs[address], t.inJobs[address][i])
			}
		}
		if !h.gpu.Answering && !slices.Contains(t.inJobs[address], h.processID) {
			continue // it has ended, or another has its PID
		}
		job := t.learnJob(h.jobKey(), proc.stepds, now)
		if job != "" {
			jobs, inJobs[address] = append(jobs, model.Job{Address: address, ID: job, Source: "slurm"}), append(inJobs[address], h.processID)
		}
		if h.gpu.Answering {
			p := t.describe(h, job, reading)
			t.follow(&p, h, proc, list, now)
			reading.Processes = append(reading.Processes, p)
		}
	}
	reading.Jobs = append(reading.Jobs, jobs...)
	for _, g := range proc.gpus {
		t.inJobs[g.Address] = inJobs[g.Address]
	}
	maps.DeleteFunc(t.histories, func(_ processID, h history) bool { return now.Sub(h.seen) > forgetAfter })
	maps.DeleteFunc(t.jobs, func(_ string, j knownJob) bool { return now.Sub(j.seen) > forgetAfter })
	maps.DeleteFunc(t.pods, func(_ string, p knownPod) bool { return now.Sub(p.seen) > forgetAfter })
}

// learnJob returns the job's number, or its SLUID if no slurmstepd has told the number.
func (t *tracker) learnJob(key string, found stepds, now time.Time) string {
	if key == "" {
		return ""
	}
	d := found.byKey[key]
	d.number = cmp.Or(d.number, t.jobs[key].number)
	t.jobs[key] = knownJob{d, now}
	if key == anyJob {
		return ""
	} else if key[0] == 's' {
		return cmp.Or(d.number, key)
	}
	return key
}

func (t *tracker) learnPods(reading *model.OwnersReading, proc procReading, list podList, now time.Time) {
	uids := map[podName]map[string]bool{}
	for _, h := range proc.holders {
		uid := h.podUID()
		if uid == "" {
			continue
		}
		pod, known := t.pods[uid]
		if name, logged := proc.logs[uid]; logged {
			pod.podName, pod.guessed = podName{text.Printable(name.namespace), text.Printable(name.name)}, false
		} else if !known && list.pods == nil {
			continue
		} else if !known && !h.daemon() && !proc.logs.synced(list) {
			pod.podName, pod.guessed = onlyPod(reading, h), true
		}
		if list.pods[pod.podName] {
			pod.listedBy = list.started
		}
		if uids[pod.podName] == nil {
			uids[pod.podName] = map[string]bool{}
		}
		pod.seen, uids[pod.podName][uid] = now, true
		t.pods[uid] = pod
	}
	// Of two UIDs with one name, a guess may be the wrong one.
	for uid, pod := range t.pods {
		if pod.guessed && len(uids[pod.podName]) > 1 {
			t.pods[uid] = knownPod{seen: pod.seen}
		}
	}
}

// describe names a process's owner. One that procfs does not show is taken to be that of whoever alone was given the GPU.
func (t *tracker) describe(h holder, job string, reading *model.OwnersReading) model.Process {
	p := model.Process{Address: h.gpu.Address, GPUProcess: h.listed, Name: h.name, State: h.state, Job: job}
	if !h.gpu.Complete {
		p.MemoryUsed = nil
	}
	if job == "" && !h.daemon() {
		p.Job = onlyJob(reading, h)
	}
	pod := t.pods[h.podUID()].podName
	if h.err != nil {
		pod = onlyPod(reading, h)
	}
	p.Namespace, p.Pod = pod.namespace, pod.name
	return p
}

// follow times what is a fault only if it lasts.
func (t *tracker) follow(p *model.Process, h holder, proc procReading, list podList, now time.Time) {
	if h.name == "" {
		p.Unread = unreadReason(h.err, proc.visibility)
		return
	}
	past := t.histories[h.processID]
	if past.switches != h.switches {
		past.waiting = time.Time{}
	}
	past.seen, past.switches = now, h.switches
	past.exiting, past.waiting = model.Since(past.exiting, now, h.exiting), model.Since(past.waiting, now, h.driverWait != "")
	p.ExitingSince, p.WaitingSince, p.WaitsIn = past.exiting, past.waiting, h.driverWait

	owner, fate := t.fate(h, proc, list)
	if p.OwnerUnknown = fate == unknownFate; !p.OwnerUnknown {
		past.orphaned = model.Since(past.orphaned, now, fate == ended)
	}
	if fate == ended {
		p.Outlived, p.OutlivedSince = owner, past.orphaned
		if slurmKey(h.cgroups) == "" {
			p.Job = "" // the job map names the next job by now
		}
	}
	t.histories[h.processID] = past
}

// fate asks Slurm first, whose daemons may run in a pod.
func (t *tracker) fate(h holder, proc procReading, list podList) (model.OwnerKind, fate) {
	if key := h.jobKey(); key != "" {
		if _, served := proc.stepds.byKey[key]; served {
			return model.SlurmJob, running
		} else if proc.stepds.complete {
			return model.SlurmJob, ended
		}
		return model.SlurmJob, unknownFate
	}
	if uid := h.podUID(); uid != "" {
		return model.KubernetesPod, t.pods[uid].fate(list, proc.logs)
	}
	return "", running
}

// unreadReason is empty for a process that has just ended.
func unreadReason(err error, v visibility) model.Reason {
	switch {
	case errors.Is(err, fs.ErrPermission), gone(err) && (v.contained || !v.others):
		return model.NoPrivilege
	case gone(err):
		return ""
	default:
		return model.Unreadable
	}
}

func (h holder) uses(address, instance string) bool {
	return address == h.gpu.Address && (instance == "" || instance == h.listed.GPUInstance)
}

func onlyPod(reading *model.OwnersReading, h holder) podName {
	var names []podName
	for _, pod := range reading.Pods {
		if h.uses(pod.Address, pod.GPUInstance) {
			names = append(names, podName{pod.Namespace, pod.Name})
		}
	}
	return sole(names)
}

func onlyJob(reading *model.OwnersReading, h holder) string {
	var ids []string
	for _, job := range reading.Jobs {
		if h.uses(job.Address, job.GPUInstance) {
			ids = append(ids, job.ID)
		}
	}
	return sole(ids)
}

// sole gives the zero value unless all are the same.
func sole[T comparable](all []T) (one T) {
	if all = slices.Compact(all); len(all) == 1 {
		return all[0]
	}
	return one
}
