package runfile

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
	errNoTime = errors.New("is no date and time with seconds")

	// dateAndClock parts a time into date, clock and zone.
	dateAndClock = regexp.MustCompile(`(?i)^(.*?\d)\.?(?:T|,? +|_)(\d{1,2}:\d\d:\d\d(?:[.,]\d+)?(?: ?[AP]M)?) ?(Z|UTC|GMT|[-+]\d\d:?\d\d)?$`)
	dateMarks    = strings.NewReplacer(", ", "/", ". ", "/", "-", "/", ".", "/", " ", "/")

	// A date that two of these read differently is ambiguous.
	dateLayouts = []string{
		"2006/1/2", "20060102", "1/2/2006", "2/1/2006", "1/2/06", "2/1/06",
		"2/Jan/2006", "2/Jan/06", "2/January/2006", "Jan/2/2006", "January/2/2006", "Monday/January/2/2006", "Mon/2/Jan/2006",
	}
	spreadsheetEpoch = time.Date(1899, time.December, 30, 0, 0, 0, 0, time.UTC)
)

// moment holds each time that a cell may mean. Those without a zone are given as UTC.
type moment struct {
	meanings []time.Time
	zoned    bool
}

func parseMoment(cell string) (moment, error) {
	if t, err := time.Parse("2006/01/02 15:04:05", cell); err == nil { // nvidia-smi's own
		return moment{meanings: []time.Time{t}}, nil
	}
	parts := dateAndClock.FindStringSubmatch(cell)
	if parts == nil {
		return parseSerial(cell)
	}
	sinceMidnight, err := parseClock(parts[2], parts[3])
	m := moment{zoned: parts[3] != ""}
	for _, layout := range dateLayouts {
		// Nobody puts the month first between points.
		if strings.HasPrefix(layout, "1/") && strings.Contains(parts[1], ".") {
			continue
		}
		if day, err := time.Parse(layout, dateMarks.Replace(parts[1])); err == nil && !slices.ContainsFunc(m.meanings, day.Add(sinceMidnight).Equal) {
			m.meanings = append(m.meanings, day.Add(sinceMidnight))
		}
	}
	if err != nil || len(m.meanings) == 0 {
		return moment{}, errNoTime
	}
	return m, nil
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
	t := spreadsheetEpoch.Add(time.Duration(days * 24 * float64(time.Hour))).Round(time.Millisecond)
	return moment{meanings: []time.Time{t}}, nil
}

// since takes the shortest way forward from an earlier row, which settles a date that is ambiguous by itself.
func (m moment) since(earlier moment) (step time.Duration, forward bool) {
	for _, from := range earlier.meanings {
		for _, to := range m.meanings {
			if d := to.Sub(from); d >= 0 && (!forward || d < step) {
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
	case len(m.meanings) > 1:
		r.note("The start is unknown: %s on line %d may have the day or the month first. Save dates as YYYY-MM-DD.", quote(cell), r.lines.number)
	case utc || m.zoned:
		r.Start = m.meanings[0].Format(time.RFC3339)
	default:
		r.Start = m.meanings[0].Format("2006-01-02T15:04:05")
	}
}
