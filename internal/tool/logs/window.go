package logs

import (
	"errors"
	"fmt"
	"time"

	"gpu_node_exporter/internal/sys/usertime"
)

// Window limits the faults to those of a span of time. The zero value takes all.
type Window struct{ since, until date }

// ParseWindow takes the values of --since and --until, either of which may be empty.
func ParseWindow(since, until string, now time.Time) (w Window, err error) {
	if w.since, err = parseBound(since, now); err != nil {
		return w, fmt.Errorf("--since: %w", err)
	}
	if w.until, err = parseBound(until, now); err != nil {
		return w, fmt.Errorf("--until: %w", err)
	}
	if since != "" && until != "" && w.until.since(w.since) < 0 {
		return w, errors.New("--until is before --since")
	}
	return w, nil
}

func parseBound(value string, now time.Time) (date, error) {
	if value == "" {
		return date{}, nil
	}
	t, err := usertime.Parse(value, now)
	d := dateOf(t.Time)
	if !t.HasYear() {
		d = dateOf(t.AddDate(madeUpYear, 0, 0))
		d.precision = withMonth
	}
	d.hasZone = t.HasZone
	return d, err
}

// cannotPlace reports whether the date is too vague to be held against the window.
func (w Window) cannotPlace(d date) bool { return w != Window{} && d.precision < withMonth }

// excludes is false for a date that it cannot place. The whole of the last second is inside.
func (w Window) excludes(d date) bool {
	return d.precision >= withMonth &&
		(w.since.precision != undated && d.since(w.since) < 0 || w.until.precision != undated && d.since(w.until) >= time.Second)
}
