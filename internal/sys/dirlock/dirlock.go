// Package dirlock locks a directory between processes.
package dirlock

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Try takes a lock that lasts until the last process that has the file open is truly gone, unless another holds it.
// It is on a directory because that needs no right to write.
func Try(directory string) (lock *os.File, heldByAnother bool, err error) {
	dir, err := os.Open(directory)
	if err != nil {
		return nil, false, err
	}
	// Any other error means a file system without locks.
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return nil, true, dir.Close()
	}
	return dir, false, nil
}
