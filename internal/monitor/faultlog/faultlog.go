// Package faultlog logs a fault when it starts and when it ends, and not in between.
package faultlog

import (
	"maps"
	"slices"
	"sync"

	"github.com/go-kit/log"
	"github.com/go-kit/log/level"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/text"
)

// Log remembers which faults have been reported.
type Log struct {
	logger log.Logger
	mu     sync.Mutex
	active map[string]map[string]*model.Problem
}

// New returns a Log with no fault under way.
func New(logger log.Logger) *Log {
	return &Log{logger: logger, active: map[string]map[string]*model.Problem{}}
}

// Update takes all the current faults of a source, by subject. A nil one is ignored.
func (l *Log) Update(source string, faults map[string]*model.Problem) {
	l.mu.Lock()
	defer l.mu.Unlock()
	before := l.active[source]
	for _, subject := range slices.Sorted(maps.Keys(faults)) {
		if before[subject] == nil && faults[subject] != nil {
			_ = level.Warn(l.logger).Log("msg", "Fault started", "source", source,
				"subject", text.Printable(subject), "err", faults[subject].Text)
		}
	}
	for _, subject := range slices.Sorted(maps.Keys(before)) {
		if faults[subject] == nil && before[subject] != nil {
			_ = level.Info(l.logger).Log("msg", "Fault ended", "source", source, "subject", text.Printable(subject))
		}
	}
	l.active[source] = faults
}

// Set is Update for a source with a single subject; a nil err ends its fault.
func (l *Log) Set(source, subject string, err error) {
	l.Update(source, map[string]*model.Problem{subject: model.ProblemOf(err)})
}
