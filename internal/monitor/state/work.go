package state

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"gpu_node_exporter/internal/model"
)

const (
	repairName, maintenanceName       = "repair.json", "maintenance.json"
	repairVersion, maintenanceVersion = 1, 1
	repairLockName, repairLogName     = "repair.lock", "repair.log"
	maxAttempts                       = 50
)

type repairFile struct {
	Version int `json:"version"`
	model.Repairs
}

type maintenanceFile struct {
	Version int `json:"version"`
	model.Maintenance
}

// LoadWork returns what it can read, and an error for the rest.
func LoadWork(dir string) (w model.Work, failures error) {
	path := filepath.Join(dir, repairName)
	repairs, err := loadVersioned[repairFile](path, repairVersion, maxMebibytes)
	if err == nil {
		err = validateRepairs(path, repairs.Repairs)
	}
	if err == nil {
		w.Repairs = repairs.Repairs
	} else if !errors.Is(err, fs.ErrNotExist) {
		failures = err
	}
	maintenance, err := loadVersioned[maintenanceFile](filepath.Join(dir, maintenanceName), maintenanceVersion, 1)
	if err == nil {
		w.Maintenance = maintenance.Maintenance
	} else if !errors.Is(err, fs.ErrNotExist) {
		failures = errors.Join(failures, err)
	}
	w.Failure = model.ProblemOf(failures)
	return w, failures
}

// validateRepairs keeps a damaged result from passing for a node that is proven.
func validateRepairs(path string, r model.Repairs) error {
	for i, a := range r.Attempts {
		if a.ID == 0 || !slices.Contains([]model.RepairResult{model.RepairUnfinished, model.Repaired, model.RepairGaveUp}, a.Result) {
			return fmt.Errorf("%s is damaged: attempt %d in its list lacks a valid id or result", path, i+1)
		}
	}
	return nil
}

// SaveRepairs is for the holder of LockRepairs.
func SaveRepairs(dir string, r model.Repairs) error {
	r.Attempts = r.Attempts[max(0, len(r.Attempts)-maxAttempts):]
	return save(dir, repairName, repairFile{repairVersion, r})
}

func SaveMaintenance(dir string, m model.Maintenance) error {
	return save(dir, maintenanceName, maintenanceFile{maintenanceVersion, m})
}

// ErrRepairRunning is returned while another process has the lock.
var ErrRepairRunning = errors.New("another repair is running on this node")

// LockRepairs holds until the last process that has the file open has ended. The file is private, so that no other user can hold it.
func LockRepairs(dir string) (*os.File, error) {
	file, err := os.OpenFile(filepath.Join(dir, repairLockName), os.O_RDWR|os.O_CREATE|unix.O_NOFOLLOW|unix.O_NONBLOCK, private)
	if err != nil {
		return nil, err
	}
	if err = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
		return file, nil
	}
	if _ = file.Close(); errors.Is(err, unix.EWOULDBLOCK) {
		return nil, ErrRepairRunning
	}
	return nil, fmt.Errorf("locking %s: %w", file.Name(), err)
}

// CreateRepairLog returns the file for the output of a repair that nobody watches.
func CreateRepairLog(dir string) (*os.File, error) {
	if err := remove(dir, repairLogName); err != nil {
		return nil, err
	}
	return os.OpenFile(filepath.Join(dir, repairLogName), os.O_WRONLY|os.O_CREATE|os.O_EXCL, public)
}
