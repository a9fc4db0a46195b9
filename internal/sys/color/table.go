package color

import (
	"io"
	"strings"
	"text/tabwriter"
)

// Table aligns tab-separated cells as tabwriter does, which by itself would count a color's sequences as text.
type Table struct {
	cells strings.Builder
	out   io.Writer
	flags uint
}

// NewTable takes tabwriter's flags.
func NewTable(out io.Writer, flags uint) *Table { return &Table{out: out, flags: flags} }

func (t *Table) Write(p []byte) (int, error) { return t.cells.Write(p) }

func (t *Table) Flush() error {
	painted := t.cells.String()
	t.cells.Reset()
	var aligned strings.Builder
	table := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', t.flags)
	_, _ = io.WriteString(table, Strip(painted)) // a builder takes everything
	_ = table.Flush()
	_, err := io.WriteString(t.out, repaint(aligned.String(), painted))
	return err
}

// Strip removes what Paint has added.
func Strip(painted string) string {
	var plain strings.Builder
	for painted != "" {
		var before string
		before, _, painted = cutSequence(painted)
		plain.WriteString(before)
	}
	return plain.String()
}

func cutSequence(s string) (before, sequence, after string) {
	before, rest, found := strings.Cut(s, escape)
	parameters, after, ended := strings.Cut(rest, "m")
	if !found || !ended {
		return s, "", ""
	}
	return before, escape + parameters + "m", after
}

// repaint puts the sequences of painted back into aligned, which otherwise differs from it only in blanks.
func repaint(aligned, painted string) string {
	var out strings.Builder
	at := 0
	skipPadding := func() { at = len(aligned) - len(strings.TrimLeft(aligned[at:], " ")) }
	for {
		before, sequence, after := cutSequence(painted)
		if sequence == "" {
			return out.String() + aligned[at:]
		}
		start := at
		for range len(before) - strings.Count(before, " ") - strings.Count(before, "\t") {
			skipPadding()
			at++
		}
		if sequence != reset {
			skipPadding()
		}
		out.WriteString(aligned[start:at] + sequence)
		painted = after
	}
}
