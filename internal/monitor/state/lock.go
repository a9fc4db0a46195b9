package state

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"gpu_node_exporter/internal/sys/dirlock"
)

// ErrLocked is returned for a directory whose lock another process holds.
var ErrLocked = errors.New("another process has locked the state directory; until it releases the lock, this exporter only reads it")

// Lock makes one process the writer of a directory. It is not safe for concurrent use.
type Lock struct {
	dir string
	// file is nil unless the lock is held. Go opens it close-on-exec, so no child keeps the lock.
	file *os.File
}

// NewLock returns a Lock that is not held yet.
func NewLock(dir string) *Lock { return &Lock{dir: dir} }

// TryAcquire takes the lock unless it is held already. It does not wait.
func (l *Lock) TryAcquire() error {
	if l.held() {
		return nil
	}
	l.Release()
	if err := os.MkdirAll(l.dir, 0o755); err != nil {
		return err
	}
	// The lock takes no right to write, but whoever lacks that right must not keep the service from it.
	if err := unix.Faccessat(unix.AT_FDCWD, l.dir, unix.W_OK, unix.AT_EACCESS); err != nil {
		return &fs.PathError{Op: "write to", Path: l.dir, Err: err}
	}
	file, heldByAnother, err := dirlock.Try(l.dir)
	if heldByAnother {
		return ErrLocked
	}
	l.file = file
	return err
}

// held is false too once the directory has been removed or replaced.
func (l *Lock) held() bool {
	if l.file == nil {
		return false
	}
	locked, lockedErr := l.file.Stat()
	current, currentErr := os.Stat(l.dir)
	return lockedErr == nil && currentErr == nil && os.SameFile(locked, current)
}

// Release does nothing if the lock is not held.
func (l *Lock) Release() {
	if l.file != nil {
		_ = l.file.Close()
		l.file = nil
	}
}
