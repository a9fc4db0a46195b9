// Package usertime parses the times and durations that users type. Timestamps inside files are parsed where those are read.
package usertime

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/xhit/go-str2duration/v2"
)

// years is the one unit of Prometheus's that the library lacks.
var years = regexp.MustCompile(`^(\d{1,2})y`)

// ParseDuration takes Go's units, and also d, w and y.
func ParseDuration(value string) (time.Duration, error) {
	d, err := str2duration.ParseDuration(years.ReplaceAllStringFunc(value, func(term string) string {
		count, _ := strconv.Atoi(term[:len(term)-1])
		return fmt.Sprint(365*count, "d")
	}))
	if err != nil {
		return 0, fmt.Errorf("%q is not a duration, such as 30s, 5m or 7d", value)
	}
	return d, nil
}

// Time is a time as it was typed. Without a zone it is in UTC, and without a year it is in the year 0.
type Time struct {
	time.Time
	HasZone bool
}

// HasYear is false for a time such as "Mar 4 02:11".
func (t Time) HasYear() bool { return t.Year() != 0 }

// Latest gives a time without a year the latest one that does not put it after now.
func (t Time) Latest(now time.Time) time.Time {
	if t.HasYear() {
		return t.Time
	}
	if thisYear := t.AddDate(now.Year(), 0, 0); !thisYear.After(now) {
		return thisYear
	}
	return t.AddDate(now.Year()-1, 0, 0)
}

var (
	layoutsWithZone = []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05 UTC"}
	layoutsWithout  = []string{
		time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04", "2006-01-02T15:04", time.DateOnly,
		time.ANSIC, "Jan _2 15:04:05 2006", "Jan _2 2006 15:04:05", time.Stamp, "Jan _2 15:04", "Jan _2",
	}
)

// Parse takes a date, a time, or a duration, which stands for that long before now.
func Parse(value string, now time.Time) (Time, error) {
	if ago, err := ParseDuration(value); err == nil {
		return Time{now.Add(-ago.Abs()), true}, nil
	}
	for i, layout := range slices.Concat(layoutsWithZone, layoutsWithout) {
		if t, err := time.Parse(layout, value); err == nil {
			return Time{t, i < len(layoutsWithZone)}, nil
		}
	}
	return Time{}, fmt.Errorf("%q is not a time, such as 2027-03-04, \"2027-03-04 02:11\", 2027-03-04T02:11:00Z or \"Mar 4 02:11\", or a duration, such as 2h or 7d", value)
}
