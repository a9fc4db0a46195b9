package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"gpu_node_exporter/internal/sys/jsonfile"
	"gpu_node_exporter/internal/sys/textfile"
)

const (
	public, private fs.FileMode = 0o644, 0o600

	reserveName = "state.reserve"
	// minReserveBytes holds the first incidents of a node that has had none.
	minReserveBytes = 128 << 10
)

func readFile(path string, mebibytes int) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	plain, err := textfile.Open(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	content, err := jsonfile.ReadAtMost(plain, mebibytes)
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	return content, nil
}

// loadVersioned reads a file whose versions all fit one type.
func loadVersioned[T historyFile | lastMinuteFile | requestFile | slurmFile | detectorFile | repairFile | maintenanceFile](path string, newest, mebibytes int) (file T, err error) {
	content, err := readFile(path, mebibytes)
	if err != nil {
		return file, err
	}
	if _, err = jsonfile.Version(content, newest); err != nil {
		return file, fmt.Errorf("%s %w", path, err)
	}
	if err = json.Unmarshal(content, &file); err != nil {
		return file, fmt.Errorf("%s %w", path, jsonfile.Damaged(err))
	}
	return file, nil
}

// save replaces a file, and keeps space for the next time, since a disk often fills just as a node breaks.
func save[T State | historyFile | requestFile | slurmFile | detectorFile | repairFile | maintenanceFile](dir, name string, file T) error {
	content, err := json.MarshalIndent(file, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	content = append(content, '\n')
	path, reserve := filepath.Join(dir, name), filepath.Join(dir, reserveName)
	if err = replace(path, content, public); isFull(err) && os.Remove(reserve) == nil {
		err = replace(path, content, public)
	}
	bytes := minReserveBytes
	for _, name := range []string{fileName, historyName} {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil {
			bytes += 2 * int(info.Size())
		}
	}
	setAside(reserve, bytes)
	return err
}

func isFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

// setAside takes as much as it can get of some space.
func setAside(path string, bytes int) {
	open := func() (*os.File, error) {
		return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0o644)
	}
	file, err := open()
	// A command that root has run may have made it.
	if errors.Is(err, fs.ErrPermission) && os.Remove(path) == nil {
		file, err = open()
	}
	if err != nil {
		return
	}
	for step := os.Getpagesize(); bytes > 0 && isFull(unix.Fallocate(int(file.Fd()), 0, 0, int64(bytes))); {
		bytes -= max(step, bytes/16)
	}
	_ = file.Close()
}

// replace leaves the old content or the new, whenever the process or the power goes.
func replace(path string, content []byte, mode fs.FileMode) error {
	// Only one process writes a file, and a fixed name leaves no litter after a crash.
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC|unix.O_NOFOLLOW, mode)
	if err != nil {
		return err
	}
	// The service must be able to read what root has written under a strict umask.
	_ = file.Chmod(mode)
	_, err = file.Write(content)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
		return err
	}
	// Not every file system can sync a directory.
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_, _ = dir.Sync(), dir.Close()
	}
	return nil
}

func remove(dir, name string) error {
	if err := os.Remove(filepath.Join(dir, name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
