package runfile

import (
	"errors"
	"fmt"
)

// timeline gives the rows of another tool's log their times.
type timeline struct {
	// promised is set if the header has a column of times.
	promised bool
	// ignored is set for a file without times, or once they have failed and the user has given an interval.
	ignored bool
	last    moment
	elapsed float64
}

// timeOf takes a row's time as the file has it, or "" if it has none.
func (r *reader) timeOf(cell string, g *loggedGPU) (float64, error) {
	t := &r.timeline
	// A file has times from its first row on, or none.
	t.ignored = t.ignored || cell == "" && r.rows == 0 && !t.promised
	if !t.ignored {
		err := r.advance(cell)
		if err == nil {
			return t.elapsed, nil
		}
		err = fmt.Errorf("the time %s %w", quote(cell), err)
		if r.interval == 0 || !r.lines.whole() {
			return 0, fmt.Errorf("%w; with --interval, such times are ignored", err)
		}
		r.note("From line %d on, times come from --interval: %s.", r.lines.number, err)
		t.ignored = true
	}
	if g.rows == 0 {
		return t.elapsed, nil
	}
	return g.elapsed + r.step(), nil
}

func (r *reader) advance(cell string) error {
	t := &r.timeline
	now, err := parseMoment(cell)
	if err != nil {
		return err
	}
	step, forward := now.since(t.last)
	if t.last.meanings == nil {
		r.setStart(cell, false)
	} else if !forward {
		return errors.New("is earlier than the time above it")
	}
	t.last, t.elapsed = now, t.elapsed+step.Seconds()
	return nil
}

// step is the time between the rows of a file that has no times.
func (r *reader) step() float64 {
	if r.interval == 0 {
		r.note("The file has no times, so its rows are assumed to be 1 s apart. If they are not, give --interval.")
		return 1
	}
	return r.interval.Seconds()
}
