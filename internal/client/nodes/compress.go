package nodes

import (
	"cmp"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	// numberAtEnd is all that Slurm before 23.11 takes in brackets.
	numberAtEnd = regexp.MustCompile(`^([^\[]*?)(\d{1,9})()$`)
	// numberInName is the last number before a domain.
	numberInName = regexp.MustCompile(`^([A-Za-z][\w-]*?)(\d{1,9})([A-Za-z_-]*(?:\.[\w.-]+)?)$`)
)

// Compress gives a host list that every Slurm and pdsh take, such as "gpu[01-04,07],login".
func Compress(names []string) string { return compress(names, numberAtEnd) }

// Abbreviate is Compress for people, which also gives "gpu[01-04].example.org".
func Abbreviate(names []string) string { return compress(names, numberInName, numberAtEnd) }

func compress(names []string, shapes ...*regexp.Regexp) string {
	type family struct{ prefix, suffix string }
	numbers := map[family][]string{}
	var items []string
	for _, name := range names {
		if at := slices.IndexFunc(shapes, func(shape *regexp.Regexp) bool { return shape.MatchString(name) }); at < 0 {
			items = append(items, name)
		} else {
			match := shapes[at].FindStringSubmatch(name)
			f := family{match[1], match[3]}
			numbers[f] = append(numbers[f], match[2])
		}
	}
	for f := range numbers {
		ranges := rangesOf(numbers[f])
		if strings.ContainsAny(ranges, ",-") {
			ranges = "[" + ranges + "]"
		}
		items = append(items, f.prefix+ranges+f.suffix)
	}
	slices.Sort(items)
	return strings.Join(slices.Compact(items), ",")
}

// rangesOf goes on with a range only while expanding it gives the same spelling, so "9" and "010" stay apart.
func rangesOf(numbers []string) string {
	slices.SortFunc(numbers, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	numbers = slices.Compact(numbers)
	var ranges []string
	for len(numbers) > 0 {
		first, _ := strconv.Atoi(numbers[0])
		count := 1
		for count < len(numbers) && numbers[count] == fmt.Sprintf("%0*d", len(numbers[0]), first+count) {
			count++
		}
		if count == 1 {
			ranges = append(ranges, numbers[0])
		} else {
			ranges = append(ranges, numbers[0]+"-"+numbers[count-1])
		}
		numbers = numbers[count:]
	}
	return strings.Join(ranges, ",")
}

// ShortNames gives each node's target without its scheme and port, unless that would confuse it with another.
func ShortNames(nodes []Node) map[string]string {
	names, counts := map[string]string{}, map[string]int{}
	for _, n := range nodes {
		names[n.Target] = n.Target
		if strings.Contains(n.Target, "://") || n.Target == n.URL.Host {
			names[n.Target] = n.URL.Hostname()
		} else if host, _, err := net.SplitHostPort(n.Target); err == nil {
			names[n.Target] = host
		}
		counts[names[n.Target]]++
	}
	for target, name := range names {
		if counts[name] > 1 {
			names[target] = target
		}
	}
	return names
}
