package runfile

import (
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	// lookAhead is how many lines are looked at to learn how a file spells its numbers.
	lookAhead = 500
	// maxCellLines bounds a quoted cell that a user has added.
	maxCellLines = 20
)

var errTruncated = errors.New("it looks cut short")

// table splits the lines of CSV as any spreadsheet may have saved it.
type table struct {
	lines     *lines
	separator rune
	// names are the header's cells, made canonical.
	names   []string
	numbers numbers
	cells   []string
}

// newTable returns nil unless the line is a header, in which some name is known.
func newTable(l *lines, header string, known func(name string) bool) *table {
	var best *table
	for _, separator := range ",;\t|" {
		t := &table{lines: l, separator: separator, numbers: numbers{pointByDefault: separator == ','}}
		for _, cell := range t.split(header) {
			t.names = append(t.names, canonical(cell))
		}
		if slices.ContainsFunc(t.names, known) && (best == nil || len(t.names) > len(best.names)) {
			best = t
		}
	}
	return best
}

func canonical(name string) string { return strings.ToLower(name) }

// split returns trimmed cells, which last until the next call.
func (t *table) split(line string) []string {
	t.cells = t.cells[:0]
	if strings.Contains(line, `"`) {
		quoted := csv.NewReader(strings.NewReader(line))
		quoted.Comma, quoted.LazyQuotes, quoted.TrimLeadingSpace = t.separator, true, t.separator != '\t'
		t.cells, _ = quoted.Read() // with lazy quotes, any line is a record
	} else {
		t.cells = slices.AppendSeq(t.cells, strings.SplitSeq(line, string(t.separator)))
	}
	for i, cell := range t.cells {
		t.cells[i] = strings.TrimSpace(cell)
	}
	return t.cells
}

// row returns nil for a line that is empty or the header again.
func (t *table) row(line string) []string {
	for range maxCellLines {
		if strings.Count(line, `"`)%2 == 0 || !strings.Contains(line, string(t.separator)+`"`) || !t.lines.next() {
			break
		}
		line += " " + t.lines.text
	}
	cells := t.split(line)
	isHeader := slices.EqualFunc(cells, t.names, func(cell, name string) bool { return canonical(cell) == name })
	if isHeader || !slices.ContainsFunc(cells, filled) {
		return nil
	}
	return cells
}

func filled(cell string) bool { return cell != "" }

// checkWidth allows for empty cells beyond the header's last name, or their lack.
func (t *table) checkWidth(cells []string) error {
	shared := min(len(cells), len(t.names))
	if slices.ContainsFunc(cells[shared:], filled) || slices.ContainsFunc(t.names[shared:], filled) {
		return fmt.Errorf("the row has %d cells and the header %d", len(cells), len(t.names))
	}
	return nil
}

// column returns -1 if there is none of that name.
func (t *table) column(name string) int { return slices.Index(t.names, name) }

// checkUnique refuses two columns of one name, since either might be meant.
func (t *table) checkUnique(known func(string) bool) error {
	for i, name := range t.names {
		if known(name) && t.column(name) != i {
			return fmt.Errorf("two columns are named %s", quote(name))
		}
	}
	return nil
}

// learnNumbers looks ahead for the decimal mark in the given columns.
func (t *table) learnNumbers(columns []int) {
	for _, line := range t.lines.peek(lookAhead) {
		cells := t.split(line.text)
		for _, column := range columns {
			t.numbers.learn(cellAt(cells, column))
		}
	}
}

func cellAt(cells []string, column int) string {
	if column < 0 || column >= len(cells) {
		return ""
	}
	return cells[column]
}
