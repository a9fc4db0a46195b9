package events

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A plain file is read this often, or far more rarely while inotify reports its changes. With inotify, a line arrives at once, as from /dev/kmsg.
const pollInterval, watchedInterval = 100 * time.Millisecond, 5 * time.Second

var errReplaced = errors.New("the file was cut short or replaced")

// logFile reads /dev/kmsg or a plain file without ever blocking in a read.
type logFile struct {
	file *os.File
	raw  syscall.RawConn
	info os.FileInfo
	// ended is set while reads give end of file, which /dev/kmsg never does.
	ended bool
	// changes is nil unless inotify is watching.
	changes *os.File
}

func openLog(path string) (*logFile, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	l := &logFile{file: file}
	if l.raw, err = file.SyscallConn(); err == nil {
		l.info, err = file.Stat()
	}
	if err != nil {
		l.close()
		return nil, err
	}
	if l.info.Mode().IsRegular() {
		l.watch()
	}
	return l, nil
}

func (l *logFile) watch() {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return
	}
	if _, err := unix.InotifyAddWatch(fd, l.file.Name(), unix.IN_MODIFY|unix.IN_ATTRIB|unix.IN_MOVE_SELF); err != nil {
		_ = unix.Close(fd)
		return
	}
	l.changes = os.NewFile(uintptr(fd), "inotify")
}

func (l *logFile) close() { _, _ = l.file.Close(), l.changes.Close() }

func (l *logFile) awaitChange(ctx context.Context) {
	if l.changes == nil {
		select {
		case <-ctx.Done():
		case <-time.After(pollInterval):
		}
		return
	}
	_ = l.changes.SetReadDeadline(time.Now().Add(watchedInterval))
	defer context.AfterFunc(ctx, func() { _ = l.changes.SetReadDeadline(time.Now()) })()
	var discarded [1024]byte
	_, _ = l.changes.Read(discarded[:])
}

// read returns 0 when there is nothing more for now.
func (l *logFile) read(buffer []byte) (n int, err error) {
	for {
		if rawErr := l.raw.Control(func(fd uintptr) { n, err = unix.Read(int(fd), buffer) }); rawErr != nil {
			return 0, rawErr
		}
		l.ended = err == nil && n == 0
		switch {
		case err == nil:
			return n, nil
		case errors.Is(err, unix.EAGAIN):
			return 0, nil
		// EPIPE is an overrun, whose size the next sequence number tells.
		case !errors.Is(err, unix.EPIPE) && !errors.Is(err, unix.EINTR):
			return 0, fmt.Errorf("read %s: %w", l.file.Name(), err)
		}
	}
}

// wait returns when there may be more to read, or ctx has ended.
func (l *logFile) wait(ctx context.Context) error {
	if !l.ended && l.awaitRecord(ctx) {
		return nil
	}
	l.awaitChange(ctx)
	now, err := os.Stat(l.file.Name())
	if err != nil {
		return err
	}
	if offset, _ := l.file.Seek(0, io.SeekCurrent); !os.SameFile(now, l.info) || now.Mode().IsRegular() && now.Size() < offset {
		return errReplaced
	}
	return nil
}

// awaitRecord sleeps in Go's poller, so that a quiet log costs nothing. It reports whether it could.
func (l *logFile) awaitRecord(ctx context.Context) bool {
	defer context.AfterFunc(ctx, func() { _ = l.file.SetReadDeadline(time.Now()) })()
	return l.raw.Read(func(fd uintptr) bool {
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		return ready != 0
	}) == nil
}
