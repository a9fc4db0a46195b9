// Package node runs the sources and reads them all at once, under one deadline.
package node

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/go-kit/log"

	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/monitor/faultlog"
	"gpu_node_exporter/internal/source/events"
	"gpu_node_exporter/internal/source/gpu"
	"gpu_node_exporter/internal/source/host"
	"gpu_node_exporter/internal/source/owners"
	"gpu_node_exporter/internal/source/pci"
	"gpu_node_exporter/internal/source/rdma"
)

const (
	// DefaultKmsg is absent from a container that was not given it, which is a lack of privilege.
	DefaultKmsg = "/dev/kmsg"
	// readLimit leaves a scrape time to answer within 3 s.
	readLimit = 2500 * time.Millisecond
	// replayLimit is the part of it that the first read spends waiting for the kernel log.
	replayLimit = 400 * time.Millisecond
)

// Config says where the node is and what to read of it.
type Config struct {
	Sysfs, Procfs, Devfs, Rootfs string
	Kmsg                         string
	IncludeUserspace             bool
	Library, ReleaseFile         string
	KubeletSocket, JobMapDir     string
	RDMA                         rdma.Filter

	// Sources are those that Read may be asked for.
	Sources Sources
	Wants   gpu.Wants
	// OneShot is for a command that must not pile up children when it is run again and again.
	OneShot bool
}

// Node is safe for concurrent use.
type Node struct {
	config Config
	faults *faultlog.Log
	host   *host.Source
	pci    *pci.Source
	rdma   *rdma.Source
	gpu    *gpu.Source
	owners *owners.Source
	ledger *events.Ledger

	stop    context.CancelFunc
	stopped chan struct{}
}

// Start starts the streams. counted gives what an earlier run counted in the same boot, and may be nil.
func Start(ctx context.Context, config Config, logger log.Logger, counted func(bootID string) events.Counts) *Node {
	n := &Node{
		config: config, faults: faultlog.New(logger), stopped: make(chan struct{}),
		host:   &host.Source{Sysfs: config.Sysfs, Procfs: config.Procfs},
		pci:    pci.New(pci.Options{Sysfs: config.Sysfs, WatchRDMA: config.RDMA.Allows, NVSwitchManagement: config.RDMA.NVSwitchManagement}),
		rdma:   rdma.New(rdma.Options{Sysfs: config.Sysfs, Procfs: config.Procfs, Devfs: config.Devfs, Filter: config.RDMA}),
		owners: owners.New(owners.Options{Procfs: config.Procfs, KubeletSocket: config.KubeletSocket, JobMapDir: config.JobMapDir}),
	}
	if config.OneShot {
		n.faults = faultlog.New(log.NewNopLogger()) // its verdict tells of them
	}
	boot := n.host.Read(ctx).Boot
	var counts events.Counts
	if counted != nil {
		counts = counted(boot.ID)
	}
	n.ledger = events.NewLedger(counts, n.pci.Lists)
	n.gpu = gpu.New(gpu.Options{
		Sysfs: config.Sysfs, Procfs: config.Procfs, Devfs: config.Devfs, Rootfs: config.Rootfs,
		Library: config.Library, ReleaseFile: config.ReleaseFile, Wants: config.Wants, Exclusive: config.OneShot,
		OnXid:   func(event gpu.XidEvent) { n.ledger.Xid(event.Address, event.Code, time.Now()) },
		OnFault: func(err error) { n.faults.Set("nvml", "library", err) },
	})

	ctx, n.stop = context.WithCancel(context.WithoutCancel(ctx))
	if config.Sources.Has(Events) {
		go kernlog.Follow(ctx, kernlog.FollowOptions{
			Path: config.Kmsg, BootTime: boot.Time, Resume: counts.NextRecord, IncludeUserspace: config.IncludeUserspace,
		}, n.ledger)
	}
	go func() {
		defer close(n.stopped)
		if config.Sources.Has(GPU) {
			n.gpu.Run(ctx)
		}
	}()
	return n
}

// Stop lets the child shut down for as long as ctx allows.
func (n *Node) Stop(ctx context.Context) {
	n.stop()
	n.owners.Close()
	select {
	case <-n.stopped:
	case <-ctx.Done():
		n.gpu.Kill()
	}
}

// Counts returns the faults of this boot, for saving.
func (n *Node) Counts() events.Counts { return n.ledger.Counts() }

// Traces returns the PCIe windows that ended after since. It asks no device.
func (n *Node) Traces(since time.Time) map[string]gpu.Trace { return n.gpu.Traces(since) }

// Read returns by ctx's deadline, and within 2.5 s, with whatever has answered.
// A caller that goes away does not cut it short: that would blame healthy devices.
func (n *Node) Read(ctx context.Context, sources Sources) *Snapshot {
	limit := readLimit
	if deadline, ok := ctx.Deadline(); ok {
		limit = min(limit, time.Until(deadline))
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
	defer cancel()
	sources &= n.config.Sources

	s := &Snapshot{Time: time.Now(), Took: map[Sources]time.Duration{}}
	var mu sync.Mutex
	timed := func(source Sources, read func()) func() {
		return func() {
			if sources.Has(source) {
				read()
				mu.Lock()
				defer mu.Unlock()
				s.Took[source] = time.Since(s.Time)
			}
		}
	}
	timed(Events, func() { n.readEvents(ctx, s, min(replayLimit, limit/4)) })()
	readGPUs := sync.OnceFunc(timed(GPU, func() { s.GPU = n.gpu.Read(ctx) }))

	var wg sync.WaitGroup
	wg.Go(readGPUs)
	wg.Go(timed(PCI, func() { s.Host = n.host.Read(ctx) }))
	wg.Go(timed(PCI, func() { s.PCI = n.pci.Read(ctx) }))
	wg.Go(timed(RDMA, func() { s.RDMA = n.rdma.Read(ctx) }))
	wg.Go(timed(Owners, func() {
		s.Owners = n.owners.Read(ctx, func() []owners.GPU {
			readGPUs()
			return ownable(s.GPU)
		})
	}))
	wg.Wait()

	n.logFaults(s)
	if s.PCI != nil && s.GPU != nil && s.GPU.State == gpu.Attached {
		n.gpu.Rescan(hasUnlistedGPU(s))
	}
	return s
}

func (n *Node) readEvents(ctx context.Context, s *Snapshot, limit time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	s.Events = n.ledger.Read(ctx)
	err := s.Events.LogErr
	s.LogWithheld = errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) && n.config.Kmsg == DefaultKmsg
}

// hasUnlistedGPU reports whether the driver holds a live GPU that our child does not know.
func hasUnlistedGPU(s *Snapshot) bool {
	return s.GPU.SilentSince.IsZero() && slices.ContainsFunc(s.PCI.Of(pci.GPU), func(endpoint pci.Endpoint) bool {
		onBus, known := s.PCI.Devices[endpoint.Address], s.GPU.Device(endpoint.Address)
		unlisted := known == nil && !s.GPU.Restricted || known != nil && known.Status == gpu.Unlisted
		return unlisted && onBus.Driver == "nvidia" && !onBus.Dead
	})
}

func ownable(r *gpu.Reading) []owners.GPU {
	if r == nil {
		return nil
	}
	gpus := make([]owners.GPU, len(r.Devices))
	for i, d := range r.Devices {
		gpus[i] = owners.GPU{
			Address: d.Address, UUID: d.UUID, Minor: d.Minor, MIGInstances: map[string]string{},
			Answering: d.Status == gpu.Answering, PIDs: d.Values.PIDs,
		}
		// The index of a GPU that NVML no longer lists may be another's by now.
		if d.Status != gpu.Unlisted || r.State != gpu.Attached {
			gpus[i].Index = strconv.Itoa(d.Index)
		}
		for _, instance := range d.Values.MIGInstances {
			gpus[i].MIGInstances[instance.UUID] = strconv.Itoa(instance.GPUInstance)
		}
	}
	return gpus
}
