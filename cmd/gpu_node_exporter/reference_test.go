package main

import (
	"cmp"
	"encoding"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kingpin/v2"

	"gpu_node_exporter/internal/diag"
	"gpu_node_exporter/internal/diag/stress"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/repair"
	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/tool/bisect"
	"gpu_node_exporter/internal/tool/fleet"
	"gpu_node_exporter/internal/tool/history"
	"gpu_node_exporter/internal/tool/job"
	"gpu_node_exporter/internal/tool/logs"
	"gpu_node_exporter/internal/tool/report"
	"gpu_node_exporter/internal/tool/topo"
	"gpu_node_exporter/internal/verdict"
)

func TestTheReferenceOfCommandsIsCurrent(t *testing.T) {
	app, runners := newApplication()
	var page strings.Builder
	writeFlags := func(flags []*kingpin.FlagModel) {
		if flags = visible(flags); len(flags) > 0 {
			page.WriteString("\n| Flag | Meaning |\n|---|---|\n")
		}
		for _, row := range flagRows(flags) {
			fmt.Fprintf(&page, "| `%s` | %s |\n", strings.ReplaceAll(row[0], "|", `\|`), strings.ReplaceAll(row[1], "|", `\|`))
		}
	}
	page.WriteString("# Commands and flags\n\n<!-- make generate writes this page from the program's own help. -->\n\n" +
		"A flag is shown with its default, if it has one. Every command accepts the [common flags](#common-flags).\n")
	for _, task := range tasks {
		fmt.Fprintf(&page, "\n## %s\n", task.Title)
		for _, cmd := range commandsOf(app.Model(), task) {
			delete(runners, cmd.FullCommand)
			fmt.Fprintf(&page, "\n### %s\n\n%s\n\n    %s %s %s\n", cmd.FullCommand, cmd.Help, program, cmd.FullCommand, synopsis(cmd))
			for _, arg := range cmd.Args {
				fmt.Fprintf(&page, "\n`%s`: %s\n", strings.ToUpper(arg.Name), arg.Help)
			}
			writeFlags(cmd.Flags)
		}
	}
	page.WriteString("\n## Common flags\n")
	writeFlags(app.Model().Flags)
	harness.Golden(t, "docs/commands.md", page.String())
	for name := range runners {
		t.Errorf("%s belongs to no task, so the help does not list it", name)
	}
}

// shapes describes each struct once, in the order in which they are met.
type shapes struct{ met []reflect.Type }

func nameOf(t reflect.Type) string { return path.Base(t.PkgPath()) + "." + t.Name() }

func (s *shapes) describe(t reflect.Type) string {
	switch {
	case t.Kind() == reflect.Pointer:
		return s.describe(t.Elem())
	case t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return ""
	case t.Kind() == reflect.Slice || t.Kind() == reflect.Array:
		return strings.TrimSuffix("list of "+s.describe(t.Elem()), " of ")
	case t.Kind() == reflect.Map:
		return strings.TrimSuffix("map of "+s.describe(t.Elem()), " of ")
	case t.Kind() != reflect.Struct:
		return ""
	case !slices.Contains(s.met, t):
		s.met = append(s.met, t)
	}
	return fmt.Sprintf("[%s](#%s)", nameOf(t), strings.ToLower(strings.ReplaceAll(nameOf(t), ".", "")))
}

func (s *shapes) fieldsOf(t reflect.Type) (fields []string) {
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case field.Anonymous && name == "":
			fields = append(fields, s.fieldsOf(field.Type)...)
		case field.IsExported() && name != "-":
			fields = append(fields, strings.TrimSuffix(fmt.Sprintf("`%s` (%s)", cmp.Or(name, field.Name), s.describe(field.Type)), " ()"))
		}
	}
	return fields
}

func TestTheReferenceOfJSONIsCurrent(t *testing.T) {
	var page strings.Builder
	page.WriteString("# JSON formats\n\n<!-- make generate writes this page from the program's own types. -->\n\n" +
		"These are the fields of `--format=json`. Each document has a `version`, and later releases may add fields to it. " +
		"A value that is not known is left out, and units are base units such as bytes and seconds.\n\n| Command | Prints |\n|---|---|\n")
	var s shapes
	for _, document := range []struct {
		command string
		shape   reflect.Type
	}{
		{"`check`, and the route `/-/verdict`", reflect.TypeFor[verdict.Verdict]()}, {"`history`", reflect.TypeFor[history.Listing]()},
		{"`job`", reflect.TypeFor[job.Report]()}, {"`logs`", reflect.TypeFor[logs.Summary]()}, {"`topo`", reflect.TypeFor[topo.Map]()},
		{"`repair`", reflect.TypeFor[repair.Result]()}, {"`diag`", reflect.TypeFor[diag.Result]()},
		{"`fleet status`", reflect.TypeFor[fleet.Status]()}, {"`fleet history`", reflect.TypeFor[fleet.History]()},
		{"`fleet diff`", reflect.TypeFor[fleet.Diff]()}, {"`fleet bisect`", reflect.TypeFor[bisect.Result]()},
		{"`report`", reflect.TypeFor[report.Report]()}, {"`stress`", reflect.TypeFor[stress.Result]()},
		{"A line of `jobs.jsonl`", reflect.TypeFor[model.JobRecord]()},
	} {
		fmt.Fprintf(&page, "| %s | %s |\n", document.command, s.describe(document.shape))
	}
	for i := 0; i < len(s.met); i++ { //nolint:intrange // Listing a type's fields adds their types.
		fmt.Fprintf(&page, "\n## %s\n\n%s\n", nameOf(s.met[i]), strings.Join(s.fieldsOf(s.met[i]), ", "))
	}
	harness.Golden(t, "docs/formats.md", page.String())
}
