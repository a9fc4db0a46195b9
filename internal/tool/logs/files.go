package logs

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"sync"

	"gpu_node_exporter/internal/sys/textfile"
	"gpu_node_exporter/internal/tool/logs/flight"
)

// maxReaders bounds the memory of the dumps that are being decoded.
const maxReaders = 8

// ReadFiles takes logs, dumps and directories of dumps. A file that cannot be read costs only its own part, and is named in the summary.
func (d *Digest) ReadFiles(paths []string) {
	var dumps []string
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			found, err := dumpsIn(path)
			dumps = append(dumps, found...)
			d.NoteError(err)
		} else if err == nil && info.Mode().IsRegular() && isDump(path) {
			dumps = append(dumps, path)
		} else {
			d.NoteError(d.scanFile(path))
		}
	}
	d.readDumps(dumps)
}

func (d *Digest) scanFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if err := d.Scan(path, file); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// withContent undoes gzip.
func withContent(path string, use func(io.Reader) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	content, err := textfile.Open(file)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if err := use(content); err != nil {
		return fmt.Errorf("%s %w", path, err)
	}
	return nil
}

func isDump(path string) bool {
	var head []byte
	_ = withContent(path, func(r io.Reader) error { // whoever reads the file reports the error
		head, _ = bufio.NewReaderSize(r, flight.HeadBytes).Peek(flight.HeadBytes)
		return nil
	})
	return flight.IsDump(path, head)
}

var digits = regexp.MustCompile(`\d+`)

// dumpsIn also looks in the directories below, which may be one for each node. A file that is named like the dumps is taken for one, so that damage is reported.
func dumpsIn(dir string) (paths []string, failures error) {
	patterns := map[string]bool{}
	patternOf := func(path string) string { return digits.ReplaceAllString(filepath.Base(path), "0") }
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		path := filepath.Join(dir, name)
		if _, hasRank := flight.RankOf(name); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", dir, err))
		} else if info, err := os.Stat(path); hasRank && err == nil && info.Mode().IsRegular() {
			paths, patterns[patternOf(path)] = append(paths, path), patterns[patternOf(path)] || isDump(path)
		}
		if len(paths) > flight.MaxDumps {
			return fmt.Errorf("%s has more than %d dumps", dir, flight.MaxDumps)
		}
		return nil
	})
	paths = slices.DeleteFunc(paths, func(path string) bool { return !patterns[patternOf(path)] })
	switch {
	case err != nil:
		return nil, err
	case len(paths) == 0 && failures == nil:
		return nil, fmt.Errorf("%s is a directory with no Flight Recorder dump, whose name would end in its rank; name logs one by one", dir)
	default:
		return paths, failures
	}
}

func (d *Digest) readDumps(paths []string) {
	traces, failures := make([]*flight.Trace, len(paths)), make([]error, len(paths))
	turns := make(chan struct{}, min(runtime.GOMAXPROCS(0), maxReaders))
	var wg sync.WaitGroup
	for i, path := range paths {
		turns <- struct{}{}
		wg.Go(func() {
			defer func() { <-turns }()
			failures[i] = withContent(path, func(r io.Reader) (err error) {
				traces[i], err = flight.Read(path, r)
				return err
			})
		})
	}
	wg.Wait()
	for i, trace := range traces {
		if d.NoteError(failures[i]); trace == nil {
			continue
		}
		if err := d.dumps.Add(trace); err != nil {
			d.NoteError(fmt.Errorf("%s %w", paths[i], err))
		}
		d.readAny = true
	}
}
