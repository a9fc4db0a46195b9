// Package gen generates the files in dashboards/. The shipped binary holds none of it.
//
// Only the Job dashboard needs the recording rules. The others use them to show more of a node that is away.
package gen

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

const (
	tag       = "gpu-node-exporter"
	uidPrefix = "gpunode-"
)

//nolint:staticcheck // The SDK prefers its second schema, which older Grafanas cannot import.
type builder = dashboard.DashboardBuilder

//nolint:staticcheck // As above.
var newBuilder = dashboard.NewDashboardBuilder

var (
	boards = map[string]func() *builder{"fleet": fleet, "node": node, "pcie": pcie, "fabric": fabric, "job": job}
	source = common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}
)

// Generate returns the JSON of each dashboard by its file name.
func Generate() (map[string]string, error) {
	files := map[string]string{}
	for name, board := range boards {
		built, err := board().Uid(uidPrefix + name).Build()
		if err != nil {
			return nil, fmt.Errorf("dashboard %s: %w", name, err)
		}
		for i, entry := range built.Panels {
			if id := uint32(i + 1); entry.Panel != nil {
				entry.Panel.Id = &id
			} else {
				entry.RowPanel.Id = id
			}
		}
		// The SDK's default hides links and switches in a drop-down menu.
		for i := range built.Links {
			built.Links[i].Placement = nil
		}
		for i := range built.Annotations.List {
			built.Annotations.List[i].Placement = nil
		}
		var content bytes.Buffer
		encoder := json.NewEncoder(&content)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		if err := encoder.Encode(built); err != nil {
			return nil, fmt.Errorf("dashboard %s: %w", name, err)
		}
		files[name+".json"] = content.String()
	}
	return files, nil
}

func newBoard(title, description string) *builder {
	return newBuilder("GPU nodes / "+title).Description(description).Tags([]string{tag}).
		Time("now-1h", "now").Refresh("1m").Timezone("browser").Tooltip(dashboard.DashboardCursorSyncCrosshair).
		WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type("prometheus")).
		WithVariable(orAll(variable("job", "Job", "label_values(gpunode_build_info, job)")))
}

// newNodeBoard offers no "All" of nodes: a line for each GPU of a fleet cannot be read.
func newNodeBoard(title, description string) *builder {
	return newBoard(title, description).WithVariable(instances()).Link(siblings().IncludeVars(true)).Annotation(xidAnnotations())
}

func instances() *dashboard.QueryVariableBuilder {
	return variable("instance", "Node", `label_values(gpunode_build_info{job=~"$job"}, instance)`)
}

func variable(name, label, query string) *dashboard.QueryVariableBuilder {
	return dashboard.NewQueryVariableBuilder(name).Label(label).Datasource(source).Multi(true).
		Query(dashboard.StringOrMap{String: &query}).Definition(query).
		Refresh(dashboard.VariableRefreshOnTimeRangeChanged).Sort(dashboard.VariableSortAlphabeticalAsc)
}

// orAll selects everything at first, with a short pattern in place of a list of every value.
func orAll(v *dashboard.QueryVariableBuilder) *dashboard.QueryVariableBuilder {
	return v.IncludeAll(true).AllValue(".+").Current(dashboard.VariableOption{
		Text:  dashboard.StringOrArrayOfString{ArrayOfString: []string{"All"}},
		Value: dashboard.StringOrArrayOfString{ArrayOfString: []string{"$__all"}},
	})
}

func siblings() *dashboard.DashboardLinkBuilder {
	return dashboard.NewDashboardLinkBuilder("GPU nodes").Type(dashboard.DashboardLinkTypeDashboards).Tags([]string{tag}).KeepTime(true)
}

// xidAnnotations marks each Xid at its own time, which Grafana wants in milliseconds.
func xidAnnotations() *dashboard.AnnotationQueryBuilder {
	return dashboard.NewAnnotationQueryBuilder().Name("Xids").Datasource(source).Enable(true).IconColor("red").
		Expr(expand(`gpunode_gpu_xid_last_timestamp_seconds{NODES} * 1000`)).UseValueForTime(true).Step("30s").
		TitleFormat("Xid {{xid}}").TextFormat("{{instance}} {{pci_address}}").TagKeys("xid")
}

func row(title string) *dashboard.RowBuilder { return dashboard.NewRowBuilder(title) }
