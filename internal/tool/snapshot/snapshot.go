// Package snapshot saves all that the checks see of a node, so that they can be run again on any machine.
package snapshot

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/checks"
	"gpu_node_exporter/internal/health/inventory"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/jsonfile"
	"gpu_node_exporter/internal/sys/textfile"
)

const (
	// Version is that of the format. Every earlier one must stay readable.
	Version = 1
	// maxMebibytes is a hundred times what the readings of an 8-GPU node take.
	maxMebibytes = 16
	// maxLastMinutes take up to a third of that.
	maxLastMinutes = 16
)

type File struct {
	Version int `json:"version"`
	// Exporter is the release that wrote it.
	Exporter string          `json:"exporter_version,omitempty"`
	Redacted bool            `json:"redacted"`
	Options  *health.Options `json:"options"`
	// Memory is as it was before the readings.
	Memory   *health.Memory  `json:"memory"`
	Readings *model.Snapshot `json:"readings"`
	// LastMinutes is by the id of an incident in the memory's history.
	LastMinutes map[uint64]model.LastMinute `json:"last_minutes,omitempty"`
}

// WithLastMinute returns the incidents whose last minutes a snapshot has room for: the latest of GPUs.
func WithLastMinute(history model.History) []model.Incident {
	ofGPUs := slices.DeleteFunc(slices.Clone(history.Incidents), func(i model.Incident) bool { return i.Part.Kind != model.KindGPU })
	return ofGPUs[max(0, len(ofGPUs)-maxLastMinutes):]
}

// Evaluate runs this release's checks.
func (f *File) Evaluate() *model.Evaluation {
	result, _ := health.Evaluate(checks.All, f.Readings, *f.Memory, *f.Options)
	return &model.Evaluation{Snapshot: f.Readings, Health: result}
}

// Write writes JSON, gzipped if asked.
func (f *File) Write(w io.Writer, gzipped bool) error {
	if gzipped {
		packer := gzip.NewWriter(w)
		return errors.Join(f.Write(packer, false), packer.Close())
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(f)
}

// Read takes a snapshot, gzipped or not. name is for errors.
func Read(name string, r io.Reader) (*File, error) {
	plain, err := textfile.Open(r)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	content, err := jsonfile.ReadAtMost(plain, maxMebibytes)
	var f *File
	if err == nil {
		f, err = parse(content)
	}
	if err != nil {
		return nil, fmt.Errorf("%s %w", name, err)
	}
	f.Memory.Boot.Migrate()
	f.Memory.History.Migrate()
	return f, nil
}

func parse(content []byte) (*File, error) {
	if _, err := jsonfile.Version(content, Version); err != nil {
		return nil, err
	}
	var stored struct {
		File
		Options *storedOptions `json:"options"`
	}
	decoder := json.NewDecoder(bytes.NewReader(content))
	// To skip a field would be to check the node without it.
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&stored); err != nil {
		return nil, fmt.Errorf("is damaged, from a newer release, or not a snapshot: %w", err)
	}
	f := &stored.File
	if stored.Options != nil {
		f.Options = &stored.Options.Options
	}
	if err := f.validate(); err != nil {
		return nil, jsonfile.Damaged(err)
	}
	f.migrateForget(stored.Options.Forget)
	return f, nil
}

// storedOptions also has the names that were waiting in the forget file of an earlier release.
type storedOptions struct {
	health.Options
	Forget []string `json:"forget"`
}

func (f *File) migrateForget(names []string) {
	if len(names) == 0 {
		return
	}
	request, targets := model.Request{Command: model.Forget, At: f.Readings.Time, BootID: f.Readings.Host.BootID}, f.targets()
	for _, name := range names {
		request.All = request.All || strings.EqualFold(name, inventory.ForgetAll)
		request.Targets = append(request.Targets, inventory.Named(name, targets)...)
	}
	f.Options.Requests = append(f.Options.Requests, request)
}

// targets lists the parts and ports that the node has or misses.
func (f *File) targets() []model.Target {
	_, memory := health.Evaluate(checks.All, f.Readings, *f.Memory, *f.Options)
	return memory.Inventory.Targets()
}
