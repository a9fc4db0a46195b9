package gen

import (
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/table"

	"gpu_node_exporter/internal/model/action"
)

// column is a label, or "Value", and its heading.
type column struct{ field, heading string }

func value(heading string) column { return column{valueField, heading} }

const valueField = "Value"

var (
	nodeColumn     = column{"instance", "Node"}
	gpuColumn      = column{"pci_address", "GPU"}
	severityColumn = column{"severity", "Severity"}
	actionColumn   = column{"action", "What to do"}
	partColumn     = column{"device", "Part"}
	checkColumn    = column{"check", "Check"}
	workloadColumn = column{"workload", "Job"}
	ownerColumns   = []column{nodeColumn, gpuColumn, {"gpu_instance", "MIG instance"}, {"hpc_job", "Job"}, {"pod_namespace", "Namespace"}, {"pod_name", "Pod"}}
	findingColumns = []column{severityColumn, nodeColumn, partColumn, {"check", "What is wrong"}, {"summary", "In words"}, {"part", "Where"}, actionColumn}
)

// organize holds the options of Grafana's transformation of that name.
type organize struct {
	Exclude map[string]bool   `json:"excludeByName"`
	Index   map[string]int    `json:"indexByName"`
	Rename  map[string]string `json:"renameByName"`
}

// list is a table with a row for each series. Labels that are not columns are aggregated away,
// so that a user's target labels add none. Its node links to that node's dashboard.
func list(title, description, unit, expr string, columns ...column) *table.PanelBuilder {
	layout := organize{Exclude: map[string]bool{"Time": true, valueField: true}, Index: map[string]int{}, Rename: map[string]string{}}
	panel := table.NewPanelBuilder()
	var labels []string
	for i, c := range columns {
		layout.Index[c.field], layout.Rename[c.field] = i, c.heading
		delete(layout.Exclude, c.field)
		if c.field != valueField {
			labels = append(labels, c.field)
		}
		panel.OverrideByName(c.heading, decorations(c, unit))
	}
	rows := query("max by (" + strings.Join(labels, ", ") + ") (" + expr + ")").Instant().Format(prometheus.PromQueryFormatTable)
	return describe(panel, title, description, count, rows).Span(half).Height(8).Filterable(true).
		Footer(common.NewTableFooterOptionsBuilder().Show(false).Reducer([]string{"count"})).
		WithTransformation(dashboard.DataTransformerConfig{Id: "organize", Options: layout})
}

// ranking is a list of the ten highest values.
func ranking(title, description, unit, expr string, columns ...column) *table.PanelBuilder {
	return list(title, description, unit, "topk(10, "+expr+")", columns...).Span(third).Height(10).
		SortBy(sortBy(columns[len(columns)-1], true))
}

func sortBy(c column, descending bool) []cog.Builder[common.TableSortByFieldState] {
	return []cog.Builder[common.TableSortByFieldState]{common.NewTableSortByFieldStateBuilder().DisplayName(c.heading).Desc(descending)}
}

// dataLink is a link from a cell.
type dataLink struct {
	Title string `json:"title"`
	URL   string `json:"url"`
}

// decorations gives the unit to the value alone: Grafana would apply it to a label that looks like a number.
func decorations(c column, unit string) []dashboard.DynamicConfigValue {
	asText := dashboard.DynamicConfigValue{Id: "unit", Value: "string"}
	switch c {
	case value(c.heading):
		return []dashboard.DynamicConfigValue{{Id: "unit", Value: unit}, {Id: "mappings", Value: []dashboard.SpecialValueMap{{
			Type:    dashboard.MappingTypeSpecialValue,
			Options: dashboard.DashboardSpecialValueMapOptions{Match: dashboard.SpecialValueMatchNaN, Result: dashboard.ValueMappingResult{Text: new("-")}},
		}}}}
	case workloadColumn:
		return []dashboard.DynamicConfigValue{asText, {Id: "links", Value: []dataLink{{
			"Open this job",
			"/d/" + uidPrefix + "job?${datasource:queryparam}&var-workload=${__value.raw:percentencode}&${__url_time_range}",
		}}}}
	case nodeColumn:
		return []dashboard.DynamicConfigValue{asText, {Id: "links", Value: []dataLink{{
			"Open this node",
			"/d/" + uidPrefix + "node?${datasource:queryparam}&var-instance=${__value.raw:percentencode}&${__url_time_range}",
		}}}}
	case severityColumn:
		return []dashboard.DynamicConfigValue{
			{Id: "custom.cellOptions", Value: common.NewTableColorTextCellOptions()},
			{Id: "custom.width", Value: 110},
			mapping(map[string]dashboard.ValueMappingResult{"critical": {Color: new("red")}, "warning": {Color: new("orange")}, "advice": {Color: new("blue")}}),
		}
	case actionColumn:
		return []dashboard.DynamicConfigValue{{Id: "custom.minWidth", Value: 450}, mapping(sentences())}
	}
	return []dashboard.DynamicConfigValue{asText}
}

func mapping(values map[string]dashboard.ValueMappingResult) dashboard.DynamicConfigValue {
	return dashboard.DynamicConfigValue{Id: "mappings", Value: []dashboard.ValueMap{{Type: dashboard.MappingTypeValueToText, Options: values}}}
}

// sentences spells the actions out. One that is not listed shows as its token.
func sentences() map[string]dashboard.ValueMappingResult {
	values := map[string]dashboard.ValueMappingResult{}
	for _, a := range action.All() {
		values[string(a)] = dashboard.ValueMappingResult{Text: new(a.Sentence())}
	}
	return values
}
