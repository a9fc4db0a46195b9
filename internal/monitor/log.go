package monitor

import (
	"strings"
	"time"

	"github.com/go-kit/log"
	"github.com/go-kit/log/level"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/text"
)

// logTransitions puts the evidence, which is too long for a label, where it can be found later.
// It leaves out the incidents up to lastIncident, which an earlier process has logged.
func logTransitions(logger log.Logger, updates <-chan Update, lastIncident uint64) {
	for update := range updates {
		for _, t := range update.Transitions {
			switch i := t.Incident; {
			case t.Change != model.Recorded && t.Finding.Severity != model.Advice:
				logFinding(logger, t.Change, t.Finding)
			case i.Transient && i.ID > lastIncident:
				_ = level.Warn(logger).Log("msg", "Transient fault", "source", "health", "subject", i.Subject(), "err", i.Evidence, "part", i.Part)
			}
			lastIncident = max(lastIncident, t.Incident.ID)
		}
		lastIncident = min(lastIncident, update.Health.History.LastID)
	}
}

func logFinding(logger log.Logger, change model.Change, f model.Finding) {
	message, subject := "Fault "+string(change), text.Printable(f.Subject().String())
	if change == model.Ended {
		_ = level.Info(logger).Log("msg", message, "source", "health", "subject", subject)
		return
	}
	_ = level.Warn(logger).Log("msg", message, "source", "health", "subject", subject, "err", text.Printable(f.Evidence),
		"part", text.Printable(f.Where), "jobs", text.Printable(strings.Join(f.Jobs(), " ")),
		"severity", f.Severity, "action", f.Action, "start", f.Start.UTC().Format(time.RFC3339))
}
