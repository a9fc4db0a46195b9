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

// pollInterval applies only to a plain file, whose new lines cannot be waited for.
const pollInterval = 100 * time.Millisecond

var errReplaced = errors.New("the file was cut short or replaced")

// logFile reads /dev/kmsg or a plain file without ever blocking in a read.
type logFile struct {
	file *os.File
	raw  syscall.RawConn
	info os.FileInfo
	// ended is set while reads give end of file, which /dev/kmsg never does.
	ended bool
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
	return l, nil
}

func (l *logFile) close() { _ = l.file.Close() }

// read gives 0 when there is nothing more for now.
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
	select {
	case <-ctx.Done():
	case <-time.After(pollInterval):
	}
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
