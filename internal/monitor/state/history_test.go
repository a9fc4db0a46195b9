package state

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"testing"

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
			if content, _, err := readFile(path, 1); err != nil || json.Unmarshal(content, &files[i]) != nil {
				t.Fatal(path, err)
			}
		}
		if !holds(files[0], files[1]) {
			t.Errorf("a trip through this release loses a part of %s", name)
		}
	}
	if after := history.After(requests.List()).Incidents; !after[0].Cleared.IsZero() || after[1].Cleared.IsZero() {
		t.Errorf("the request clears the wrong incidents: %+v", after)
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
