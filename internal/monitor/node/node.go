// Package node runs the sources and reads them all at once, under one deadline.
package node

import (
	"context"
	"regexp"
	"slices"
	"time"

	"github.com/go-kit/log"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/monitor/faultlog"
	"gpu_node_exporter/internal/source/events"
	"gpu_node_exporter/internal/source/gpu"
	"gpu_node_exporter/internal/source/host"
	"gpu_node_exporter/internal/source/machine"
	"gpu_node_exporter/internal/source/pci"
	"gpu_node_exporter/internal/source/rdma"
	"gpu_node_exporter/internal/sys/inflight"
)

// readTimeout leaves a scrape time to answer within 3 s.
const readTimeout = 2500 * time.Millisecond

// Config says where the node is and what to read of it.
type Config struct {
	Sysfs, Procfs, Devfs, Rootfs string
	Kmsg                         string
	IncludeUserspace             bool
	Library, ReleaseFile         string
	KubeletSocket, JobMapDir     string
	AdminPods                    *regexp.Regexp
	RDMA                         rdma.Filter
	// NetdevInterval is the least time between two readings of an interface's statistics.
	NetdevInterval time.Duration
	// AskSwitchPorts allows packets to the switches.
	AskSwitchPorts bool

	// Sources are those that Read may be asked for.
	Sources model.Sources
	Wants   model.Wants
	// OneShot is for a command that must not pile up children when it is run again and again.
	OneShot bool
	// Lasting is for a OneShot command that runs for long, and so must not keep the others from NVML.
	Lasting bool
}

// Node is safe for concurrent use.
type Node struct {
	config  Config
	started time.Time
	faults  *faultlog.Log
	sources []source

	// These sources have more to them than a read.
	host    *host.Source
	pci     *pci.Source
	gpu     *gpu.Source
	ledger  *events.Ledger
	machine *machine.Source

	stop    context.CancelFunc
	stopped chan struct{}
}

// Start starts the streams. counted gives what an earlier run counted in the same boot, and may be nil.
func Start(ctx context.Context, config Config, logger log.Logger, counted func(bootID string) model.EventCounts) *Node {
	if config.OneShot {
		logger = log.NewNopLogger() // its verdict reports the faults
	}
	n := &Node{
		config: config, started: time.Now(), faults: faultlog.New(logger), stopped: make(chan struct{}),
		host:    &host.Source{Sysfs: config.Sysfs, Procfs: config.Procfs},
		machine: &machine.Source{Options: machine.Options{Sysfs: config.Sysfs, Procfs: config.Procfs, Devfs: config.Devfs, Rootfs: config.Rootfs}},
		pci:     pci.New(pci.Options{Sysfs: config.Sysfs, RDMAFilter: config.RDMA.NameFilter, NVSwitchManagement: config.RDMA.NVSwitchManagement}),
	}
	boot := n.host.Read(ctx).Boot
	var counts model.EventCounts
	if counted != nil {
		counts = counted(boot.BootID)
	}
	n.ledger = events.NewLedger(counts, n.pci.Lists)
	n.ledger.SetBootTime(boot.BootTime)
	n.gpu = gpu.New(gpu.Options{
		Sysfs: config.Sysfs, Procfs: config.Procfs, Devfs: config.Devfs, Rootfs: config.Rootfs,
		Library: config.Library, ReleaseFile: config.ReleaseFile, Wants: config.Wants, Exclusive: config.OneShot && !config.Lasting,
		OnXid:     n.countNVMLEvent,
		OnFailure: func(err error) { n.faults.Set("nvml", "library", err) },
	})
	n.sources = n.newSources()

	ctx, n.stop = context.WithCancel(context.WithoutCancel(ctx))
	if config.Sources.Has(model.SourceEvents) {
		go events.Follow(ctx, events.FollowOptions{
			Path: config.Kmsg, BootTime: boot.BootTime, Resume: counts.NextRecord, IncludeUserspace: config.IncludeUserspace,
		}, n.ledger)
	}
	go func() {
		defer close(n.stopped)
		if config.Sources.Has(model.SourceGPU) {
			n.gpu.Run(ctx)
		}
	}()
	return n
}

func (n *Node) countNVMLEvent(event gpu.XidEvent) {
	key := kernlog.Key{Kind: kernlog.Xid, Address: event.Address, Code: event.Code}
	if event.Unavailable {
		key.Kind = kernlog.GPUUnavailable
	}
	n.ledger.FromNVML(kernlog.Event{Key: key, GPUInstance: event.GPUInstance}, time.Now(), event.MaxAge)
}

// Stop lets the child shut down for as long as ctx allows.
func (n *Node) Stop(ctx context.Context) {
	n.stop()
	n.machine.Stop()
	select {
	case <-n.stopped:
	case <-ctx.Done():
		n.gpu.Kill()
	}
}

// Configure says what a site wants read, from the next Read on.
func (n *Node) Configure(site model.SiteChecks) { n.machine.Configure(site) }

// Counts returns the faults of this boot, for saving.
func (n *Node) Counts() model.EventCounts { return n.ledger.Counts() }

// Traces returns the PCIe windows that ended after since. It asks no device.
func (n *Node) Traces(since time.Time) map[string]model.Trace { return n.gpu.Traces(since) }

// LastTrace returns a GPU's last minute of PCIe windows, however long ago that ended.
func (n *Node) LastTrace(address string) model.Trace { return n.gpu.LastTrace(address) }

// reading is a snapshot in the making.
type reading struct {
	*model.Snapshot
	timeout time.Duration
	done    map[model.Source]chan struct{}
}

// await returns at once for a source that is not being read.
func (r *reading) await(id model.Source) {
	if done, wanted := r.done[id]; wanted {
		<-done
	}
}

// Read returns by ctx's deadline, and within 2.5 s, with whatever has answered.
// A caller that goes away does not cut it short: that would blame healthy devices.
func (n *Node) Read(ctx context.Context, wanted model.Sources) *model.Snapshot {
	r := &reading{Snapshot: &model.Snapshot{Time: time.Now()}, timeout: readTimeout, done: map[model.Source]chan struct{}{}}
	if deadline, ok := ctx.Deadline(); ok {
		r.timeout = min(r.timeout, time.Until(deadline))
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), r.timeout)
	defer cancel()

	sources := slices.DeleteFunc(slices.Clone(n.sources), func(s source) bool { return !wanted.Has(s.id) || !n.config.Sources.Has(s.id) })
	for _, s := range sources {
		r.done[s.id] = make(chan struct{})
	}
	durations := inflight.Map(sources, func(s source) time.Duration {
		defer close(r.done[s.id])
		s.read(ctx, r)
		return time.Since(r.Time)
	})

	r.Durations = map[model.Source]time.Duration{}
	for i, s := range sources {
		r.Durations[s.id] = durations[i]
		if problems, known := s.problems(r.Snapshot); known {
			n.faults.Update(string(s.id), problems)
		}
	}
	if r.PCI != nil && r.GPU != nil && r.GPU.State == model.NVMLAttached {
		n.gpu.Rescan(hasUnlistedGPU(r.Snapshot))
	}
	for _, entry := range model.OrZero(r.Events).Entries {
		// One from before our start is already known to the child.
		if entry.Kind == kernlog.APIMismatch && entry.Last.After(n.started) {
			n.gpu.NoteMismatches(entry.Count)
		}
	}
	return r.Snapshot
}

// hasUnlistedGPU reports whether the driver holds a live GPU that our child does not know.
func hasUnlistedGPU(s *model.Snapshot) bool {
	return s.GPU.SilentSince.IsZero() && slices.ContainsFunc(s.PCI.Of(model.KindGPU), func(endpoint model.Endpoint) bool {
		onBus, known := s.PCI.Devices[endpoint.Address], s.GPU.Device(endpoint.Address)
		unlisted := known == nil && !s.GPU.Restricted || known != nil && known.Status == model.GPUUnlisted
		return unlisted && onBus.Driver == "nvidia" && !onBus.Dead
	})
}

// NVMLLibrary returns the file that NVML is loaded from. The driver's other libraries are in the same directory.
func (n *Node) NVMLLibrary() string { return n.gpu.Library() }
