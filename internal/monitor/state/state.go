// Package state keeps what the exporter remembers of a node in a directory.
package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/jsonfile"
	"gpu_node_exporter/internal/sys/textfile"

	"golang.org/x/sys/unix"

	"gpu_node_exporter/internal/health"
)

const (
	// Version is that of the file's format. Every earlier one must stay readable.
	Version      = 2
	fileName     = "state.json"
	reserveName  = "state.reserve"
	maxMebibytes = 8
)

// State is the content of the file.
type State struct {
	Version   int              `json:"version"`
	Inventory health.Inventory `json:"inventory"`
	Boot      Boot             `json:"boot"`
}

// Boot is the part that holds only until a reboot.
type Boot struct {
	ID     string            `json:"id"`
	Events model.EventCounts `json:"events"`
	Health health.BootMemory `json:"health"`
}

// Of returns the part for a boot, which is empty for any but the one that was saved.
func (s State) Of(bootID string) Boot {
	if bootID == "" || bootID != s.Boot.ID {
		return Boot{ID: bootID}
	}
	return s.Boot
}

// Load gives an empty State if there is no file yet. After an error the file must not be overwritten.
func Load(dir string) (State, error) {
	path := filepath.Join(dir, fileName)
	content, _, err := readSmall(path)
	if errors.Is(err, fs.ErrNotExist) {
		return State{}, nil
	} else if err != nil {
		return State{}, err
	}
	state, err := parse(content)
	if err != nil {
		return State{}, fmt.Errorf("%s %w", path, err)
	}
	return state, nil
}

func readSmall(path string) (content []byte, written time.Time, err error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, written, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return nil, written, err
	}
	if content, err = jsonfile.ReadAtMost(textfile.Decode(file), maxMebibytes); err != nil {
		return nil, written, fmt.Errorf("%s %w", path, err)
	}
	return content, info.ModTime(), nil
}

func parse(content []byte) (State, error) {
	version, err := jsonfile.Version(content, Version)
	if err != nil {
		return State{}, err
	}
	var state State
	err = json.Unmarshal(content, &state)
	if err == nil && version == 1 {
		err = migrateVersion1(content, &state)
	}
	if err != nil {
		return State{}, jsonfile.Damaged(err)
	}
	return state, nil
}

// Save replaces the file in one step, so that a crash leaves the old or the new.
func Save(dir string, state State) error {
	state.Version = Version
	content, err := json.MarshalIndent(state, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	content = append(content, '\n')
	path, reserve := filepath.Join(dir, fileName), filepath.Join(dir, reserveName)
	if err = replace(path, content); errors.Is(err, unix.ENOSPC) && os.Remove(reserve) == nil {
		err = replace(path, content)
	}
	if err == nil {
		setAside(reserve, 2*len(content))
	}
	return err
}

// setAside takes space for a later save, since a disk often fills just as a node breaks. It is no error if it cannot.
func setAside(path string, bytes int) {
	if file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0o644); err == nil {
		_ = unix.Fallocate(int(file.Fd()), 0, 0, int64(bytes))
		_ = file.Close()
	}
}

func replace(path string, content []byte) error {
	// Only one process writes, and a fixed name leaves no litter after a crash.
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC|unix.O_NOFOLLOW, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}
