package state

import (
	"path/filepath"
	"time"
)

// Each scheduler's hook has a file for what one run leaves for the next. One that cannot be read counts as empty.
const (
	hooksVersion            = 1
	slurmName, detectorName = "slurm.json", "detector.json"
	// brakeLife keeps the brake from showing for ever on a node whose hooks no longer run.
	brakeLife = time.Hour
)

type SlurmProgress struct {
	// HealthySince is the first of the runs since which a node that we drained has always been healthy.
	HealthySince time.Time `json:"healthy_since,omitzero"`
	BootTime     time.Time `json:"boot_time,omitzero"`
	// DrainedFor is the check for which a hook has drained the node.
	DrainedFor string `json:"drained_for,omitempty"`
	// Refused is set once the prolog has failed on purpose.
	Refused bool `json:"refused,omitempty"`
	// Brake is set while the node is unhealthy, and in service only because too many others are drained.
	Brake *DrainCount `json:"brake,omitempty"`
}

// DrainCount is the size of a cluster, and its nodes that the hooks have drained.
type DrainCount struct {
	Nodes   int      `json:"nodes"`
	Drained []string `json:"drained"`
}

type slurmFile struct {
	Version int       `json:"version"`
	Saved   time.Time `json:"saved,omitzero"`
	SlurmProgress
}

// LoadSlurmProgress returns what the last run of a hook has saved.
func LoadSlurmProgress(dir string) SlurmProgress {
	file, err := loadVersioned[slurmFile](filepath.Join(dir, slurmName), hooksVersion, 1)
	if err != nil {
		return SlurmProgress{}
	}
	if time.Since(file.Saved).Abs() > brakeLife {
		file.Brake = nil
	}
	return file.SlurmProgress
}

// SaveSlurmProgress leaves no file if there is nothing to remember.
func SaveSlurmProgress(dir string, p SlurmProgress) error {
	if p == (SlurmProgress{}) {
		return remove(dir, slurmName)
	}
	return save(dir, slurmName, slurmFile{hooksVersion, time.Now(), p})
}

type detectorFile struct {
	Version int    `json:"version"`
	Problem string `json:"problem"`
}

// LoadDetectorProblem returns the problem that was last reported to node-problem-detector, or "".
func LoadDetectorProblem(dir string) string {
	file, _ := loadVersioned[detectorFile](filepath.Join(dir, detectorName), hooksVersion, 1)
	return file.Problem
}

// SaveDetectorProblem takes "" for a healthy node.
func SaveDetectorProblem(dir, problem string) error {
	if problem == "" {
		return remove(dir, detectorName)
	}
	return save(dir, detectorName, detectorFile{hooksVersion, problem})
}
