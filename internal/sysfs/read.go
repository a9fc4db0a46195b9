// Package sysfs reads the kernel's one-value files so that a bad file costs one value.
package sysfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"gpu_node_exporter/internal/text"
)

// maxAttributeBytes is the kernel's limit for a text attribute on 4 KiB pages.
const maxAttributeBytes = 4096

// ErrUnreported is what a parser returns for the kernel's ways of saying "no value".
var ErrUnreported = errors.New("not reported")

// Problems holds what went wrong in one reading, by file or device.
type Problems map[string]error

// Required reads and parses a file. It gives nil, and notes why, if it cannot.
func Required[T any](problems Problems, path string, parse func(string) (T, error)) *T {
	value, err := readValue(path, parse)
	if err != nil && !errors.Is(err, ErrUnreported) {
		problems[path] = err
	}
	return value
}

// Optional is Required for a file that a healthy device may lack or decline to fill.
func Optional[T any](problems Problems, path string, parse func(string) (T, error)) *T {
	value, err := readValue(path, parse)
	if err != nil && !declined(err) {
		problems[path] = err
	}
	return value
}

// Label reads an optional file of free text; unknown is the empty string.
func Label(problems Problems, path string) string {
	return OrZero(Optional(problems, path, func(s string) (string, error) {
		return text.Shorten(s, 128), nil
	}))
}

// OrZero is for types whose zero value already means unknown.
func OrZero[T any](value *T) T {
	if value == nil {
		return *new(T)
	}
	return *value
}

func declined(err error) bool {
	return errors.Is(err, ErrUnreported) || errors.Is(err, fs.ErrNotExist) ||
		errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENODATA) || errors.Is(err, unix.EOPNOTSUPP)
}

func readValue[T any](path string, parse func(string) (T, error)) (*T, error) {
	var buffer [maxAttributeBytes]byte
	n, err := readOnce(path, buffer[:])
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
func readOnce(path string, buffer []byte) (int, error) {
	fd, err := retryInterrupted(func() (int, error) { return unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0) })
	if err != nil {
		return 0, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer func() { _ = unix.Close(fd) }()
	n, err := retryInterrupted(func() (int, error) { return unix.Read(fd, buffer) })
	if err != nil {
		return 0, &fs.PathError{Op: "read", Path: path, Err: err}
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
func Bytes(path string, limit int) ([]byte, error) {
	buffer := make([]byte, limit)
	n, err := readOnce(path, buffer)
	return buffer[:n], err
}

// Names lists a folder in order. A folder that does not exist is empty.
func Names(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

// LinkName is the last part of a symlink's target, or empty if there is no such link.
func LinkName(path string) string {
	target, err := os.Readlink(path)
	if err != nil {
		return ""
	}
	return filepath.Base(target)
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

// Decimal parses an unsigned decimal number.
func Decimal(s string) (uint64, error) {
	return parseUint(s, 10)
}

// Hex parses a hexadecimal number, with or without 0x.
func Hex(s string) (uint64, error) {
	return parseUint(strings.TrimPrefix(s, "0x"), 16)
}

func parseUint(s string, base int) (uint64, error) {
	n, err := strconv.ParseUint(s, base, 64)
	if err != nil {
		return 0, errors.Unwrap(err) // the caller quotes the content, shortened
	}
	return n, nil
}

// Quantity parses "NUMBER UNIT ...", such as "32.0 GT/s PCIe", for a number above zero.
func Quantity(s, unit string) (float64, error) {
	number, rest, _ := strings.Cut(s, " ")
	value, err := strconv.ParseFloat(number, 64)
	switch {
	case err != nil || strings.Trim(number, "0123456789.") != "":
		return 0, errors.New("no number")
	case value == 0:
		return 0, ErrUnreported
	case !strings.HasPrefix(rest, unit):
		return 0, fmt.Errorf("unit is not %s", unit)
	}
	return value, nil
}
