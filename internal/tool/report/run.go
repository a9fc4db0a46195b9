package report

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/text"
	"gpu_node_exporter/internal/tool/recording"
	"gpu_node_exporter/internal/tool/runfile"
)

// maxSourceNotes keeps a driver that comes and goes from filling the report.
const maxSourceNotes = 8

type runTally struct {
	gpus, instances, ports map[string]*tally
	faults                 faultTally
	checks                 checkTally
	rows                   int
	first, last            float64
	sources                map[string]string
	notes                  []string
	command                *Command
}

// Read summarizes one file. interval is for a file without times, and may be zero.
func Read(name string, file io.Reader, interval time.Duration) (*Run, error) {
	t := &runTally{gpus: map[string]*tally{}, instances: map[string]*tally{}, ports: map[string]*tally{}, sources: map[string]string{}}
	info, err := runfile.Read(file, interval, t.add)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	run := &Run{
		File: text.Printable(name), Format: info.Format, Start: info.Start, Duration: tidy(t.last - t.first),
		Command: t.command, GPUs: []*GPU{}, Notes: append(info.Notes, t.notes...),
	}
	if info.ReportsFaults || len(t.faults.all) > 0 {
		run.Faults = t.faults.list(t.first)
	}
	if dropped := t.faults.dropped + t.checks.dropped; dropped > 0 {
		run.Notes = append(run.Notes, fmt.Sprintf("Left out %s of faults beyond the first %d kinds.", text.Count(dropped, "row"), maxFaults))
	}
	for _, key := range inOrder(t.gpus) {
		run.addGPU(key, t.gpus[key], t.first)
	}
	run.Instances, run.Ports = parts(t.instances, t.first), parts(t.ports, t.first)
	findLags(run.GPUs, run.Duration)
	t.conclude(run)
	run.shareOutFaults()
	return run, nil
}

func parts(tallies map[string]*tally, origin float64) (all []*Part) {
	for _, key := range inOrder(tallies) {
		all = append(all, &Part{Name: key, Device: tallies[key].device(origin)})
	}
	return all
}

func (t *runTally) add(row *recording.Row) {
	if t.rows++; t.rows == 1 {
		t.first = row.Elapsed
	}
	t.first, t.last = min(t.first, row.Elapsed), max(t.last, row.Elapsed)
	switch row.Kind {
	case recording.GPU:
		tallyOf(t.gpus, gpuKey(row)).add(row)
	case recording.MIG:
		tallyOf(t.instances, row.Device).add(row)
	case recording.RDMA:
		tallyOf(t.ports, row.Device).add(row)
	case recording.Fault:
		t.faults.add(row)
	case recording.Finding:
		t.checks.addFinding(row)
	case recording.Source:
		t.checks.addSource(row)
		t.noteSource(row)
		if row.Device == recording.Command {
			t.command = &Command{Name: row.Summary}
			if status, ended := row.Get(recording.FaultCode); ended {
				t.command.ExitStatus = new(int(status))
			}
		}
	}
}

// gpuKey is the PCI address in a recording, since an index may change when a GPU is lost. Other tools' rows have no status, and may lose their address.
func gpuKey(row *recording.Row) string {
	if row.Status != "" {
		return cmp.Or(row.Device, row.GPU)
	}
	return cmp.Or(row.GPU, row.Device)
}

func tallyOf(all map[string]*tally, key string) *tally {
	if all[key] == nil {
		all[key] = &tally{}
	}
	return all[key]
}

// inOrder puts GPU 2 before GPU 10, and mlx5_2 before mlx5_10.
func inOrder(all map[string]*tally) []string {
	return slices.SortedFunc(maps.Keys(all), func(a, b string) int {
		x, y := all[a].identity.GPU, all[b].identity.GPU
		return cmp.Or(len(x)-len(y), strings.Compare(x, y), len(a)-len(b), strings.Compare(a, b))
	})
}

func (t *runTally) noteSource(row *recording.Row) {
	if row.Device != recording.NVML && row.Device != recording.KernelLog || len(t.notes) == maxSourceNotes {
		return
	}
	last, known := t.sources[row.Device]
	t.sources[row.Device] = row.Status
	if row.Status == last || !known && (row.Status == recording.OK || row.Status == string(model.NVMLAttached)) {
		return
	}
	at := seconds(row.Elapsed - t.first)
	switch {
	case row.Device == recording.NVML:
		t.notes = append(t.notes, fmt.Sprintf("From %s on, NVML's state was %s.", at, row.Status))
	case row.Status == recording.OK:
		t.notes = append(t.notes, fmt.Sprintf("From %s on, the kernel log could be read.", at))
	default:
		t.notes = append(t.notes, fmt.Sprintf("From %s on, the kernel log could not be read, so faults may be missing.", at))
	}
}

func (r *Run) addGPU(key string, t *tally, origin float64) {
	g := t.gpu(key, origin)
	r.GPUs = append(r.GPUs, g)
	if g.Energy != nil {
		r.Energy = new(tidy(*cmp.Or(r.Energy, new(0.0)) + *g.Energy))
	}
	if g.muchUnread(r.Duration) {
		r.Notes = append(r.Notes, fmt.Sprintf("%s has no values for %s%s.", g.name(), seconds(g.Unread), inBrackets(t.lastStatus)))
	}
	if g.EnergyEstimated && t.power.paused > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("The energy of %s leaves out %s in which the file has no power.", g.name(), seconds(t.power.paused)))
	}
}
