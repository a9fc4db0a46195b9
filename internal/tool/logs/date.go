package logs

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

// madeUpYear is a leap year, for the logs that give none.
const madeUpYear = 2000

// precision is how much of a date a log gives.
type precision uint8

const (
	undated precision = iota
	timeOnly
	// withDay has a month in a language that we do not know.
	withDay
	withMonth
	withYear
)

type date struct {
	// clock is what the log's own clock read, as if that were UTC.
	clock     time.Time
	precision precision
	// offset is the clock's lead on UTC.
	offset  time.Duration
	hasZone bool
	spelled string
}

func dateOf(t time.Time) date {
	_, seconds := t.Zone()
	offset := time.Duration(seconds) * time.Second
	return date{clock: t.UTC().Add(offset), precision: withYear, offset: offset, hasZone: true, spelled: t.Format(time.RFC3339Nano)}
}

// since is the time from the other date to this one. What either leaves out, zone included, it takes from the other.
func (d date) since(other date) time.Duration {
	if d.precision > other.precision {
		return -other.since(d)
	}
	distance := d.completedBy(other.clock).Sub(other.clock)
	if d.hasZone && other.hasZone {
		distance -= d.offset - other.offset
	}
	return distance
}

// completedBy takes the other's year, month or day, or the next or last where that comes close, as around New Year.
func (d date) completedBy(other time.Time) time.Time {
	const day = 24 * time.Hour
	var years, months, days int
	var reach time.Duration
	year, month, dayOfMonth := other.Date()
	switch d.precision {
	case withMonth:
		years, reach, month, dayOfMonth = 1, 60*day, d.clock.Month(), d.clock.Day()
	case withDay:
		months, reach, dayOfMonth = 1, 14*day, d.clock.Day()
	case timeOnly:
		days, reach = 1, day/2
	default:
		return d.clock
	}
	at := func(steps int) time.Time {
		return time.Date(year+steps*years, month+time.Month(steps*months), dayOfMonth+steps*days, d.clock.Hour(), d.clock.Minute(), d.clock.Second(), d.clock.Nanosecond(), time.UTC)
	}
	for _, steps := range []int{-1, 1} {
		if at(steps).Sub(other).Abs() < reach {
			return at(steps)
		}
	}
	return at(0)
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func leadingDigits(s string) string { return s[:len(s)-len(strings.TrimLeft(s, "0123456789"))] }

func isNumber(s string) bool { return s != "" && leadingDigits(s) == s }

// number is the one that s starts with, or zero.
func number(s string) int {
	if s = leadingDigits(s); s == "" {
		return 0
	}
	n, _ := strconv.Atoi(s)
	return n
}

// findTimeOfDay returns where "HH:MM:SS" starts, or -1. A PCI address does not match.
func findTimeOfDay(s string) int {
	digit := func(i int) bool { return i >= 0 && i < len(s) && isDigit(s[i]) }
	for i := 0; i+len("00:00:00") <= len(s); i++ {
		if s[i+2] == ':' && s[i+5] == ':' && !digit(i-1) && !digit(i+8) &&
			digit(i) && digit(i+1) && digit(i+3) && digit(i+4) && digit(i+6) && digit(i+7) {
			return i
		}
	}
	return -1
}

// parseDate reads the date around the time of day that starts at s[at], and returns where it ends.
func parseDate(s string, at int) (d date, end int) {
	day, start := parseDay(s[:at])
	clock, rest := s[at:], s[at+len("00:00:00"):]
	hour := number(clock)
	var fraction time.Duration
	if len(rest) > 1 && (rest[0] == '.' || rest[0] == ',') && isDigit(rest[1]) {
		digits := leadingDigits(rest[1:])
		fraction, rest = nanoseconds(digits), rest[1+len(digits):]
	}
	if after, ok := strings.CutPrefix(rest, " AM"); ok {
		hour, rest = hour%12, after
	} else if after, ok := strings.CutPrefix(rest, " PM"); ok {
		hour, rest = hour%12+12, after
	}
	d.offset, d.hasZone, rest = cutZone(rest, day.precision == withYear)
	if after, ok := strings.CutPrefix(rest, " "); ok && len(leadingDigits(after)) == 4 && (len(after) == 4 || after[4] == ' ') && day.precision < withYear && !day.fromGlog {
		day.year, rest = number(after), after[4:]
		if day.precision == withMonth {
			day.precision = withYear
		}
	}
	end = len(s) - len(rest)
	d.clock = time.Date(day.year, day.month, day.day, hour, number(clock[3:]), number(clock[6:]), int(fraction), time.UTC)
	d.precision, d.spelled = day.precision, s[start:end]
	if day.fromGlog {
		d.spelled = d.clock.Format("Jan _2 15:04:05.999")
	}
	return d, end
}

func nanoseconds(decimals string) time.Duration {
	return time.Duration(number((decimals + "000000000")[:9]))
}

// cutZone skips a zone's name other than UTC, which does not tell its offset.
func cutZone(s string, mayBeNamed bool) (offset time.Duration, known bool, rest string) {
	if rest, ok := strings.CutPrefix(s, "Z"); ok {
		return 0, true, rest
	}
	zone := strings.TrimPrefix(s, " ")
	if len(zone) >= len("+00") && (zone[0] == '+' || zone[0] == '-') && isDigit(zone[1]) && isDigit(zone[2]) {
		minutes := strings.TrimPrefix(zone[3:], ":")
		digits := leadingDigits(minutes)
		if offset = time.Duration(number(zone[1:3]))*time.Hour + time.Duration(number(digits)%60)*time.Minute; zone[0] == '-' {
			offset = -offset
		}
		return offset, true, minutes[len(digits):]
	}
	name, _, _ := strings.Cut(zone, " ")
	if name == "UTC" || name == "GMT" || mayBeNamed && len(name) >= 3 && len(name) <= 5 && strings.HasSuffix(name, "T") && strings.ToUpper(name) == name {
		return 0, name == "UTC" || name == "GMT", zone[len(name):]
	}
	return 0, false, s
}

type calendarDay struct {
	year      int
	month     time.Month
	day       int
	precision precision
	// fromGlog is set for a day that reads badly without its line, and whose time is followed by a process's id and no year.
	fromGlog bool
}

// glogDay is "E0429" or "E429", as PyTorch and Kubernetes write it.
var glogDay = regexp.MustCompile(`^[IWEF](\d\d?)(\d\d)$`)

// parseDay reads the day that s ends with, and returns where it starts.
func parseDay(s string) (d calendarDay, start int) {
	d = calendarDay{year: madeUpYear, month: time.January, day: 1, precision: timeOnly}
	if iso := len(s) - len("2006-01-02T"); iso >= 0 && isNumber(s[iso:iso+4]) && !isDigit(s[iso+4]) && s[iso+7] == s[iso+4] && isNumber(s[iso+8:iso+10]) {
		return calendarDay{year: number(s[iso:]), month: time.Month(number(s[iso+5:])), day: number(s[iso+8:]), precision: withYear}, iso
	}
	last, lastStart := lastWord(s)
	if len(last) == 4 && isNumber(last) {
		d.year = number(last)
		last, lastStart = lastWord(s[:lastStart])
	} else if match := glogDay.FindStringSubmatch(last); match != nil {
		return calendarDay{year: madeUpYear, month: time.Month(number(match[1])), day: number(match[2]), precision: withMonth, fromGlog: true}, lastStart
	}
	// The month and the day, in either order.
	month, start := lastWord(s[:lastStart])
	if number(last) == 0 {
		month, last = last, month
	}
	if number(last) < 1 || number(last) > 31 || month == "" || strings.ContainsAny(last, "/-") {
		return d, len(s)
	}
	d.day, d.precision = number(last), withDay
	if named := monthNamed(month); named != 0 {
		if d.month, d.precision = named, withMonth; d.year != madeUpYear {
			d.precision = withYear
		}
	}
	return d, start
}

func lastWord(s string) (word string, start int) {
	s = strings.TrimRight(s, " ,@")
	start = strings.LastIndexAny(s, " \t:[>\"`|=") + 1
	return s[start:], start
}

// parseEpoch takes seconds, or milli-, micro- or nanoseconds, since 1970, from 2001 to 2033.
func parseEpoch(s string) (date, bool) {
	whole, decimals, _ := strings.Cut(s, ".")
	if len(whole) < 10 || len(whole) > 19 || len(whole)%3 != 1 || whole[0] != '1' || !isNumber(whole+decimals) {
		return date{}, false
	}
	return dateOf(time.Unix(int64(number(whole[:10])), int64(nanoseconds(whole[10:]+decimals))).UTC()), true
}

// parseTime takes a value that is nothing but a time.
func parseTime(s string) (date, bool) {
	if at := findTimeOfDay(s); at >= 0 {
		d, _ := parseDate(s, at)
		return d, true
	}
	return parseEpoch(s)
}
