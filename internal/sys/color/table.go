package color

import (
	"html"
	"io"
	"regexp"
	"strings"
	"text/tabwriter"
)

var sequence, tag = regexp.MustCompile("\x1b\\[([0-9;]*)m"), regexp.MustCompile("<(.*?)>")

// Table aligns tab-separated cells as tabwriter does, which by itself would count a color's sequences as text.
type Table struct {
	strings.Builder
	out   io.Writer
	flags uint
}

// NewTable takes tabwriter's flags.
func NewTable(out io.Writer, flags uint) *Table { return &Table{out: out, flags: flags} }

// Flush spells each sequence as an HTML tag meanwhile, since tabwriter can give those no width.
func (t *Table) Flush() error {
	var aligned strings.Builder
	table := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', t.flags|tabwriter.FilterHTML)
	_, _ = io.WriteString(table, sequence.ReplaceAllString(html.EscapeString(t.String()), "<$1>")) // a builder takes everything
	_ = table.Flush()
	t.Reset()
	_, err := io.WriteString(t.out, html.UnescapeString(tag.ReplaceAllString(aligned.String(), escape+"${1}m")))
	return err
}

// Strip removes what Paint has added.
func Strip(painted string) string { return sequence.ReplaceAllString(painted, "") }
