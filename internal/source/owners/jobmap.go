package owners

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/sysfs"
	"gpu_node_exporter/internal/sys/text"
	"gpu_node_exporter/internal/sys/textfile"
)

// These limits are dcgm-exporter's, whose directory this is.
const (
	maxJobFileBytes = 64 << 10
	maxJobIDBytes   = 256
	maxJobsPerFile  = 64
	// maxJobFiles is far above 16 GPUs of 7 instances.
	maxJobFiles = 1024
)

// jobFileName is a GPU's index, and perhaps the id of a GPU instance.
var jobFileName = regexp.MustCompile(`^\d{1,4}(\.\d{1,4})?$`)

// jobMap holds the job ids of each file.
type jobMap struct {
	ids      map[string][]string
	problems map[string]error
}

func readJobMap(dir string) (jobMap, error) {
	m := jobMap{ids: map[string][]string{}, problems: map[string]error{}}
	if dir == "" {
		return m, nil
	}
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) { // no prolog has run yet
		return m, nil
	}
	// A symlink could put the lines of any file into labels.
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return !e.Type().IsRegular() || !jobFileName.MatchString(e.Name()) })
	if len(entries) > maxJobFiles {
		return m, fmt.Errorf("%s has more than %d job files", dir, maxJobFiles)
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		content, err := sysfs.Bytes(path, maxJobFileBytes+1)
		if err == nil {
			m.ids[entry.Name()], err = parseJobFile(content)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			m.problems[path] = err
		}
	}
	return m, err
}

func parseJobFile(content []byte) ([]string, error) {
	if len(content) > maxJobFileBytes {
		return nil, fmt.Errorf("longer than %d bytes", maxJobFileBytes)
	}
	decoded, err := io.ReadAll(textfile.Decode(bytes.NewReader(content)))
	if err != nil {
		return nil, err
	}
	var ids []string
	for line := range strings.FieldsFuncSeq(string(decoded), func(r rune) bool { return r == '\n' || r == '\r' }) {
		switch id := strings.TrimSpace(line); {
		case id == "":
		case len(id) > maxJobIDBytes:
			return nil, fmt.Errorf("a job id is longer than %d bytes", maxJobIDBytes)
		case len(ids) == maxJobsPerFile:
			return nil, fmt.Errorf("more than %d jobs", maxJobsPerFile)
		default:
			ids = append(ids, text.Printable(id))
		}
	}
	return ids, nil
}

func (m jobMap) jobs(gpus []gpuNames) []model.Job {
	var jobs []model.Job
	for _, name := range slices.Sorted(maps.Keys(m.ids)) {
		index, instance, _ := strings.Cut(name, ".")
		if i := slices.IndexFunc(gpus, func(g gpuNames) bool { return g.Index == index }); i >= 0 {
			for _, id := range m.ids[name] {
				jobs = append(jobs, model.Job{Address: gpus[i].Address, GPUInstance: instance, ID: id, Source: "job_map"})
			}
		}
	}
	return jobs
}
