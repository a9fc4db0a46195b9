package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kingpin/v2"

	"gpu_node_exporter/collector"
	"gpu_node_exporter/internal/diag"
	"gpu_node_exporter/internal/diag/stress"
	"gpu_node_exporter/internal/health/checks"
	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/tool/history"
	"gpu_node_exporter/internal/tool/logs"
	"gpu_node_exporter/internal/tool/report"
	"gpu_node_exporter/internal/tool/topo"
	"gpu_node_exporter/internal/verdict"
)

const repository = "../../"

// Users have written scripts, queries and routes against every line of this file. Add to it at a release; never remove.
func TestEveryReleasedNameRemains(t *testing.T) {
	current := slices.Concat(commandLine(), metrics(), checkNames(), documents(), rules(t), dashboards(t))
	for name := range strings.Lines(read(t, repository+"fixtures/released.txt")) {
		if name = strings.TrimSpace(name); !slices.Contains(current, name) {
			t.Errorf("gone or changed: %s", name)
		}
	}
}

func read(t *testing.T, path string) string { return string(harness.Must(os.ReadFile(path))(t)) }

func commandLine() (names []string) {
	app, _ := newApplication()
	add := func(command string, flags []*kingpin.FlagModel) {
		for _, flag := range flags {
			if flag.Hidden {
				continue
			}
			names = append(names, fmt.Sprintf("flag %s --%s %q", command, flag.Name, flag.Default))
			if flag.Short != 0 {
				names = append(names, fmt.Sprintf("flag %s -%c", command, flag.Short))
			}
		}
	}
	add("*", app.Model().Flags)
	for _, command := range app.Model().FlattenedCommands() {
		names = append(names, "command "+command.FullCommand)
		add(command.FullCommand, command.Flags)
	}
	return names
}

// metrics lists each with all its labels, since one more would break a join.
func metrics() (names []string) {
	all := slices.Clone(collector.ScrapeMetrics)
	for _, c := range collector.All {
		all = append(all, c.Metrics()...)
	}
	for _, m := range all {
		names = append(names, fmt.Sprintf("metric %s %s %s", m.Name, m.Type, slices.Sorted(slices.Values(m.Labels))))
	}
	return names
}

func checkNames() (names []string) {
	for _, check := range checks.All {
		names = append(names, "check "+check.Name)
	}
	return names
}

func documents() []string {
	return slices.Concat(
		jsonFields("json check ", reflect.TypeFor[verdict.Verdict]()), jsonFields("json topo ", reflect.TypeFor[topo.Map]()),
		jsonFields("json logs ", reflect.TypeFor[logs.Summary]()), jsonFields("json report ", reflect.TypeFor[report.Report]()),
		jsonFields("json stress ", reflect.TypeFor[stress.Result]()), jsonFields("json history ", reflect.TypeFor[history.Listing]()),
		jsonFields("json diag ", reflect.TypeFor[diag.Result]()))
}

// jsonFields lists the path to each field. A type that holds itself is entered once.
func jsonFields(path string, t reflect.Type, entered ...reflect.Type) (names []string) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || slices.Contains(entered, t) {
		return nil
	}
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case field.Anonymous && name == "":
			names = append(names, jsonFields(path, field.Type, entered...)...)
		case field.IsExported() && name != "-":
			names = append(names, path+"."+name)
			names = append(names, jsonFields(path+"."+name, field.Type, append(entered, t)...)...)
		}
	}
	return names
}

var ruleName = regexp.MustCompile(`(?m)^ *- (alert|record): (\S+)$`)

func rules(t *testing.T) (names []string) {
	for _, path := range harness.Must(filepath.Glob(repository + "alerts/*.rules.yml"))(t) {
		for _, match := range ruleName.FindAllStringSubmatch(read(t, path), -1) {
			names = append(names, match[1]+" "+match[2])
		}
	}
	return slices.Compact(names)
}

func dashboards(t *testing.T) (names []string) {
	for _, path := range harness.Must(filepath.Glob(repository + "dashboards/*.json"))(t) {
		var dashboard struct{ UID string }
		harness.Check(t, json.Unmarshal([]byte(read(t, path)), &dashboard))
		names = append(names, "dashboard "+dashboard.UID)
	}
	return names
}
