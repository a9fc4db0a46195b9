package runfile

import (
	"regexp"
	"strings"
)

// timePrefix is the shape of a time that ts, date, awk or kubectl put before a line.
var timePrefix = regexp.MustCompile(`^\s*\[?\s*(?:` +
	`(` + epochShape + `|(?:\w+(?:[./-]\w+[./-]\w+)?[.,]?[ T_]+){0,4}?\d{1,2}:\d\d:\d\d(?:[.,]\d+)?(?: ?[AP]M)?` +
	`(?:Z| ?[-+]\d\d:?\d\d| UTC| [A-Z]{2,4}T)?(?: 20\d\d)?)(?:\]?\s*[,;:|]|\]|\s+-\s|\s|$)` +
	`|(\d{1,9}\.\d+)\]?\s)\s*`)

// cutTime parts a line into the time that it starts with, if any, and the rest.
func cutTime(line string) (time, rest string) {
	match := timePrefix.FindStringSubmatch(line)
	switch {
	case match == nil:
		return "", line
	case match[2] != "":
		return match[2] + stopwatchUnit, line[len(match[0]):]
	default:
		return strings.Join(strings.Fields(match[1]), " "), line[len(match[0]):]
	}
}
