// Package state keeps what the exporter remembers of a node in a directory.
package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/jsonfile"
)

const (
	// Version is that of the file's format. Every earlier one must stay readable.
	Version      = 2
	fileName     = "state.json"
	maxMebibytes = 8
)

// State is the content of the file.
type State struct {
	Version   int                 `json:"version"`
	Inventory inventory.Inventory `json:"inventory"`
	Boot      Boot                `json:"boot"`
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

// Load returns an empty State if there is no file yet. After an error the file must not be overwritten.
func Load(dir string) (State, error) {
	path := filepath.Join(dir, fileName)
	content, err := readFile(path, maxMebibytes)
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
	state.Boot.Health.Migrate()
	return state, nil
}

// Save replaces the file in one step, so that a crash leaves the old or the new.
func Save(dir string, state State) error {
	state.Version = Version
	return save(dir, fileName, state)
}
