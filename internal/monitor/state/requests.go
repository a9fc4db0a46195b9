package state

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gpu_node_exporter/internal/model"
)

// A request is a file of its own, so that a command needs neither the lock nor a running exporter.
const (
	// A request of version 1 has no serial, and clears as one does that says that the part was repaired.
	requestVersion = 2
	requestPrefix  = "request-"
	requestSuffix  = ".json"
)

type requestFile struct {
	Version int `json:"version"`
	model.Request
}

// Requests are those that wait, by their files' names.
type Requests map[string]model.Request

// List has the oldest first.
func (r Requests) List() []model.Request {
	return slices.SortedFunc(maps.Values(r), func(a, b model.Request) int { return cmp.Or(cmp.Compare(a.Serial, b.Serial), a.At.Compare(b.At)) })
}

// WriteRequest leaves a request for whoever next checks the node, after those that are waiting.
func WriteRequest(dir string, request model.Request) error {
	waiting, _ := ReadRequests(dir) // one that cannot be read is not carried out either
	for _, earlier := range waiting {
		request.Serial = max(request.Serial, earlier.Serial)
	}
	request.Serial++
	return save(dir, fmt.Sprint(requestPrefix, request.At.UnixNano(), requestSuffix), requestFile{requestVersion, request})
}

// ReadRequests returns those that it can read, and an error for the others.
func ReadRequests(dir string) (requests Requests, failures error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	requests = Requests{}
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, requestPrefix) && strings.HasSuffix(name, requestSuffix) {
			if file, err := loadVersioned[requestFile](filepath.Join(dir, name), requestVersion, maxMebibytes); err == nil {
				file.ID = name
				requests[name] = file.Request
			} else if !errors.Is(err, fs.ErrNotExist) {
				failures = errors.Join(failures, err)
			}
		}
	}
	return requests, failures
}

// RemoveRequest is for one that has been carried out, and whose effect has been saved.
func RemoveRequest(dir, name string) error { return remove(dir, name) }
