package status

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"gpu_node_exporter/internal/sys/text"
)

const (
	gibibyte = 1 << 30
	day      = 24 * time.Hour
)

// cell is a table's value, with the label that stands before it on a narrow screen.
type cell struct{ Label, Value string }

// badge is a word in the color of a severity or a status.
type badge struct{ Level, Word string }

// phrase is a piece of a sentence, which is a command if it stood between backticks.
type phrase struct {
	Text    string
	Command bool
}

func phrases(sentence string) (all []phrase) {
	for i, piece := range strings.Split(sentence, "`") {
		all = append(all, phrase{piece, i%2 == 1})
	}
	return all
}

// titleOf allows for a file of an earlier release, which may have no summary.
func titleOf(summary, check string) string { return cmp.Or(text.Capitalize(summary), check) }

// quantity shows a value in a multiple of its base unit.
func quantity(format string, value *float64, unit float64) string {
	if value == nil {
		return ""
	}
	return fmt.Sprintf(format, *value/unit)
}

func share(part, whole *float64, unit float64, unitName string) string {
	if part == nil || whole == nil {
		return quantity("%.0f "+unitName, part, unit)
	}
	return fmt.Sprintf("%.0f / %.0f %s", *part/unit, *whole/unit, unitName)
}

// roughly gives a duration in one unit.
func roughly(d time.Duration) string {
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%d s", max(d, 0)/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%d min", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%d h", d/time.Hour)
	default:
		return fmt.Sprintf("%d days", d/day)
	}
}
