package sysfs

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// Names lists a directory within this one, in order. One that does not exist is empty.
func (d Dir) Names(name string) (names []string, err error) {
	fd, err := d.openat(name, unix.O_RDONLY|unix.O_DIRECTORY)
	if err == nil {
		defer func() { _ = unix.Close(fd) }()
	}
	buffer := buffers.Get().(*page)
	defer buffers.Put(buffer)
	for n := 1; n > 0 && err == nil; {
		if n, err = retryInterrupted(func() (int, error) { return unix.ReadDirent(fd, buffer[:]) }); err == nil {
			_, _, names = unix.ParseDirent(buffer[:n], -1, names)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, &fs.PathError{Op: "list", Path: filepath.Join(d.Path, name), Err: err}
	}
	slices.Sort(names)
	return names, nil
}

// Listing keeps the names in a directory whose files are all made with it, as sysfs's counters are.
type Listing struct {
	inode   uint64
	changed unix.Timespec
	names   []string
}

// Of lists the directory again only if it is another, or has changed.
func (l *Listing) Of(d Dir) (names []string, err error) {
	var info unix.Stat_t
	if d.err != nil || unix.Fstat(d.fd, &info) != nil {
		return d.Names(".")
	}
	if l.inode == info.Ino && l.changed == info.Mtim {
		return l.names, nil
	}
	// A directory that was changed just now may change again within the same tick of its clock.
	if names, err = d.Names("."); err == nil && time.Since(time.Unix(info.Mtim.Unix())) > time.Second {
		*l = Listing{info.Ino, info.Mtim, names}
	}
	return names, err
}

// Names is Dir.Names for a lone directory.
func Names(path string) ([]string, error) {
	return Dir{fd: unix.AT_FDCWD}.Names(path)
}
