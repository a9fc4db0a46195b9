package report

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"unicode/utf8"
)

const (
	// minChange is the share by which a figure must differ to be named in a conclusion.
	minChange      = 0.02
	maxDifferences = 6
	// maxLabel lets three runs stand side by side in 80 columns or so.
	maxLabel = 20
)

// Label is a run's name in a comparison.
func (r *Run) Label() string { return r.label }

// Name has the label too, unless that is the file's.
func (r *Run) Name() string {
	if r.label == filepath.Base(r.File) {
		return r.File
	}
	return r.label + ": " + r.File
}

// labelRuns uses the files' names where those are short and differ, and otherwise numbers.
func labelRuns(runs []*Run) {
	var names []string
	for _, run := range runs {
		if name := filepath.Base(run.File); (len(runs) == 1 || utf8.RuneCountInString(name) <= maxLabel) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for i, run := range runs {
		if run.label = fmt.Sprint("Run ", i+1); len(names) == len(runs) {
			run.label = names[i]
		}
	}
}

// differences names the figures that set a run furthest apart from the first, in the order of the comparison.
func differences(comparison []Compared, run int) (lines []string) {
	var gaps []float64
	for _, c := range comparison {
		if gap := c.gap(run); gap > 0 {
			gaps = append(gaps, gap)
		}
	}
	if gaps == nil {
		return []string{"No figure that both runs have differs by much"}
	}
	slices.Sort(gaps)
	least := gaps[max(0, len(gaps)-maxDifferences)]
	for _, c := range comparison {
		if c.gap(run) >= least && len(lines) < maxDifferences {
			lines = append(lines, fmt.Sprintf("%s: %s%s against %s", c.label, c.unit.format(*c.Values[run]), inBrackets(c.remark(run)), c.unit.format(*c.Values[0])))
		}
	}
	if more := len(gaps) - len(lines); more > 0 {
		lines = append(lines, fmt.Sprint(more, " more, in the table"))
	}
	return lines
}

// gap ranks a figure's difference from the first run. It is zero for one that is not worth naming.
func (c Compared) gap(run int) float64 {
	from, to := c.Values[0], c.Values[run]
	switch {
	case c.Metric == faultsMetric || from == nil || to == nil || !c.unit.apart(*from, *to):
		return 0
	case c.Statistic == ofAll: // the run's length and energy are what a benchmark is run for
		return math.Inf(1)
	default:
		return math.Abs(*to-*from) / max(math.Abs(*from), math.Abs(*to))
	}
}

// apart reports whether two values differ by enough to mention.
func (u unit) apart(from, to float64) bool {
	// Next to nothing may well double.
	least := 0.1
	if u == celsius || u == percent {
		least = 2
	}
	return math.Abs(to-from) >= max(minChange*from, least*u.size)
}

// differs compares what is shown, so that no change stands beside two equal numbers.
func (c Compared) differs(run int) bool {
	return c.unit.cell(c.Values[run]) != c.unit.cell(c.Values[0])
}

// remark has a figure's change from the first run, and the GPU that it belongs to.
func (c Compared) remark(run int) string {
	remark := ""
	switch change := c.Changes[run]; {
	case change == nil || !c.differs(run):
	case c.unit == celsius: // whose zero is arbitrary
		remark = fmt.Sprintf("%+.1f °C", *c.Values[run]-*c.Values[0])
	case percent.number(*change) != "0":
		remark = fmt.Sprintf("%+.1f %%", *change*100)
	}
	if c.GPUs == nil || c.GPUs[run] == "" {
		return remark
	} else if remark == "" {
		return c.GPUs[run]
	}
	return remark + ", " + c.GPUs[run]
}
