package state

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/textfile"
)

// The file of jobs has a line of JSON for each record, and is only appended to, so that a job costs no rewrite of all the others.
// A later line of a stay replaces the earlier ones.
const (
	// JobsVersion is on each line. Every earlier one must stay readable.
	JobsVersion = 1
	jobsName    = "jobs.jsonl"
	// MaxJobs and jobsLife are what is kept.
	MaxJobs  = 10_000
	jobsLife = 30 * 24 * time.Hour
	// maxAgeStep is the most that the time between two records adds to the age of older ones, so that a step of the clock cannot expire them.
	maxAgeStep       = 24 * time.Hour
	maxJobLineBytes  = 1 << 20
	maxJobsMebibytes = 256
)

type jobLine struct {
	Version int `json:"version"`
	model.JobRecord
}

// AppendJobs starts each record on a new line, so that one which a crash has torn spoils no other.
func AppendJobs(dir string, records []model.JobRecord) error {
	var lines []byte
	for _, record := range records {
		line, err := json.Marshal(jobLine{JobsVersion, record})
		if err != nil {
			return err
		}
		lines = append(append(lines, '\n'), line...)
	}
	file, err := os.OpenFile(filepath.Join(dir, jobsName), os.O_WRONLY|os.O_CREATE|os.O_APPEND|unix.O_NOFOLLOW|unix.O_NONBLOCK, public)
	if err != nil {
		return err
	}
	_, err = file.Write(lines)
	return errors.Join(err, file.Sync(), file.Close())
}

// eachJobLine passes nothing if there is no file.
func eachJobLine(dir string, take func(line []byte)) error {
	path := filepath.Join(dir, jobsName)
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err != nil || info.Size() > maxJobsMebibytes<<20 {
		return errors.Join(err, fmt.Errorf("%s is larger than %d MiB", path, maxJobsMebibytes))
	}
	lines := bufio.NewScanner(textfile.Decode(file))
	for lines.Buffer(nil, maxJobLineBytes); lines.Scan(); {
		if line := bytes.Trim(lines.Bytes(), " \t\x00"); len(line) > 0 {
			take(line)
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// LoadJobs returns the records that match, in the order of the file. It decodes only the lines that have the name in them, if one is given.
// If one of those cannot be read, it returns the others and an error.
func LoadJobs(dir, name string, matches func(model.JobRecord) bool) (records []model.JobRecord, failure error) {
	quoted, _ := json.Marshal(name) // a string cannot fail
	// The pods of a job have its name, and then a dash.
	ofPods := append(slices.Clone(quoted[:len(quoted)-1]), '-')
	err := eachJobLine(dir, func(content []byte) {
		if name != "" && !bytes.Contains(content, quoted) && !bytes.Contains(content, ofPods) {
			return
		}
		var line jobLine
		switch err := json.Unmarshal(content, &line); {
		case line.Version > JobsVersion:
			failure = fmt.Errorf("%s has a record of version %d, from a newer release; this one reads up to %d", filepath.Join(dir, jobsName), line.Version, JobsVersion)
		case err != nil || line.Version < 1 || line.Start.IsZero():
			failure = fmt.Errorf("%s has a damaged record of this job", filepath.Join(dir, jobsName))
		case matches(line.JobRecord):
			records = append(records, line.JobRecord)
		}
	})
	return records, errors.Join(err, failure)
}

// CompactJobs drops the lines that later ones have replaced, and those past the limits. A line that it cannot read stays until it is as old as those.
func CompactJobs(dir string) error {
	type entry struct {
		content []byte
		last    time.Time
	}
	var entries []entry
	places := map[model.Stay]int{}
	err := eachJobLine(dir, func(content []byte) {
		var head struct {
			model.Owner
			Start, Last time.Time
		}
		if json.Unmarshal(content, &head) == nil && !head.Start.IsZero() {
			stay := model.Stay{Owner: head.Owner, StartNanos: head.Start.UnixNano()}
			if earlier, replaced := places[stay]; replaced {
				entries[earlier].content = nil
			}
			places[stay] = len(entries)
		}
		entries = append(entries, entry{bytes.Clone(content), head.Last})
	})
	var kept [][]byte
	var age time.Duration
	var newer time.Time
	for _, e := range slices.Backward(entries) {
		if !e.last.IsZero() && e.content != nil {
			if !newer.IsZero() {
				age += min(max(newer.Sub(e.last), 0), maxAgeStep)
			}
			newer = e.last
		}
		if e.content != nil && len(kept) < MaxJobs && age <= jobsLife+maxAgeStep {
			kept = append(kept, e.content)
		}
	}
	if err != nil || len(kept) == len(entries) {
		return err
	}
	slices.Reverse(kept)
	return replace(filepath.Join(dir, jobsName), bytes.Join(kept, []byte{'\n'}), public)
}
