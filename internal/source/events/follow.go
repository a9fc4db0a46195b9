package events

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/kernlog"
)

const (
	// DefaultKmsg is the kernel's log device.
	DefaultKmsg = "/dev/kmsg"
	reopenDelay = time.Second
)

// Sink takes what Follow finds. Its methods are called from one goroutine.
type Sink interface {
	// Record is called for every record. next is the sequence number to resume from,
	// and lost the number of records that were overwritten before this one. A zero time is unknown.
	Record(next, lost uint64, at time.Time, events []kernlog.Event)
	// Status is called with nil whenever all the log has been read, and with the cause when it cannot be.
	Status(*model.Problem)
}

// FollowOptions says which log to follow.
type FollowOptions struct {
	// Path is /dev/kmsg or a plain file of its records.
	Path string
	// BootTime is zero if unknown.
	BootTime time.Time
	// Resume is the first sequence number that has not been counted yet.
	Resume uint64
	// IncludeUserspace also counts lines that a process wrote, for drills.
	IncludeUserspace bool
}

type follower struct {
	FollowOptions
	sink   Sink
	parser kernlog.Parser
	// next is the sequence number expected; zero before the first record.
	next uint64
	// live is set once the records that were there at the start have been read.
	live bool
	// skipping is set after each opening, while the records are ones already counted.
	skipping bool
	// sawText and sawRecord distinguish a quiet log from a file that is not a log.
	sawText, sawRecord bool
}

// Follow replays the log and then follows it until ctx ends. It keeps trying a log that cannot be read.
func Follow(ctx context.Context, options FollowOptions, sink Sink) {
	f := &follower{FollowOptions: options, sink: sink, next: options.Resume}
	for {
		err := f.readAll(ctx)
		if ctx.Err() != nil {
			return
		}
		if errors.Is(err, errReplaced) {
			continue
		}
		f.live = false
		sink.Status(f.problem(err))
		select {
		case <-ctx.Done():
			return
		case <-time.After(reopenDelay):
		}
	}
}

// problem knows that the device is absent from a container that was not given it, which is a lack of privilege.
func (f *follower) problem(err error) *model.Problem {
	if errors.Is(err, fs.ErrNotExist) && f.Path == DefaultKmsg {
		return model.NewProblem(model.NoPrivilege, err.Error())
	}
	return model.ProblemOf(err)
}

func (f *follower) readAll(ctx context.Context) error {
	log, err := openLog(f.Path)
	if err != nil {
		return err
	}
	defer log.close()
	f.skipping = true
	// The device skips a record that does not fit, so a whole one must always have room.
	buffer := make([]byte, 8*kernlog.MaxLineBytes)
	held := 0
	for ctx.Err() == nil {
		n, err := log.read(buffer[held:])
		if err != nil {
			return err
		}
		if n > 0 {
			f.sawText = f.sawText || len(bytes.TrimSpace(buffer[held:held+n])) > 0
			rest := f.takeLines(buffer[:held+n])
			held = copy(buffer, rest[:min(len(rest), kernlog.MaxLineBytes)])
			continue
		}
		f.live, f.skipping = true, false
		if f.sawText && !f.sawRecord {
			f.sink.Status(model.NewProblem(model.Unreadable, f.Path+" has no whole line like those of /dev/kmsg; the logs command reads other formats"))
		} else {
			f.sink.Status(nil)
		}
		if err := log.wait(ctx); err != nil {
			return err
		}
	}
	return nil
}

// takeLines returns the unfinished line at the end.
func (f *follower) takeLines(data []byte) []byte {
	now := time.Now()
	for {
		line, rest, whole := bytes.Cut(data, []byte{'\n'})
		if !whole {
			return data
		}
		line = bytes.TrimPrefix(line[:min(len(line), kernlog.MaxLineBytes)], []byte("\ufeff"))
		if record, ok := kernlog.ParseRecord(string(bytes.TrimSuffix(line, []byte{'\r'}))); ok {
			f.sawRecord = true
			f.take(record, now)
		}
		data = rest
	}
}

func (f *follower) take(record kernlog.Record, at time.Time) {
	var events []kernlog.Event
	if record.FromKernel || f.IncludeUserspace {
		// Even a record that was counted may open a fault that the next one continues.
		events = f.parser.Parse(record.Message, record.Stamp)
	}
	if f.skipping && record.Sequence < f.next {
		return
	}
	var lost uint64
	if f.next > 0 && record.Sequence > f.next {
		lost = record.Sequence - f.next
	}
	f.next, f.skipping = record.Sequence+1, false
	// The kernel's clock drifts from the wall clock, so it serves only where nothing better does.
	if !f.live {
		at = time.Time{}
		if !f.BootTime.IsZero() && record.Stamp.HasUptime {
			at = f.BootTime.Add(record.Stamp.Uptime)
		}
	}
	f.sink.Record(f.next, lost, at, events)
}
