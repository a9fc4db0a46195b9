// Package monitor joins a node's readings, their judgement and the memory between them.
package monitor

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-kit/log"
	"github.com/go-kit/log/level"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/monitor/faultlog"
	"gpu_node_exporter/internal/monitor/node"
	"gpu_node_exporter/internal/monitor/state"
	"gpu_node_exporter/internal/source/events"
	"gpu_node_exporter/internal/sys/inflight"
	"gpu_node_exporter/internal/sys/text"
)

// Health is the sources that the checks rest on.
const Health = node.GPU | node.RDMA | node.Events | node.PCI

// Config says what to watch and where to remember it.
type Config struct {
	Node   node.Config
	Health health.Options
	// StateDir is empty to remember in memory only. It is written only if SavesState is set.
	StateDir   string
	SavesState bool
}

// Report is a snapshot and its judgement.
type Report struct {
	*node.Snapshot
	Health *health.Result
}

// Monitor is safe for concurrent use.
type Monitor struct {
	*node.Node
	config Config
	logger log.Logger
	faults *faultlog.Log
	// forgetting keeps a state folder that hangs from holding up a scrape.
	forgetting inflight.Slot[[]string]
	saver      *saver

	mu     sync.Mutex
	bootID string
	memory health.Memory
	latest *Report
}

// Start loads the state, if there is any, and starts the node's streams.
func Start(ctx context.Context, config Config, logger log.Logger) *Monitor {
	m := &Monitor{config: config, logger: logger, faults: faultlog.New(logger)}
	var stored state.State
	if config.StateDir != "" {
		var err error
		stored, err = new(inflight.Slot[state.State]).Do(ctx, func() (state.State, error) { return state.Load(config.StateDir) })
		if err != nil {
			_ = level.Warn(logger).Log("msg", "Going without the state file; move it away to start afresh", "err", text.Printable(err.Error()))
			m.config.SavesState = false
		}
		m.memory.Unproven = &stored.Inventory
	}
	m.Node = node.Start(ctx, config.Node, logger, func(bootID string) events.Counts {
		boot := stored.Of(bootID)
		m.bootID, m.memory.Boot = bootID, boot.Health
		return boot.Events
	})
	if config.StateDir != "" && m.config.SavesState {
		m.saver = startSaver(config.StateDir, m.state, func(err error) { m.faults.Set("state", config.StateDir, err) })
	}
	return m
}

// Stop ends the streams and saves the state, for as long as ctx allows.
func (m *Monitor) Stop(ctx context.Context) {
	if m.saver != nil {
		m.saver.requestSave() // in case the child takes all the time there is
	}
	m.Node.Stop(ctx)
	if m.saver != nil {
		m.saver.stop(ctx)
	}
}

// Look reads some sources and judges the node by them. What the others showed before still stands.
func (m *Monitor) Look(ctx context.Context, sources node.Sources) *Report {
	return m.LookWith(ctx, sources, m.config.Health.Patience)
}

// LookWith is Look with another limit on NVML's silence.
func (m *Monitor) LookWith(ctx context.Context, sources node.Sources, patience time.Duration) *Report {
	sources |= node.PCI // which says what else to expect
	options := m.config.Health
	options.Patience = patience
	var wg sync.WaitGroup
	if m.config.StateDir != "" && sources&Health == Health&m.config.Node.Sources {
		wg.Go(func() { options.Forget = m.partsToForget(ctx) })
	}
	report := &Report{Snapshot: m.Read(ctx, sources)}
	wg.Wait()

	m.mu.Lock()
	defer m.mu.Unlock()
	report.Health, m.memory = health.Evaluate(report.Snapshot, m.memory, options)
	if sources&Health == Health {
		m.logFindings(report.Health)
		m.latest = report
	}
	if m.saver != nil {
		m.saver.requestSave()
	}
	return report
}

// Latest returns the last report that had all of Health, or nil.
func (m *Monitor) Latest() *Report {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.latest
}

func (m *Monitor) partsToForget(ctx context.Context) []string {
	parts, err := m.forgetting.Do(ctx, func() ([]string, error) {
		parts, err := state.ReadForget(m.config.StateDir)
		if len(parts) > 0 && m.config.SavesState {
			if err = state.ClearForget(m.config.StateDir); err == nil {
				_ = level.Info(m.logger).Log("msg", "Forgetting parts", "parts", text.Printable(strings.Join(parts, " ")))
			}
		}
		return parts, err
	})
	m.faults.Set("forget", m.config.StateDir, err)
	// Addresses are often copied from nvidia-smi, in capitals.
	return slices.Concat(parts, strings.Fields(strings.ToLower(strings.Join(parts, " "))))
}

type evidence string

func (e evidence) Error() string { return string(e) }

// logFindings puts the evidence, which is too long for a label, where it can be found later.
func (m *Monitor) logFindings(result *health.Result) {
	if m.config.Node.OneShot {
		return
	}
	findings := map[string]error{}
	for _, f := range result.Findings {
		if f.Severity != health.Advice {
			findings[strings.TrimSpace(string(f.Check)+" "+f.Device)] = evidence(f.Evidence)
		}
	}
	m.faults.Update("health", findings)
}

func (m *Monitor) state() state.State {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := state.State{Inventory: m.memory.Inventory, Boot: state.Boot{ID: m.bootID, Events: m.Counts(), Health: m.memory.Boot}}
	if m.memory.Unproven != nil {
		s.Inventory = *m.memory.Unproven
	}
	return s
}
