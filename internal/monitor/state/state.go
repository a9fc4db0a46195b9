// Package state keeps what the exporter remembers of a node in a folder.
package state

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/source/events"
	"gpu_node_exporter/internal/sys/text"
)

const (
	// Version is that of the file's format. Every earlier one must stay readable.
	Version = 1
	// FileName holds the state; ForgetFileName the parts that were removed on purpose.
	FileName       = "state.json"
	ForgetFileName = "forget"

	maxFileBytes = 8 << 20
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
	Events events.Counts     `json:"events"`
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
	path := filepath.Join(dir, FileName)
	content, err := readSmall(path)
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

func readSmall(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(text.UTF8(file), maxFileBytes+1))
	if len(content) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxFileBytes>>20)
	}
	return content, err
}

func parse(content []byte) (State, error) {
	// The version alone comes first: a newer format may not fit this one's types.
	var header struct{ Version int }
	if err := json.Unmarshal(content, &header); err != nil {
		return State{}, fmt.Errorf("is damaged: %w", err)
	}
	if header.Version < 1 {
		return State{}, errors.New("is damaged: it has no version")
	}
	if header.Version > Version {
		return State{}, fmt.Errorf("is of version %d, from a newer release; this one reads up to %d", header.Version, Version)
	}
	var state State
	if err := json.Unmarshal(content, &state); err != nil {
		return State{}, fmt.Errorf("is damaged: %w", err)
	}
	return state, nil
}

// Writer saves a State when it has changed.
type Writer struct {
	Dir   string
	saved []byte
}

// Save replaces the file in one step, so that a crash leaves the old or the new.
func (w *Writer) Save(state State) error {
	state.Version = Version
	content, err := json.MarshalIndent(state, "", "  ")
	if err != nil || bytes.Equal(content, w.saved) {
		return err
	}
	if err := os.MkdirAll(w.Dir, 0o755); err != nil {
		return err
	}
	// Only one process writes, and a fixed name leaves no litter after a crash.
	path := filepath.Join(w.Dir, FileName)
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC|unix.O_NOFOLLOW, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(append(content, '\n'))
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
		return err
	}
	w.saved = content
	return nil
}

// ReadForget returns the parts that the user has asked to forget.
func ReadForget(dir string) ([]string, error) {
	content, err := readSmall(filepath.Join(dir, ForgetFileName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return strings.Fields(string(content)), err
}

// ClearForget says that the request has been carried out.
func ClearForget(dir string) error {
	return os.Remove(filepath.Join(dir, ForgetFileName))
}
