package logs

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestTheTimeBetweenDatesOfAnySpelling(t *testing.T) {
	for _, c := range []struct {
		earlier, later string
		want           time.Duration
	}{
		{"Nov 16 04:38:20", "11月 16 04:38:21", time.Second},
		{"févr. 28 23:59:59", "2026-03-01T00:00:00+01:00", time.Second},
		{"Mär 04 10:00:00", "мар 04 10:00:02", 2 * time.Second},
		{"marras 04 10:00:00", "Thg 11 04 10:00:02", 2 * time.Second},
		{"juin 30 10:00:00", "juil. 01 10:00:00", 24 * time.Hour},
		{"พ.ย. 16 04:38:20", "Nov 16 04:38:25", 5 * time.Second},
		{"Dec 31 23:59:59", "Jan  1 00:00:01", 2 * time.Second},
		{"Jan  1 00:00:00", "2026-10-01 00:00:00", 273 * 24 * time.Hour},
		{"2026-03-04T10:00:00+09:00", "2026-03-03 20:00:01.5 -0500", 1500 * time.Millisecond},
		{"1772590260", "Wed Mar  4 02:11:01 UTC 2026", time.Second},
		{"E304 02:11:00.25", "Mar 04 2026 02:11:01", 750 * time.Millisecond},
		{"4 Mar 2026 11:59:59 AM", "Mar 4, 2026 12:00:00 PM", time.Second},
		{"23:59:59", "Mar  4 00:00:00", time.Second},
	} {
		earlier, _ := parseTime(c.earlier)
		later, _ := parseTime(c.later)
		if got := later.since(earlier); got != c.want || earlier.since(later) != -c.want {
			t.Errorf("from %s to %s: %s", c.earlier, c.later, got)
		}
	}
}

func TestABugReportInTwoLanguagesCountsEachFaultOnce(t *testing.T) {
	for _, month := range []string{"Okt", "oct.", "10월", "paź", "окт", "ต.ค."} {
		log := fmt.Sprintf("  /var/log/kern.log:\n2026-10-16T04:38:20.1+08:00 h1.example kernel: [5.0] %s\n  journalctl -b -1:\n%s 16 04:38:20 h1 kernel: %[1]s\n", xid79, month)
		if s := summarize(t, Window{}, "log", log); len(s.Hosts) != 1 || s.Faults[0].Count != 1 {
			t.Errorf("%s: %+v", month, s)
		}
	}
}

func TestSinceAndUntil(t *testing.T) {
	var log strings.Builder
	for code, prefix := range []string{"Mar  4 01:00:00 h", "Mar  4 02:00:00.7 h", "2026-03-04T03:00:00+01:00 h", "2026-03-05T00:00:00Z h", "[ 9.0] h"} {
		fmt.Fprintf(&log, "%s kernel: NVRM: Xid (PCI:0000:01:00): %d, x\n", prefix, code)
	}
	for bounds, want := range map[[2]string]string{
		{"2026-03-04 02:00", ""}:                         "1234",
		{"", "Mar 4 02:00:00"}:                           "014",
		{"2026-03-04T01:30:00Z", "2026-03-04T02:30:00Z"}: "124",
		{"2026-03-05", ""}:                               "34",
		{"90m", ""}:                                      "34",
	} {
		window, err := ParseWindow(bounds[0], bounds[1], time.Date(2026, time.March, 5, 1, 0, 0, 0, time.UTC))
		s, got := summarize(t, window, "log", log.String()), ""
		for _, f := range s.Faults {
			got += fmt.Sprint(*f.Code)
		}
		if err != nil || got != want || s.Undated != 1 || int(s.OutsideWindow) != 5-len(want) {
			t.Errorf("%q: %v, %s, and %+v", bounds, err, got, s)
		}
	}
	for bounds, cause := range map[[2]string]string{{"03/04/2026", ""}: "--since", {"", "2026-13-01"}: "--until", {"2026-03-05", "2026-03-04"}: "before"} {
		if _, err := ParseWindow(bounds[0], bounds[1], time.Now()); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: %v", bounds, err)
		}
	}
}
