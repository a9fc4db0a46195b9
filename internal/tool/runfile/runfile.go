// Package runfile reads the telemetry of a run as the rows of a recording, whether record, nvidia-smi or
// dcgmi wrote it, and whether or not a spreadsheet has saved it since.
package runfile

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"gpu_node_exporter/internal/sys/text"
	"gpu_node_exporter/internal/tool/recording"
)

// Format names the program that wrote a file.
type Format string

const (
	Recording Format = "recording"
	NvidiaSMI Format = "nvidia-smi"
	Dmon      Format = "dcgmi-dmon"
	SMIDmon   Format = "nvidia-smi-dmon"
)

const (
	// maxPreamble is how many lines may stand above the header.
	maxPreamble = 100
	// maxDevices keeps a file from taking all memory with names.
	maxDevices = 1024
	maxNotes   = 20
	// These bound what may stand between two rows, such as days of a dead driver's messages.
	maxGapLines = 1_000_000
	maxGapBytes = 64 << 20
)

var (
	errNoHeader = errors.New("found no header of a recording, of nvidia-smi --query-gpu --format=csv (which must be run without noheader), of nvidia-smi dmon or of dcgmi dmon")
	errTooMany  = fmt.Errorf("more than %d devices", maxDevices)
	errLongGap  = fmt.Errorf("more than %d lines or %d MiB in a row hold no values", maxGapLines, maxGapBytes>>20)
)

// Info is what is known of a file besides its rows.
type Info struct {
	Format Format
	// Start is the first row's time as the file has it, or empty if unknown.
	Start string
	// ReportsFaults is set if the file would show a fault, had there been one.
	ReportsFaults bool
	// Notes say what was assumed or skipped.
	Notes []string
}

// reader is the state that all formats share.
type reader struct {
	Info
	lines *lines
	// interval is the time between rows that the user has given, or zero.
	interval time.Duration
	take     func(*recording.Row)
	rows     int
	timeline timeline

	// gapLines and gapBytes count since the last row.
	gapLines, gapBytes int
	sawNULs            bool
	skipped            int
	firstSkipped       string
}

// parser reads the lines below a header.
type parser func(line string) error

// Read gives take each row in turn. It must not keep the pointer. interval is for files without times, and may be zero.
func Read(file io.Reader, interval time.Duration, take func(*recording.Row)) (Info, error) {
	lines, err := newLines(file)
	if err != nil {
		return Info{}, err
	}
	r := &reader{lines: lines, interval: interval, take: take}
	parse, err := r.findHeader()
	if err != nil {
		return Info{}, err
	}
	for lines.next() {
		if err := r.readLine(parse); err != nil {
			return Info{}, fmt.Errorf("line %d: %w", lines.number, err)
		}
	}
	return r.finish()
}

func (r *reader) readLine(parse parser) error {
	l := r.lines
	if r.gapLines, r.gapBytes = r.gapLines+1, r.gapBytes+len(l.text); r.gapLines > maxGapLines || r.gapBytes > maxGapBytes {
		return errLongGap
	}
	if l.hadNULs && !r.sawNULs {
		r.sawNULs = true
		r.note("Line %d is the first with NUL bytes, which were skipped. Rows may be missing at those places.", l.number)
	}
	if l.text == "" {
		return nil
	}
	switch err := parse(l.text); {
	case err == nil, l.whole(), errors.Is(err, errTooMany):
		return err
	case l.ended:
		r.skip(l.text)
	default:
		r.note("Line %d, the last, is incomplete and was skipped: %s.", l.number, err)
	}
	return nil
}

func (r *reader) findHeader() (parser, error) {
	for r.lines.number < maxPreamble && r.lines.next() {
		time, header := cutTime(r.lines.text)
		for _, recognize := range []func(string) (parser, error){r.recordingParser, r.smiParser, r.dmonParser} {
			// A parser looks ahead only once it has recognized the header.
			r.lines.timed = time != ""
			if parse, err := recognize(header); err != nil {
				return nil, fmt.Errorf("line %d: %w", r.lines.number, err)
			} else if parse != nil {
				return parse, nil
			}
		}
		r.lines.timed = false
		// A title can be dropped, but the end of a log, as tail leaves it, starts with rows.
		if row := dmonRow.FindStringSubmatch(header); row != nil && (row[1] != "" || len(strings.Fields(row[3])) > 1) {
			r.skip(r.lines.text)
		}
	}
	switch {
	case r.lines.err != nil:
		return nil, r.lines.err
	case r.lines.number == 0:
		return nil, errors.New("it is empty")
	default:
		return nil, errNoHeader
	}
}

func (r *reader) finish() (Info, error) {
	if errors.Is(r.lines.err, errCutShort) {
		r.note("The gzip data is cut short after line %d; what came before was read.", r.lines.number)
	} else if r.lines.err != nil {
		return Info{}, fmt.Errorf("after line %d: %w", r.lines.number, r.lines.err)
	}
	if r.rows == 0 {
		return Info{}, errors.New("it has a header and no rows" + prefixed("; ", r.firstSkipped))
	}
	if r.skipped > 0 {
		r.note("Skipped %s that could not be used; %s.", text.Count(r.skipped, "line"), r.firstSkipped)
	}
	return r.Info, nil
}

func prefixed(prefix, s string) string {
	if s == "" {
		return ""
	}
	return prefix + s
}

func (r *reader) emit(row *recording.Row) {
	r.rows, r.gapLines, r.gapBytes = r.rows+1, 0, 0
	r.take(row)
}

// skip skips a message among the rows.
func (r *reader) skip(line string) {
	if r.skipped++; r.skipped == 1 {
		r.firstSkipped = fmt.Sprintf("line %d reads %s", r.lines.number, quote(line))
	}
}

func (r *reader) note(format string, arguments ...any) {
	if note := fmt.Sprintf(format, arguments...); len(r.Notes) < maxNotes && !slices.Contains(r.Notes, note) {
		r.Notes = append(r.Notes, note)
	}
}

func quote(cell string) string { return `"` + text.Printable(text.Shorten(cell, 60)) + `"` }

// label makes a name from a file safe to show.
func label(cell string) string { return text.Printable(text.Shorten(cell, 100)) }
