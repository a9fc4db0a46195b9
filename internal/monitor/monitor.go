// Package monitor owns what is remembered of a node. It has the node read and checked, and keeps the state and the history.
package monitor

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-kit/log"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor/faultlog"
	"gpu_node_exporter/internal/monitor/node"
	"gpu_node_exporter/internal/monitor/state"
	"gpu_node_exporter/internal/sys/inflight"
)

const (
	// idleInterval is how long the node goes unchecked when nobody scrapes.
	idleInterval = 15 * time.Second
	// idleSlack lets a scrape that comes every 15 s, and so now and then a little late, be the only reading.
	idleSlack = 500 * time.Millisecond
	// promptInterval bounds the readings that a storm of faults in the kernel log can cause.
	promptInterval = 5 * time.Second
	// retryInterval is also the time over which a first evaluation and a second show a counter growing.
	retryInterval = 250 * time.Millisecond
	// lastEvaluation is the time reserved for a final evaluation, in which a silent GPU counts as unresponsive.
	lastEvaluation = 600 * time.Millisecond
)

// Config says what to watch and where to remember it.
type Config struct {
	Node   node.Config
	Health health.Options
	// Configured is set if Health comes from a configuration file.
	Configured bool
	// StateDir is empty to remember in memory only. A one-shot command only reads it.
	StateDir string
	// StateDirNamed is set if a user has named it, so that it must exist.
	StateDirNamed bool
}

// sources is what a Monitor needs of a node.Node.
type sources interface {
	Read(context.Context, model.Sources) *model.Snapshot
	Configure(model.SiteChecks)
	Counts() model.EventCounts
	Traces(since time.Time) map[string]model.Trace
	LastTrace(address string) model.Trace
	Stop(context.Context)
}

// Monitor is safe for concurrent use.
type Monitor struct {
	config Config
	logger log.Logger
	node   sources
	// inbox is nil without a state directory, and saver also for a one-shot command.
	inbox *inbox
	saver *saver
	// savedMinutes reads the incidents' files for viewers.
	savedMinutes inflight.Slot[savedMinute]
	jobs         jobBook
	// lockedOut is set while another exporter writes the state directory.
	lockedOut atomic.Bool
	site      atomic.Pointer[site]
	key       atomic.Pointer[[]byte]

	// requests go to the goroutine that owns the memory, which publishes remembered and latest.
	requests      chan request
	adoptions     chan adoption
	subscriptions chan *subscription
	remembered    atomic.Pointer[remembered]
	latest        atomic.Pointer[Evaluation]
	// prompts ask for an evaluation ahead of its time.
	prompts chan struct{}
	// ready and stopped are only ever closed.
	ready, stopped chan struct{}
	logging        sync.WaitGroup
}

// Evaluation also holds the checks' other inputs, so that the evaluation can be repeated.
type Evaluation struct {
	model.Evaluation
	MemoryBefore health.Memory
	Options      health.Options
	// Inventory is as the evaluation left it.
	Inventory inventory.Inventory
	LineRates LineRates
}

// Targets lists the parts and ports that the node has or misses, and those that its findings name.
func (e *Evaluation) Targets() []model.Target {
	targets := e.Inventory.Targets()
	for _, f := range e.Health.Findings {
		targets = append(targets, f.Target())
	}
	return targets
}

// site is the options in force, and whether the configuration file could be read.
type site struct {
	options health.Options
	files   model.FileStatus
}

// Reconfigure puts other options in force from the next evaluation on.
func (m *Monitor) Reconfigure(options health.Options, fromFile bool) {
	s := &site{options: options}
	if fromFile {
		s.files = model.FileStatus{ConfigLoaded: new(true), ConfigLoadedAt: time.Now()}
	}
	m.site.Store(s)
}

// NoteBadConfig keeps the options in force.
func (m *Monitor) NoteBadConfig() {
	s := *m.site.Load()
	s.files.ConfigLoaded = new(false)
	m.site.Store(&s)
}

// Start loads the state, if there is any, and starts the node's streams.
func Start(ctx context.Context, config Config, logger log.Logger) *Monitor {
	return start(ctx, config, logger, func(counted func(bootID string) model.EventCounts) sources {
		return node.Start(ctx, config.Node, logger, counted)
	})
}

func start(ctx context.Context, config Config, logger log.Logger, startNode func(func(string) model.EventCounts) sources) *Monitor {
	m := &Monitor{
		config: config, logger: logger, requests: make(chan request), adoptions: make(chan adoption), subscriptions: make(chan *subscription),
		prompts: make(chan struct{}, 1), ready: make(chan struct{}), stopped: make(chan struct{}),
	}
	lock := state.NewLock(config.StateDir)
	m.Reconfigure(config.Health, config.Configured)
	stored, lockFree := m.loadStored(ctx, lock)
	first := &remembered{waiting: stored.requests}
	m.node = startNode(func(bootID string) model.EventCounts {
		boot := stored.state.Of(bootID)
		first.bootID, first.memory = bootID, health.Restore(stored.state.Inventory, boot.Health, stored.history)
		first.memory.Failure = stored.stateFailure
		return boot.Events
	})
	m.remembered.Store(first)
	if config.StateDir != "" {
		m.inbox = &inbox{dir: config.StateDir, faults: faultlog.New(logger)}
	}
	if config.StateDir != "" && !config.Node.OneShot {
		m.saver = m.startSaver(lock, lockFree, stored)
	}
	go m.ownMemory()
	if !config.Node.OneShot {
		updates := m.Subscribe()
		m.logging.Go(func() { logTransitions(logger, updates, stored.history.LastID) })
		go m.evaluateWhenIdle(ctx)
	}
	return m
}

// Stop ends the streams and saves the state, for as long as ctx allows.
func (m *Monitor) Stop(ctx context.Context) {
	close(m.stopped)
	if m.saver != nil {
		m.saver.wakeUp() // in case the child takes all the time there is
	}
	m.node.Stop(ctx)
	if m.saver != nil {
		m.saver.stop(ctx)
	}
	m.logging.Wait()
}

// Traces returns the PCIe windows that ended after since. It asks no device.
func (m *Monitor) Traces(since time.Time) map[string]model.Trace { return m.node.Traces(since) }

// Key returns the secret of the state directory, or nil if this process may not read it.
func (m *Monitor) Key() []byte { return model.OrZero(m.key.Load()) }

// ReadsAll reports whether the monitor was set up with these sources.
func (m *Monitor) ReadsAll(sources model.Sources) bool { return m.config.Node.Sources.HasAll(sources) }

// Ready is closed once a monitor that keeps running has its first verdict, or has waited as long as a GPU may take to answer.
func (m *Monitor) Ready() <-chan struct{} { return m.ready }

// Latest returns the last evaluation of all that the checks can read, or nil.
func (m *Monitor) Latest() *Evaluation { return m.latest.Load() }

// Evaluate reads some sources and checks the node by them. What the others showed before still holds.
func (m *Monitor) Evaluate(ctx context.Context, wanted model.Sources) *Evaluation {
	return m.evaluate(ctx, wanted, m.config.Health.UnresponsiveAfter)
}

func (m *Monitor) evaluate(ctx context.Context, wanted model.Sources, unresponsiveAfter time.Duration) *Evaluation {
	wanted = wanted.Union(model.Sources{model.SourceHost, model.SourcePCI}) // which say what else to expect
	site := m.site.Load()
	r := request{options: site.options, files: site.files, complete: true, reply: make(chan *Evaluation, 1)}
	r.options.UnresponsiveAfter = unresponsiveAfter
	for _, source := range model.HealthSources {
		r.complete = r.complete && (wanted.Has(source) || !m.config.Node.Sources.Has(source))
	}
	if r.complete {
		wanted = wanted.Union(model.Sources{model.SourceOwners}) // a finding keeps who was using its part
	}
	if m.config.StateDir != "" {
		r.files.HistorySaved = new(m.saver != nil && !m.saver.historyFailed.Load())
	}
	asked := make(chan userRequests, 1)
	if m.inbox != nil && r.complete {
		go func() { asked <- m.inbox.read(ctx) }()
	} else {
		close(asked)
	}
	m.node.Configure(site.options.SiteChecks())
	r.snapshot = m.node.Read(ctx, wanted)
	r.asked = <-asked
	r.files.BrakeHolds = r.asked.brakeHolds

	select {
	case m.requests <- r:
		return <-r.reply
	case <-m.stopped:
		e, _ := r.evaluate(r.snapshot, m.remembered.Load().memory)
		return e
	}
}

// WaitUntilStable evaluates at least twice, and on until nothing is still starting or silent, or timeout has passed.
func (m *Monitor) WaitUntilStable(ctx context.Context, timeout time.Duration) *Evaluation {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if e := m.awaitStable(ctx, timeout-min(lastEvaluation, timeout/3), max(timeout, m.config.Health.UnresponsiveAfter)); e != nil {
		return e
	}
	// Not any silence at all: this evaluation is short, and a healthy GPU may be slow.
	return m.evaluate(ctx, m.config.Node.Sources, timeout/2)
}

// awaitStable returns nil if the time runs out.
func (m *Monitor) awaitStable(ctx context.Context, timeout, unresponsiveAfter time.Duration) *Evaluation {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for count := 1; ctx.Err() == nil; count++ {
		e := m.evaluate(ctx, m.config.Node.Sources, unresponsiveAfter)
		if !e.Health.Pending() && (count > 1 || !e.HasGPU()) && ctx.Err() == nil {
			return e
		}
		select {
		case <-ctx.Done():
		case <-time.After(retryInterval):
		}
	}
	return nil
}

// evaluateWhenIdle learns the node as it starts, and then checks it whenever no scrape does.
func (m *Monitor) evaluateWhenIdle(ctx context.Context) {
	m.awaitStable(ctx, m.config.Health.UnresponsiveAfter, m.config.Health.UnresponsiveAfter)
	close(m.ready)
	var prompted time.Time
	for ctx.Err() == nil {
		var idle time.Duration
		if latest := m.Latest(); latest != nil {
			idle = time.Since(latest.Time)
		}
		if idle >= idleInterval+idleSlack {
			m.Evaluate(ctx, model.HealthSources)
			continue
		}
		select {
		case <-time.After(idleInterval + idleSlack - idle):
		case <-m.prompts:
			if time.Since(prompted) >= promptInterval {
				prompted = time.Now()
				m.Evaluate(ctx, model.HealthSources)
			}
		case <-m.stopped:
			return
		}
	}
}

// noteFaults asks for an evaluation if the kernel has logged a fault since the last one, because the node may crash before the next scrape.
func (m *Monitor) noteFaults(counts model.EventCounts) {
	latest := m.Latest()
	if latest != nil && latest.Events != nil && slices.ContainsFunc(counts.Entries, func(f model.LoggedFault) bool { return f.Active != nil && f.Active.Serial > latest.Events.Serial }) {
		inflight.Wake(m.prompts)
	}
}
