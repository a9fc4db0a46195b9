package runfile

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// epochShape is the seconds since 1970, or their thousandths, millionths or billionths.
	epochShape = `[12]\d{9}(?:\.\d+|(?:\d{3}){1,3})?`
	// stopwatchUnit marks seconds since some start.
	stopwatchUnit = "s"
	day           = 24 * time.Hour
)

var (
	errNoTime = errors.New("is not a date and time with seconds")

	// dateAndClock parts a time into date, clock and zone.
	dateAndClock = regexp.MustCompile(`(?i)^(.*?\d)\.?(?:T|,? +|_)(\d{1,2}:\d\d:\d\d(?:[.,]\d+)?(?: ?[AP]M)?) ?(Z|UTC|GMT|[-+]\d\d:?\d\d|[A-Z]{2,4}T)?$`)
	// yearLast is the order of date(1) and ctime.
	yearLast  = regexp.MustCompile(`^(?:[A-Za-z]{3} )?([A-Za-z]{3} \d\d?|\d\d? [A-Za-z]{3}) (\d\d?:.*) (\d{4})$`)
	epochTime = regexp.MustCompile(`^` + epochShape + `$`)
	dateMarks = strings.NewReplacer(", ", "/", ". ", "/", "-", "/", ".", "/", " ", "/")

	// A date that two of these read differently is ambiguous.
	dateLayouts = []string{
		"2006/1/2", "20060102", "1/2/2006", "2/1/2006", "1/2/06", "2/1/06",
		"2/Jan/2006", "2/Jan/06", "2/January/2006", "Jan/2/2006", "January/2/2006", "Monday/January/2/2006", "Mon/2/Jan/2006", "Mon/Jan/2/2006",
	}
	spreadsheetEpoch = time.Date(1899, time.December, 30, 0, 0, 0, 0, time.UTC)
)

// moment holds each time that a cell may mean. Those without a zone are given as UTC.
type moment struct {
	meanings []time.Time
	zoned    bool
	// horizon is set for a time without a day or a year. A longer step forward is one back.
	horizon time.Duration
}

func parseMoment(cell string) (moment, error) {
	if t, err := time.Parse("2006/01/02 15:04:05", cell); err == nil { // nvidia-smi's own
		return moment{meanings: []time.Time{t}}, nil
	}
	if epochTime.MatchString(cell) {
		return parseEpoch(cell), nil
	}
	if m, ok := parseUndated(cell); ok {
		return m, nil
	}
	parts := dateAndClock.FindStringSubmatch(yearLast.ReplaceAllString(cell, "$1 $3 $2"))
	if parts == nil {
		return parseSerial(cell)
	}
	sinceMidnight, err := parseClock(parts[2], parts[3])
	m := moment{zoned: parts[3] != "" && !ambiguousZone(parts[3])}
	for _, layout := range dateLayouts {
		// Nobody puts the month first between points.
		if strings.HasPrefix(layout, "1/") && strings.Contains(parts[1], ".") {
			continue
		}
		if date, err := time.Parse(layout, dateMarks.Replace(parts[1])); err == nil && !slices.ContainsFunc(m.meanings, date.Add(sinceMidnight).Equal) {
			m.meanings = append(m.meanings, date.Add(sinceMidnight))
		}
	}
	if err != nil || len(m.meanings) == 0 {
		return moment{}, errNoTime
	}
	return m, nil
}

// ambiguousZone is true of a name such as CST, which several zones have.
func ambiguousZone(zone string) bool {
	zone = strings.ToUpper(zone)
	return strings.HasSuffix(zone, "T") && zone != "GMT"
}

func parseEpoch(cell string) moment {
	const secondDigits, nanosecondDigits = 10, 9
	padded := strings.Replace(cell, ".", "", 1) + strings.Repeat("0", nanosecondDigits)
	nanoseconds, _ := strconv.ParseInt(padded[:secondDigits+nanosecondDigits], 10, 64) // epochShape fits
	return moment{meanings: []time.Time{time.Unix(0, nanoseconds).UTC()}, zoned: true}
}

// parseUndated reads a time that tells how far rows are apart, but not when they were written.
func parseUndated(cell string) (moment, bool) {
	if t, err := time.Parse(time.TimeOnly, cell); err == nil {
		return moment{meanings: []time.Time{t, t.Add(day)}, horizon: day / 2}, true
	}
	if since, err := time.ParseDuration(cell); err == nil && strings.HasSuffix(cell, stopwatchUnit) {
		return moment{meanings: []time.Time{time.Time{}.Add(since)}, horizon: 365 * day}, true
	}
	// Without a year, as ts and syslog write it, the one that makes the step shortest is taken: a leap year or another.
	m := moment{horizon: 180 * day}
	for _, year := range []string{"2023 ", "2024 "} {
		if t, err := time.Parse("2006 Jan 2 15:04:05", year+cell); err == nil {
			m.meanings = append(m.meanings, t)
		}
	}
	return m, m.meanings != nil
}

func parseClock(clock, zone string) (time.Duration, error) {
	clock, layout := strings.ReplaceAll(strings.ToUpper(clock), " ", ""), "15:04:05"
	if strings.HasSuffix(clock, "M") {
		layout = "3:04:05PM"
	}
	if strings.ContainsAny(zone, "+-") {
		clock, layout = clock+strings.ReplaceAll(zone, ":", ""), layout+"-0700"
	}
	t, err := time.Parse(layout, clock)
	return t.Sub(time.Date(0, time.January, 1, 0, 0, 0, 0, time.UTC)), err
}

// parseSerial reads a spreadsheet's count of days, if it has the digits to tell seconds apart.
func parseSerial(cell string) (moment, error) {
	cell = strings.Replace(cell, ",", ".", 1)
	days, err := strconv.ParseFloat(cell, 64)
	if err != nil || !(days > 30000 && days < 80000) || len(cell) < len("46000.50000") {
		return moment{}, errNoTime
	}
	t := spreadsheetEpoch.Add(time.Duration(days * float64(day))).Round(time.Millisecond)
	return moment{meanings: []time.Time{t}}, nil
}

// since takes the shortest way forward from an earlier row, which settles a date that is ambiguous by itself.
func (m moment) since(earlier moment) (step time.Duration, forward bool) {
	for _, from := range earlier.meanings {
		for _, to := range m.meanings {
			if d := to.Sub(from); d >= 0 && (m.horizon == 0 || d < m.horizon) && (!forward || d < step) {
				step, forward = d, true
			}
		}
	}
	return step, forward
}

// setStart gives the run its start, or says why it has none. No figure rests on it.
func (r *reader) setStart(cell string, utc bool) {
	switch m, err := parseMoment(cell); {
	case err != nil:
		r.note("The start is unknown: %s on line %d %s.", quote(cell), r.lines.number, err)
	case m.horizon > 0:
	case len(m.meanings) > 1:
		r.note("The start is unknown: %s on line %d may have the day or the month first. Save dates as YYYY-MM-DD.", quote(cell), r.lines.number)
	case utc || m.zoned:
		r.Start = m.meanings[0].Format(time.RFC3339)
	default:
		r.Start = m.meanings[0].Format("2006-01-02T15:04:05")
	}
}
