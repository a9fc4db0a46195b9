package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func parseLine(line string) (string, error) {
	app, _ := newApplication()
	return parse(app, strings.Fields(line))
}

func TestEveryFlagIsNamedInItsErrors(t *testing.T) {
	app, _ := newApplication()
	for _, cmd := range app.Model().FlattenedCommands() {
		for _, flag := range visible(slices.Concat(cmd.Flags, app.Model().Flags)) {
			var mistakes []string
			if flag.IsBoolFlag() || flag.Value.Set("(") != nil {
				mistakes = append(mistakes, "=(")
			}
			if !flag.IsBoolFlag() {
				mistakes = append(mistakes, "", " --log.level=info")
			}
			for _, mistake := range mistakes {
				line := fmt.Sprintf("%s --%s%s", cmd.FullCommand, flag.Name, mistake)
				if _, err := parseLine(line); err == nil || !strings.Contains(err.Error(), "--"+flag.Name) {
					t.Errorf("%s: %v", line, err)
				}
			}
		}
	}
}

func TestEachWayToSpellAFlagIsAccepted(t *testing.T) {
	for line, want := range map[string]string{
		"": "serve", "--no-collector.gpu --path.state check": "serve", "--expect.gpus=8.0 --web.listen-address :1 --web.listen-address :2": "serve",
		"--path.state dir check -v --from -": "check", "check --no-verbose --timeout=1d": "check", "logs a --expect.gpus 8 - b": "logs",
		"snapshot -ofile": "snapshot", "record -o - -- chek --formt": "record", "history GPU 3": "history",
	} {
		if got, err := parseLine(line); got != want || err != nil {
			t.Errorf("%s: %s, %v", line, got, err)
		}
	}
}

func TestEachCommandHasExamplesThatParse(t *testing.T) {
	app, _ := newApplication()
	for _, cmd := range app.Model().FlattenedCommands() {
		command := cmd.FullCommand
		guide := guides[command]
		if len(guide.examples) == 0 {
			t.Errorf("%s has no example", command)
		}
		for _, e := range guide.examples {
			if got, err := parseLine(e.Arguments); got != command || err != nil {
				t.Errorf("%s: %s, %v", e.Arguments, got, err)
			}
		}
		for prefix := range strings.FieldsSeq(guide.commonFlags) {
			if !slices.ContainsFunc(flagNames(app.Model().Flags), func(name string) bool { return strings.HasPrefix(name, "--"+prefix) }) {
				t.Errorf("%s shows the flags %s*, and there are none", command, prefix)
			}
		}
	}
}

func TestClosestSuggestsOnlyWhatIsNear(t *testing.T) {
	names := []string{"check", "clear", "diag", "record", "report", "topo", "--path.state", "--format"}
	for word, want := range map[string]string{
		"chek": "check", "cehck": "check", "CHECK": "check", "daig": "diag", "repotr": "report", "recrod": "record", "topology": "topo", "rec": "record",
		"--state": "--path.state", "-format": "--format", "--fromat": "--format", "": "", "c": "", "status": "", "drain": "",
	} {
		if got := closest(word, names); got != want {
			t.Errorf("%q: got %q, want %q", word, got, want)
		}
	}
}
