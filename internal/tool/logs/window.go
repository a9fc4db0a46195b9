package logs

import (
	"errors"
	"fmt"
	"time"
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

var boundLayouts = []struct {
	layout    string
	precision precision
	hasZone   bool
}{
	{time.RFC3339, withYear, true}, {"2006-01-02T15:04:05Z0700", withYear, true}, {"2006-01-02 15:04:05Z07:00", withYear, true}, {"2006-01-02 15:04:05 UTC", withYear, true},
	{time.DateTime, withYear, false}, {"2006-01-02T15:04:05", withYear, false}, {"2006-01-02 15:04", withYear, false}, {"2006-01-02T15:04", withYear, false},
	{time.DateOnly, withYear, false}, {time.ANSIC, withYear, false}, {"Jan _2 15:04:05 2006", withYear, false}, {"Jan _2 2006 15:04:05", withYear, false},
	{time.Stamp, withMonth, false}, {"Jan _2 15:04", withMonth, false}, {"Jan _2", withMonth, false},
}

func parseBound(value string, now time.Time) (date, error) {
	if value == "" {
		return date{}, nil
	}
	if ago, err := time.ParseDuration(value); err == nil {
		return dateOf(now.Add(-ago.Abs())), nil
	}
	for _, known := range boundLayouts {
		if t, err := time.Parse(known.layout, value); err == nil {
			if known.precision < withYear {
				t = t.AddDate(madeUpYear, 0, 0)
			}
			d := dateOf(t)
			d.precision, d.hasZone = known.precision, known.hasZone
			return d, nil
		}
	}
	return date{}, fmt.Errorf("%q is no time like 2026-03-04, \"2026-03-04 02:11\", 2026-03-04T02:11:00Z, \"Mar 4 02:11:00\" or 2h", value)
}

// cannotPlace reports whether the date is too vague to be held against the window.
func (w Window) cannotPlace(d date) bool { return w != Window{} && d.precision < withMonth }

// excludes is false for a date that it cannot place. The whole of the last second is inside.
func (w Window) excludes(d date) bool {
	return d.precision >= withMonth &&
		(w.since.precision != undated && d.since(w.since) < 0 || w.until.precision != undated && d.since(w.until) >= time.Second)
}
