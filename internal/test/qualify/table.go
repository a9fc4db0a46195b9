package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
)

type status string

const (
	pass status = "PASS"
	fail status = "FAIL"
	// skip is for what could not be checked, and note for a figure that has nothing to be checked by.
	skip status = "SKIP"
	note status = "NOTE"
)

type row struct {
	status                        status
	name, ours, reference, detail string
}

// checked passes the row, or else fails it and says why.
func (r row) judged(ok bool, why string) row {
	if ok {
		r.status = pass
		return r
	}
	return r.with(fail, why)
}

func (r row) with(s status, why string) row {
	r.status = s
	r.detail = strings.TrimSuffix(why+"; "+r.detail, "; ")
	return r
}

// table has a lock because a part that has timed out may still add to it.
type table struct {
	mu   sync.Mutex
	rows []row
}

func (t *table) add(rows ...row) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.rows = append(t.rows, rows...)
}

func (t *table) snapshot() []row {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.rows)
}

// writeRows puts what follows the first line of a detail, such as a traceback, below the table.
func writeRows(out io.Writer, reference string, rows []row) {
	var aligned, below strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "\t\tOURS\t%s\t\n", reference)
	for _, r := range rows {
		first, rest, _ := strings.Cut(r.detail, "\n")
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", r.status, r.name, r.ours, r.reference, first)
		for line := range strings.Lines(rest) {
			fmt.Fprintln(&below, "    |", strings.TrimSuffix(line, "\n"))
		}
	}
	_ = w.Flush() // a builder cannot fail
	for line := range strings.Lines(aligned.String() + below.String()) {
		fmt.Fprintln(out, strings.TrimRight(line, " \n"))
	}
}

func formatRate(bytesPerSecond float64) string { return fmt.Sprintf("%.2f GB/s", bytesPerSecond/1e9) }

func formatSeconds(seconds float64) string { return fmt.Sprintf("%.3f ms", seconds*1e3) }
