package node

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/source/netdev"
	"gpu_node_exporter/internal/source/owners"
	"gpu_node_exporter/internal/source/rdma"
	"gpu_node_exporter/internal/source/switchport"
)

// replayTimeout is how long the first read waits for the kernel log's past.
const replayTimeout = 400 * time.Millisecond

// source fills one field of a snapshot. All sources are read at once.
type source struct {
	id model.Source
	// read returns by ctx's deadline. It may await other sources.
	read func(ctx context.Context, r *reading)
	// problems returns what to log, by subject. It returns false if the snapshot tells nothing new of them.
	problems func(*model.Snapshot) (map[string]*model.Problem, bool)
}

// newSources lists every source. A new one needs an entry here, and a name and a field in model.Snapshot.
func (n *Node) newSources() []source {
	c := n.config
	ports := rdma.New(rdma.Options{Sysfs: c.Sysfs, Procfs: c.Procfs, Devfs: c.Devfs, Filter: c.RDMA})
	switchPorts, interfaces := switchport.New(c.Sysfs, c.Devfs), netdev.New(c.Sysfs, c.NetdevInterval)
	jobs := owners.New(owners.Options{Procfs: c.Procfs, KubeletSocket: c.KubeletSocket, AdminPods: c.AdminPods, JobMapDir: c.JobMapDir, PodLogsDir: filepath.Join(c.Rootfs, "var/log/pods")})
	return []source{{
		id: model.SourceHost,
		read: func(ctx context.Context, r *reading) {
			r.Host = n.host.Read(ctx)
			n.ledger.SetBootTime(r.Host.BootTime)
		},
		problems: func(s *model.Snapshot) (map[string]*model.Problem, bool) {
			return map[string]*model.Problem{"machine": s.Host.Failure}, true
		},
	}, {
		id:       model.SourcePCI,
		read:     func(ctx context.Context, r *reading) { r.PCI = n.pci.Read(ctx) },
		problems: func(s *model.Snapshot) (map[string]*model.Problem, bool) { return s.PCI.Problems, true },
	}, {
		id: model.SourceRDMA,
		read: func(ctx context.Context, r *reading) {
			r.RDMA = ports.Read(ctx)
			if c.AskSwitchPorts {
				switchPorts.Update(r.RDMA, r.Time)
			} else if !c.OneShot {
				r.RDMA.SwitchPorts = &model.SwitchPortReading{Off: true}
			}
		},
		problems: func(s *model.Snapshot) (map[string]*model.Problem, bool) { return s.RDMA.Problems, true },
	}, {
		id: model.SourceNetdev,
		read: func(ctx context.Context, r *reading) {
			r.await(model.SourceRDMA)
			r.Netdev = interfaces.Read(ctx, r.RDMA)
		},
		problems: func(s *model.Snapshot) (map[string]*model.Problem, bool) { return s.Netdev.Problems, true },
	}, {
		id: model.SourceEvents,
		read: func(ctx context.Context, r *reading) {
			ctx, cancel := context.WithTimeout(ctx, min(replayTimeout, r.timeout/4))
			defer cancel()
			r.Events = n.ledger.Read(ctx)
		},
		problems: func(s *model.Snapshot) (map[string]*model.Problem, bool) {
			return map[string]*model.Problem{c.Kmsg: s.LogFailure()}, !s.Events.Replaying()
		},
	}, {
		id: model.SourceGPU,
		read: func(ctx context.Context, r *reading) {
			r.await(model.SourceEvents) // so that a GPU that answers has answered since all of them
			r.GPU = n.gpu.Read(ctx)
		},
		problems: gpuProblems,
	}, {
		id: model.SourceOwners,
		read: func(ctx context.Context, r *reading) {
			r.Owners = jobs.Read(ctx, func() *model.GPUReading {
				r.await(model.SourceGPU)
				return r.GPU
			})
		},
		problems: func(s *model.Snapshot) (map[string]*model.Problem, bool) { return s.Owners.Problems, true },
	}, {
		id:       model.SourceMachine,
		read:     func(ctx context.Context, r *reading) { r.Machine = n.machine.Read(ctx) },
		problems: machineProblems,
	}}
}

func machineProblems(s *model.Snapshot) (map[string]*model.Problem, bool) {
	m := s.Machine
	problems := map[string]*model.Problem{"sysfs": m.Failure, "BMC": model.OrZero(m.BMC).Failure, "IMEX": model.OrZero(m.IMEX).Failure}
	for _, d := range m.Drives {
		problems[d.Name] = d.WarningsFailure
	}
	for _, mount := range m.Mounts {
		problems[mount.Path] = mount.Failure
	}
	for _, run := range m.Scripts {
		if problems["script "+run.Name] = run.Failure; run.ExitCode > 2 {
			problems["script "+run.Name] = model.NewProblem(model.ScriptFailed, fmt.Sprintf("it exited with %d: %s", run.ExitCode, run.Output))
		}
	}
	maps.DeleteFunc(problems, func(_ string, p *model.Problem) bool { return model.OrZero(p).Reason == model.Starting })
	return problems, true
}

// gpuProblems knows nothing new of any one GPU while NVML as a whole is away.
func gpuProblems(s *model.Snapshot) (map[string]*model.Problem, bool) {
	problems := map[string]*model.Problem{}
	for _, device := range s.GPU.Devices {
		problems[device.Address] = device.Failure
		for call, problem := range device.Problems {
			problems[device.Address+" "+call] = problem
		}
	}
	return problems, s.GPU.State == model.NVMLAttached
}
