package record

import (
	"context"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor"
	"gpu_node_exporter/internal/monitor/state"
	"gpu_node_exporter/internal/sys/inflight"
	"gpu_node_exporter/internal/tool/recording"
)

// The pause between checks doubles, so that a short benchmark is checked under load and a long one no more often than by a scrape.
const (
	shortestPause = 2 * time.Second
	longestPause  = 15 * time.Second
)

// The host's own parts are left to serve, so that no script of the site's disturbs a benchmark twice.
var checkSources = model.Sources{model.SourceHost, model.SourcePCI, model.SourceGPU, model.SourceRDMA, model.SourceEvents, model.SourceOwners}

// CheckConfig turns the configuration of a recorder's node into that of its monitor, which only reads the state directory.
func CheckConfig(config monitor.Config) monitor.Config {
	config.Node.Sources, config.Node.Wants = checkSources, model.Wants{Processes: true}
	config.Node.OneShot, config.Node.Lasting = true, true
	return config
}

// KnowsParts reports whether the checks would notice a part that is gone already.
func KnowsParts(config monitor.Config) bool {
	if counted := config.Health.ExpectGPUs > 0 || config.Health.Expect.GPUs > 0; counted || config.StateDir == "" {
		return counted
	}
	stored, err := new(inflight.Slot[state.State]).Do(context.Background(), func() (state.State, error) { return state.Load(config.StateDir) })
	return err == nil && len(stored.Inventory.GPUs) > 0
}

// checker checks the node's health in the background, so that no row waits for it.
type checker struct {
	monitor *monitor.Monitor
	prompts chan struct{}
	stop    context.CancelFunc
}

func startChecker(m *monitor.Monitor) *checker {
	ctx, stop := context.WithCancel(context.Background())
	c := &checker{monitor: m, prompts: make(chan struct{}, 1), stop: stop}
	go c.run(ctx)
	return c
}

func (c *checker) run(ctx context.Context) {
	for pause := shortestPause; ; pause = min(2*pause, longestPause) {
		// Even a storm of faults gets only one check in the shortest pause.
		select {
		case <-ctx.Done():
			return
		case <-time.After(shortestPause):
		}
		select {
		case <-ctx.Done():
			return
		case <-c.prompts:
			pause = shortestPause
		case <-time.After(pause - shortestPause):
		}
		c.check()
	}
}

// check sends its result to the monitor's subscribers.
func (c *checker) check() { c.monitor.Evaluate(context.Background(), checkSources) }

// prompt brings the next check forward.
func (c *checker) prompt() { inflight.Wake(c.prompts) }

// callsForCheck reports whether a row shows a change that the checks may explain.
func callsForCheck(row recording.Row) bool {
	return row.Kind == recording.Fault || row.Kind == recording.Source && row.Device != recording.Checks
}
