package gen

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/grafana/grafana-foundation-sdk/go/cog/plugins"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"

	"gpu_node_exporter/internal/test/harness"
)

//nolint:staticcheck // See builder.
type model = dashboard.Dashboard

func TestCommittedDashboardsAreCurrent(t *testing.T) {
	files := harness.Must(Generate())(t)
	for name, content := range files {
		harness.Golden(t, "dashboards/"+name, content)
	}
	for _, path := range harness.Must(filepath.Glob("../../dashboards/*.json"))(t) {
		if _, generated := files[filepath.Base(path)]; !generated {
			t.Errorf("nothing generates %s", path)
		}
	}
}

// selector is a series name with its matchers, if it has any.
var selector = regexp.MustCompile(`\b((?:\w+:)?gpunode_[\w:]+|up\b)(\{[^}]*\})?`)

func TestPanelsKeepTheConventions(t *testing.T) {
	plugins.RegisterDefaultPlugins()
	reference := string(harness.Must(os.ReadFile("../../docs/metrics.md"))(t))
	for _, path := range harness.Must(filepath.Glob("../../alerts/*.rules.yml"))(t) {
		reference += regexp.MustCompile(`record: (\S+)`).ReplaceAllString(string(harness.Must(os.ReadFile(path))(t)), "`$1`")
	}
	files := harness.Must(Generate())(t)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		t.Run(name, func(t *testing.T) {
			var board model
			// The SDK may return an empty list of complaints in place of nil.
			if err := new(model).UnmarshalJSONStrict([]byte(files[name])); err != nil && err.Error() != "" {
				t.Error(err)
			}
			harness.Check(t, json.Unmarshal([]byte(files[name]), &board))
			harness.Check(t, board.Validate())
			for _, entry := range board.Panels {
				if entry.Panel != nil {
					checkPanel(t, entry.Panel, reference)
				}
			}
			checkLayout(t, board)
			if strings.Contains(files[name], "inControlsMenu") {
				t.Error("a link or switch is hidden in the drop-down menu")
			}
		})
	}
}

func checkPanel(t *testing.T, panel *dashboard.Panel, reference string) {
	t.Helper()
	if *panel.Title == "" || *panel.Description == "" || *panel.FieldConfig.Defaults.Unit == "" || len(panel.Targets) == 0 {
		t.Errorf("%q lacks a title, a description, a unit or a query", *panel.Title)
	}
	for _, override := range panel.FieldConfig.Overrides {
		if override.Matcher.Options == nodeColumn.heading && override.Properties[0].Value != "string" {
			t.Errorf("%q would show the node 0012 as 12", *panel.Title)
		}
	}
	for _, target := range panel.Targets {
		for _, match := range selector.FindAllStringSubmatch(target.(*prometheus.Dataquery).Expr, -1) {
			if !slices.ContainsFunc([]string{"{NODES", "{ALL_NODES}", "{ALL_NODES, sev", "{ALL_NODES, check", "{MEMBERS", "{WORKLOAD"}, func(chosen string) bool { return strings.HasPrefix(match[2], expand(chosen)) }) {
				t.Errorf("%q: %s ignores the chosen job and node", *panel.Title, match[0])
			}
			family := strings.TrimSuffix(strings.TrimSuffix(match[1], "_bucket"), "_count")
			if family != "up" && !strings.Contains(reference, "`"+family+"`") {
				t.Errorf("%q: the exporter has no %s", *panel.Title, match[1])
			}
		}
	}
}

func checkLayout(t *testing.T, board model) {
	t.Helper()
	widths := map[uint32]uint32{}
	for _, entry := range board.Panels {
		if entry.Panel != nil {
			widths[entry.Panel.GridPos.Y] += entry.Panel.GridPos.W
		}
	}
	for y, width := range widths {
		if width != full {
			t.Errorf("the panels at height %d are %d wide together", y, width)
		}
	}
}

func TestNoLinkCanSetAHiddenVariable(t *testing.T) {
	var shown, hidden []string
	for _, content := range harness.Must(Generate())(t) {
		var board model
		harness.Check(t, json.Unmarshal([]byte(content), &board))
		for _, v := range board.Templating.List {
			if v.Hide != nil && *v.Hide == dashboard.VariableHideHideVariable {
				hidden = append(hidden, v.Name)
			} else {
				shown = append(shown, v.Name)
			}
		}
	}
	if len(hidden) == 0 || slices.ContainsFunc(hidden, func(name string) bool { return slices.Contains(shown, name) }) {
		t.Errorf("the hidden variables are %q, and the others %q", hidden, shown)
	}
}
