// Package sysfs reads the kernel's one-value files so that a bad file costs one value.
package sysfs

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"gpu_node_exporter/internal/sys/text"
)

// page is the kernel's limit for a text attribute, and for a path.
type page [4096]byte

// buffers keeps a scrape's thousand reads from allocating a page each, which would take its CPU time past the benchmark's limit.
var buffers = sync.Pool{New: func() any { return new(page) }}

// ErrUnreported is what a parser returns for the kernel's ways of saying "no value".
var ErrUnreported = errors.New("not reported")

// Problems holds what went wrong in one reading, by file or device.
type Problems map[string]error

// Dir is an open directory. Reading through it saves the kernel a walk down sysfs's long chains of links for each file.
type Dir struct {
	Path     string
	Problems Problems
	fd       int
	err      error
}

// Open never fails: if the directory cannot be opened, each read in it does.
func Open(path string, problems Problems) Dir {
	return Dir{Problems: problems, fd: unix.AT_FDCWD}.Open(path)
}

// Open opens a directory within this one.
func (d Dir) Open(name string) Dir {
	sub := Dir{Path: filepath.Join(d.Path, name), Problems: d.Problems}
	sub.fd, sub.err = d.openat(name, unix.O_PATH|unix.O_DIRECTORY)
	return sub
}

func (d Dir) openat(name string, flags int) (int, error) {
	if d.err != nil {
		return -1, d.err
	}
	return retryInterrupted(func() (int, error) { return unix.Openat(d.fd, name, flags|unix.O_CLOEXEC, 0) })
}

// Close must be called once for each Open.
func (d Dir) Close() {
	if d.err == nil {
		_ = unix.Close(d.fd)
	}
}

// Absent reports whether there is no such directory.
func (d Dir) Absent() bool { return errors.Is(d.err, fs.ErrNotExist) }

// IsFile reports whether there is a file in the directory's place.
func (d Dir) IsFile() bool { return errors.Is(d.err, unix.ENOTDIR) }

// Inode changes when a device is replaced by another of the same name. It is zero if unknown.
func (d Dir) Inode() uint64 {
	var info unix.Stat_t
	if d.err != nil || unix.Fstat(d.fd, &info) != nil {
		return 0
	}
	return info.Ino
}

// LinkName is the last part of a symlink's target, or empty if there is no such link.
func (d Dir) LinkName(name string) string {
	target := buffers.Get().(*page)
	defer buffers.Put(target)
	if n, err := unix.Readlinkat(d.fd, name, target[:]); d.err == nil && err == nil {
		return string(target[bytes.LastIndexByte(target[:n], '/')+1 : n])
	}
	return ""
}

// Required reads and parses a file. It returns nil, and notes why, if it cannot.
func Required[T any](d Dir, name string, parse func(string) (T, error)) *T {
	value, err := readValue(d, name, parse)
	if err != nil && !errors.Is(err, ErrUnreported) {
		d.Problems[filepath.Join(d.Path, name)] = err
	}
	return value
}

// Optional is Required for a file that a healthy device may lack or decline to fill.
func Optional[T any](d Dir, name string, parse func(string) (T, error)) *T {
	value, err := readValue(d, name, parse)
	if err != nil && !declined(err) {
		d.Problems[filepath.Join(d.Path, name)] = err
	}
	return value
}

// Label reads an optional file of free text, and makes it safe to show. Unknown is the empty string.
func (d Dir) Label(name string) string {
	label := Optional(d, name, func(s string) (string, error) { return text.Printable(text.Shorten(s, 128)), nil })
	if label == nil {
		return ""
	}
	return *label
}

// Label is Dir.Label for a lone file whose failure needs no telling.
func Label(path string) string {
	return Dir{Problems: Problems{}, fd: unix.AT_FDCWD}.Label(path)
}

func declined(err error) bool {
	return errors.Is(err, ErrUnreported) || errors.Is(err, fs.ErrNotExist) ||
		errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENODATA) || errors.Is(err, unix.EOPNOTSUPP)
}

func readValue[T any](d Dir, name string, parse func(string) (T, error)) (*T, error) {
	buffer := buffers.Get().(*page)
	defer buffers.Put(buffer)
	n, err := d.readOnce(name, buffer[:])
	if err != nil {
		return nil, err
	}
	content := strings.TrimSpace(string(buffer[:n]))
	value, err := parse(content)
	if err != nil {
		return nil, fmt.Errorf("unexpected content %q: %w", text.Shorten(content, 64), err)
	}
	return &value, nil
}

// readOnce makes a single read: some drivers answer EAGAIN for ever, which
// would park os.ReadFile in the poller, and each read can be a firmware command.
func (d Dir) readOnce(name string, buffer []byte) (int, error) {
	fd, err := d.openat(name, unix.O_RDONLY)
	if err != nil {
		return 0, &fs.PathError{Op: "open", Path: filepath.Join(d.Path, name), Err: err}
	}
	defer func() { _ = unix.Close(fd) }()
	n, err := retryInterrupted(func() (int, error) { return unix.Read(fd, buffer) })
	if err != nil {
		return 0, &fs.PathError{Op: "read", Path: filepath.Join(d.Path, name), Err: err}
	}
	return n, nil
}

func retryInterrupted(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}

// Bytes reads the start of a binary file. The result is short if the kernel withholds the rest.
func (d Dir) Bytes(name string, limit int) ([]byte, error) {
	buffer := make([]byte, limit)
	n, err := d.readOnce(name, buffer)
	return buffer[:n], err
}

// Bytes is Dir.Bytes for a lone file.
func Bytes(path string, limit int) ([]byte, error) {
	return Dir{fd: unix.AT_FDCWD}.Bytes(path, limit)
}

func (d Dir) OpenFile(name string) (*os.File, error) {
	fd, err := d.openat(name, unix.O_RDONLY)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: filepath.Join(d.Path, name), Err: err}
	}
	return os.NewFile(uintptr(fd), filepath.Join(d.Path, name)), nil
}

// LinkName is Dir.LinkName for a lone link.
func LinkName(path string) string {
	return Dir{fd: unix.AT_FDCWD}.LinkName(path)
}

// Exists reports whether there is an entry at path, without opening or following it.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// IsPrivateDev tells a container's /dev, which holds only what it was given, by its ptmx being a link.
func IsPrivateDev(devfs string) bool {
	return LinkName(filepath.Join(devfs, "ptmx")) != ""
}
