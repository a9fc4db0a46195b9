package color

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"text/tabwriter"
)

func TestPaintColorsOnlyATerminalAndDisarmsSequences(t *testing.T) {
	const hostile = "a\x1b[2J\u009bb"
	for w, want := range map[io.Writer]string{
		io.Discard:           `a\x1b[2J\xc2\x9bb`,
		Terminal{io.Discard}: "\x1b[32m" + `a\x1b[2J\xc2\x9bb` + "\x1b[0m",
	} {
		if got := For(w).Paint(Green, hostile); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestColorsDoNotMoveColumns(t *testing.T) {
	for flags, want := range map[uint]string{
		0:                    "STATUS  µs   \n<ok>      <a b>  <m>\n        1    x\n",
		tabwriter.AlignRight: "  STATUS   µs\n      <ok>  <a b><m>\n            1x\n",
	} {
		var out strings.Builder
		table, p := NewTable(&out, flags), Palette{enabled: true}
		fmt.Fprintf(table, "STATUS\tµs\t\n%s\t%s\t%s\n\t1\tx\n", p.Paint(Green, "ok"), p.Paint(Green, "a b"), p.Paint(Green, "m"))
		if err := table.Flush(); err != nil {
			t.Fatal(err)
		}
		if got := strings.NewReplacer("\x1b[32m", "<", reset, ">").Replace(out.String()); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}

func TestMarkupInACellStaysText(t *testing.T) {
	var out strings.Builder
	table := NewTable(&out, 0)
	fmt.Fprint(table, "<31>&lt;\t1\n'\t2\n")
	if err := table.Flush(); err != nil || out.String() != "<31>&lt;  1\n'         2\n" {
		t.Errorf("got %q, %v", out.String(), err)
	}
}
