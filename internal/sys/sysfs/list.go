package sysfs

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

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

// Names is Dir.Names for a lone directory.
func Names(path string) ([]string, error) {
	return Dir{fd: unix.AT_FDCWD}.Names(path)
}
