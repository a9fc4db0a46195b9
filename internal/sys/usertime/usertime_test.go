package usertime

import (
	"testing"
	"time"
)

func TestParseDuration(t *testing.T) {
	const day = 24 * time.Hour
	for value, want := range map[string]time.Duration{
		"20ms": 20 * time.Millisecond, "1.5h": 90 * time.Minute, "7d": 7 * day, "2w": 14 * day, "1y2d": 367 * day,
		"20": 0, "": 0, "7 days": 0, "999y": 0, "1e99h": 0,
	} {
		if got, err := ParseDuration(value); got != want || (err == nil) != (want != 0) {
			t.Errorf("%q: %s, %v", value, got, err)
		}
	}
}

func TestParse(t *testing.T) {
	now := time.Date(2027, time.March, 8, 12, 0, 0, 0, time.UTC)
	for value, want := range map[string]string{
		"7d": "2027-03-01 12:00", "-2h": "2027-03-08 10:00", "2027-03-04": "2027-03-04 00:00", "2027-03-04 02:11": "2027-03-04 02:11",
		"2027-03-04T02:11:00+01:00": "2027-03-04 01:11", "Mar 4 02:11": "2027-03-04 02:11", "Dec 24": "2026-12-24 00:00",
	} {
		if got, err := Parse(value, now); err != nil || got.Latest(now).UTC().Format("2006-01-02 15:04") != want {
			t.Errorf("%q: %s, %v", value, got, err)
		}
	}
	for _, value := range []string{"", "yesterday", "2027", "04/03/2027"} {
		if got, err := Parse(value, now); err == nil {
			t.Errorf("%q is taken for %s", value, got)
		}
	}
}
