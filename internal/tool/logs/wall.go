package logs

import (
	"strconv"
	"strings"
	"time"
)

// madeUpYear is a leap year, for the logs that give none.
const madeUpYear = 2000

// withoutYear makes a time comparable with one from such a log.
func withoutYear(t time.Time) time.Time { return t.AddDate(madeUpYear-t.Year(), 0, 0) }

// findTimeOfDay returns where "HH:MM:SS" starts, or -1. A PCI address is none.
func findTimeOfDay(s string) int {
	digit := func(i int) bool { return i >= 0 && i < len(s) && s[i] >= '0' && s[i] <= '9' }
	for i := 0; i+len("00:00:00") <= len(s); i++ {
		if s[i+2] == ':' && s[i+5] == ':' && !digit(i-1) && !digit(i+8) &&
			digit(i) && digit(i+1) && digit(i+3) && digit(i+4) && digit(i+6) && digit(i+7) {
			return i
		}
	}
	return -1
}

func hasTimeOfDay(s string) bool { return findTimeOfDay(s) >= 0 }

// parseWall reads a date and time that ends the words, or is followed by its year. It ignores
// the zone, as most logs give none. A month in another language is taken for January.
func parseWall(words string) (wall time.Time, spelt string) {
	at := findTimeOfDay(words)
	number := func(s string) int {
		n, _ := strconv.Atoi(s)
		return n
	}
	clock := words[at : at+len("00:00:00")]
	year, month, day, start := madeUpYear, time.January, 1, at
	if iso := at - len("2006-01-02T"); iso >= 0 && words[iso+4] == '-' && words[iso+7] == '-' {
		year, month, day, start = number(words[iso:iso+4]), time.Month(number(words[iso+5:iso+7])), number(words[iso+8:iso+10]), iso
	} else {
		// The day and the month, in either order.
		for range 2 {
			before := strings.TrimRight(words[:start], " ")
			start = strings.LastIndexAny(before, " :") + 1
			word := before[start:]
			if word == "" {
				break
			} else if word[0] >= '0' && word[0] <= '9' {
				day = number(strings.TrimRight(word, "."))
			} else if i := strings.Index("janfebmaraprmayjunjulaugsepoctnovdec", strings.ToLower(word[:min(len(word), 3)])); i%3 == 0 {
				month = time.Month(i/3 + 1)
			}
		}
		if last := words[strings.LastIndexByte(words, ' ')+1:]; len(last) == 4 && number(last) > 0 {
			year = number(last)
		}
	}
	return time.Date(year, month, day, number(clock[:2]), number(clock[3:5]), number(clock[6:]), 0, time.UTC), strings.TrimSpace(words[start:])
}
