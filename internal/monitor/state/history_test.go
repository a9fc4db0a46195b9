package state

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	incidents "gpu_node_exporter/internal/health/history"
	"gpu_node_exporter/internal/model"
)

// holds reports whether all of a decoded JSON value is in another.
func holds(all, some any) bool {
	switch some := some.(type) {
	case map[string]any:
		object, _ := all.(map[string]any)
		for key, value := range some {
			if kept, found := object[key]; !found || !holds(kept, value) {
				return false
			}
		}
		return true
	case []any:
		list, _ := all.([]any)
		for i := range some {
			if len(list) != len(some) || !holds(list[i], some[i]) {
				return false
			}
		}
		return true
	default:
		return reflect.DeepEqual(all, some)
	}
}

func TestHistoryOfVersion1OpensWhole(t *testing.T) {
	const sample = "../../../fixtures/history/version-1"
	history, historyErr := LoadHistory(sample)
	minutes, minutesErr := LoadLastMinutes(sample, history.Incidents)
	requests, requestsErr := ReadRequests(sample)
	dir := t.TempDir()
	if historyErr != nil || minutesErr != nil || requestsErr != nil || SaveHistory(dir, history) != nil || SaveLastMinute(dir, 1, minutes[1]) != nil {
		t.Fatal(historyErr, minutesErr, requestsErr)
	}
	for _, name := range []string{historyName, "incident-1.json.gz"} {
		var files [2]any
		for i, path := range []string{filepath.Join(dir, name), filepath.Join(sample, name)} {
			if content, err := readFile(path, 1); err != nil || json.Unmarshal(content, &files[i]) != nil {
				t.Fatal(path, err)
			}
		}
		if !holds(files[0], files[1]) {
			t.Errorf("a trip through this release loses a part of %s", name)
		}
	}
	if after := incidents.Apply(history, requests.List()).Incidents; !after[0].Cleared.IsZero() || after[1].Cleared.IsZero() {
		t.Errorf("the request clears the wrong incidents: %+v", after)
	}
}

func TestARequestOfVersion2KeepsTheCountOfRepeats(t *testing.T) {
	history, historyErr := LoadHistory("../../../fixtures/history/version-1")
	requests, requestsErr := ReadRequests("../../../fixtures/history/request-version-2")
	if historyErr != nil || requestsErr != nil || len(requests) != 1 {
		t.Fatal(historyErr, requestsErr, requests)
	}
	if seen := requests.List()[0].Seen; seen == nil || seen.LastIncident != history.LastID || len(seen.GPUs) != 8 || len(seen.Ports) != 9 {
		t.Errorf("what it saw of the node is %+v", seen)
	}
	if after := incidents.Apply(history, requests.List()).Incidents; !after[1].Cleared.IsZero() {
		t.Errorf("the request has cleared %+v", after[1])
	}
}

func TestALastMinuteGoesWithItsIncident(t *testing.T) {
	dir := t.TempDir()
	for id := range uint64(3) {
		if err := SaveLastMinute(dir, id, model.LastMinute{}); err != nil {
			t.Fatal(err)
		}
	}
	if err := SaveHistory(dir, model.History{Incidents: []model.Incident{{ID: 1}}}); err != nil {
		t.Fatal(err)
	}
	for id := range uint64(3) {
		if _, err := os.Stat(lastMinutePath(dir, id)); (err == nil) != (id == 1) {
			t.Errorf("%d: %v", id, err)
		}
	}
}

func TestRequestsKeepTheirOrderWhenTheClockStepsBack(t *testing.T) {
	dir, now := t.TempDir(), time.Now()
	for i, command := range []string{model.Diag, model.Clear, model.Forget} {
		if err := WriteRequest(dir, model.Request{Command: command, At: now.Add(-time.Duration(i) * time.Hour)}); err != nil {
			t.Fatal(err)
		}
	}
	requests, err := ReadRequests(dir)
	if list := requests.List(); err != nil || len(list) != 3 || list[0].Command != model.Diag || list[2].Command != model.Forget {
		t.Errorf("%+v, %v", list, err)
	}
}
