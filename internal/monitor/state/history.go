package state

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/jsonfile"
)

const (
	// HistoryVersion is that of the history's files. Every earlier one must stay readable.
	HistoryVersion      = 1
	historyName         = "history.json"
	lastMinuteName      = "incident-%d.json.gz"
	maxHistoryMebibytes = 32
)

type historyFile struct {
	Version int `json:"version"`
	model.History
}

type lastMinuteFile struct {
	Version int `json:"version"`
	model.LastMinute
}

// LoadHistory returns an empty one if there is no file yet. After an error the file must not be overwritten.
func LoadHistory(dir string) (model.History, error) {
	path := filepath.Join(dir, historyName)
	file, err := loadVersioned[historyFile](path, HistoryVersion, maxHistoryMebibytes)
	if errors.Is(err, fs.ErrNotExist) {
		return model.History{}, nil
	} else if err != nil {
		return model.History{}, err
	}
	if err := file.Validate(); err != nil {
		return model.History{}, fmt.Errorf("%s %w", path, jsonfile.Damaged(err))
	}
	file.Migrate()
	return file.History, nil
}

// SaveHistory also removes the last minutes of the incidents that are gone.
func SaveHistory(dir string, history model.History) error {
	if history.Incidents == nil {
		history.Incidents = []model.Incident{}
	}
	if err := save(dir, historyName, historyFile{HistoryVersion, history}); err != nil {
		return err
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		var id uint64
		if _, err := fmt.Sscanf(entry.Name(), lastMinuteName, &id); err == nil && !slices.ContainsFunc(history.Incidents, func(i model.Incident) bool { return i.ID == id }) {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
	return nil
}

func lastMinutePath(dir string, id uint64) string {
	return filepath.Join(dir, fmt.Sprintf(lastMinuteName, id))
}

// SaveLastMinute takes none of the space that is set aside, which is for what matters more.
func SaveLastMinute(dir string, id uint64, minute model.LastMinute) error {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(packer).Encode(lastMinuteFile{HistoryVersion, minute}), packer.Close()); err != nil {
		return err
	}
	return replace(lastMinutePath(dir, id), packed.Bytes(), public)
}

// LoadLastMinutes returns by id those that the incidents have. A bad file costs only its own, and is named in the error.
func LoadLastMinutes(dir string, incidents []model.Incident) (minutes map[uint64]model.LastMinute, failures error) {
	minutes = map[uint64]model.LastMinute{}
	for _, incident := range incidents {
		if file, err := loadVersioned[lastMinuteFile](lastMinutePath(dir, incident.ID), HistoryVersion, maxMebibytes); err == nil {
			minutes[incident.ID] = file.LastMinute
		} else if !errors.Is(err, fs.ErrNotExist) {
			failures = errors.Join(failures, err)
		}
	}
	return minutes, failures
}
