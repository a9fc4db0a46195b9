package nodes

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// maxItemBytes is more than Slurm prints for the nodes of any job.
const maxItemBytes, maxNameBytes = 1 << 20, 1024

var (
	// item ends at a comma or a space that is not inside brackets.
	item = regexp.MustCompile(`(?:\[[^\]]*\]|[^,\s])+`)
	// brackets does not match those of an IPv6 address.
	brackets = regexp.MustCompile(`\[([^\]:]*)\]`)
)

// Expand takes a host list in Slurm's syntax, such as "gpu[008-011,20],r[1-2]n[01-02]".
func Expand(list string) (names []string, err error) {
	if len(list) > maxItemBytes {
		return nil, fmt.Errorf("it is longer than %d bytes", maxItemBytes)
	}
	for _, pattern := range item.FindAllString(list, -1) {
		expanded, err := expandItem(pattern, Max-len(names))
		if err != nil {
			return nil, fmt.Errorf("%.80q: %w", pattern, err)
		}
		names = append(names, expanded...)
	}
	return names, nil
}

func expandItem(pattern string, room int) ([]string, error) {
	names := []string{""}
	for pattern != "" {
		literal, suffixes := pattern, []string{""}
		if at := brackets.FindStringSubmatchIndex(pattern); at == nil {
			pattern = ""
		} else {
			var err error
			if suffixes, err = expandRanges(pattern[at[2]:at[3]]); err != nil {
				return nil, err
			}
			literal, pattern = pattern[:at[0]], pattern[at[1]:]
		}
		if len(names)*len(suffixes) > room {
			return nil, errTooMany
		} else if len(names[0])+len(literal) > maxNameBytes {
			return nil, fmt.Errorf("a name is longer than %d bytes", maxNameBytes)
		}
		var longer []string
		for _, name := range names {
			for _, suffix := range suffixes {
				longer = append(longer, name+literal+suffix)
			}
		}
		names = longer
	}
	return names, nil
}

// expandRanges pads each number to the width of its range's lower bound, as Slurm does.
func expandRanges(ranges string) (numbers []string, err error) {
	for span := range strings.SplitSeq(ranges, ",") {
		from, to, isRange := strings.Cut(strings.TrimSpace(span), "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 32)
		last, lastErr := strconv.ParseUint(to, 10, 32)
		if cmp.Or(firstErr, lastErr) != nil || last < first || len(from) > len("4294967295") {
			return nil, fmt.Errorf("%.40q is not a number, or a range from a lower number to a higher one", span)
		}
		if uint64(len(numbers))+last-first >= Max {
			return nil, errTooMany
		}
		for n := first; n <= last; n++ {
			numbers = append(numbers, fmt.Sprintf("%0*d", len(from), n))
		}
	}
	return numbers, nil
}
