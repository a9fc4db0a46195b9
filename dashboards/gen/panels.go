package gen

import (
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/cog/variants"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/heatmap"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/statetimeline"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

// Grafana's ids of units.
const (
	count          = "none"
	perSecond      = "cps"
	ratio          = "percentunit"
	scientific     = "sci"
	watts          = "watt"
	celsius        = "celsius"
	hertz          = "hertz"
	inHours        = "h"
	binaryBytes    = "bytes"
	bytesPerSecond = "Bps"
	timeAgo        = "dateTimeFromNow"
	dateTime       = "dateTimeAsIso"
	kilowattHours  = "kwatth"
	transfers      = "suffix: GT/s"
)

// Widths, on Grafana's grid.
const (
	full    = 24
	half    = 12
	third   = 8
	quarter = 6
	sixth   = 4
)

const (
	byAddress = "{{instance}} {{pci_address}}"
	byPort    = "{{instance}} {{device}}/{{port}}"
)

// expand spells out the shorthand of the queries in this package.
var expand = strings.NewReplacer(
	"ALL_NODES", `job=~"$job"`,
	"NODES", `job=~"$job", instance=~"$instance"`,
	"GPUS", `job=~"$job", instance=~"$instance", pci_address=~"$gpu"`,
	"PORTS", `job=~"$job", instance=~"$instance", device=~"$device"`,
	"MEMBERS", `job=~"$job", instance=~"$members"`,
	"WORKLOAD", `job=~"$job", workload="$workload"`,
	"[RATE]", "[$__rate_interval]",
	"\t", "",
).Replace

func query(expr string) *prometheus.DataqueryBuilder {
	return prometheus.NewDataqueryBuilder().Datasource(source).Expr(expand(expr))
}

func line(legend, expr string) *prometheus.DataqueryBuilder {
	return query(expr).Range().LegendFormat(legend)
}

// panelBuilder is what the SDK's builders have in common.
type panelBuilder[B any] interface {
	Title(string) B
	Description(string) B
	Unit(string) B
	Datasource(common.DataSourceRef) B
	WithTarget(cog.Builder[variants.Dataquery]) B
}

func describe[B panelBuilder[B]](panel B, title, description, unit string, queries ...*prometheus.DataqueryBuilder) B {
	for i, q := range queries {
		panel.WithTarget(q.RefId(string(rune('A' + i))))
	}
	return panel.Title(title).Description(description).Unit(unit).Datasource(source)
}

func graph(title, description, unit string, lines ...*prometheus.DataqueryBuilder) *timeseries.PanelBuilder {
	return describe(timeseries.NewPanelBuilder(), title, description, unit, lines...).Span(half).Height(8).Min(0).
		ShowPoints(common.VisibilityModeNever).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom)).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending))
}

// errorGraph draws only what is above zero, so that the one bad part stands out from the many good ones.
func errorGraph(title, description, unit, legend, expr string) *timeseries.PanelBuilder {
	return graph(title, description+" Only parts above zero are drawn.", unit, line(legend, expr+" > 0")).
		NoValue("None reported").ShowPoints(common.VisibilityModeAuto)
}

func number(title, description, unit, expr string) *stat.PanelBuilder {
	return describe(stat.NewPanelBuilder(), title, description, unit, query(expr).Instant()).Span(sixth).Height(4).
		GraphMode(common.BigValueGraphModeNone).ColorMode(common.BigValueColorModeNone).
		ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"}))
}

// alarm counts series, and takes on a color if there is one. Without any node it shows no data, not zero.
func alarm(title, description, color, series string) *stat.PanelBuilder {
	return number(title, description, count, "count("+series+") or 0 * count(gpunode_build_info{NODES})").
		ColorMode(common.BigValueColorModeValue).
		Thresholds(dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).
			Steps([]dashboard.Threshold{{Color: "text"}, {Value: new(1.0), Color: color}}))
}

type state struct{ word, color string }

// timeline draws a band for each series, with a state for 0 and another for 1.
func timeline(title, description string, states [2]state, series *prometheus.DataqueryBuilder) *statetimeline.PanelBuilder {
	words := dashboard.ValueMap{Type: dashboard.MappingTypeValueToText, Options: map[string]dashboard.ValueMappingResult{
		"0": {Text: &states[0].word, Color: &states[0].color},
		"1": {Text: &states[1].word, Color: &states[1].color},
	}}
	return describe(statetimeline.NewPanelBuilder(), title, description, count, series).Span(half).Height(8).
		Mappings([]dashboard.ValueMapping{{ValueMap: &words}})
}

// histogram draws buckets whose bounds are in the unit, colored by their share of the samples.
func histogram(title, description, unit, expr string) *heatmap.PanelBuilder {
	return describe(heatmap.NewPanelBuilder(), title, description, ratio, line("{{le}}", expr).Format(prometheus.PromQueryFormatHeatmap)).
		Span(half).Height(9).Calculate(false).MaxDataPoints(200).
		Tooltip(heatmap.NewHeatmapTooltipBuilder().Mode(common.TooltipDisplayModeSingle)).
		YAxis(heatmap.NewYAxisConfigBuilder().Unit(unit)).CellValues(heatmap.NewCellValuesBuilder().Unit(ratio)).
		Color(heatmap.NewHeatmapColorOptionsBuilder().Mode(heatmap.HeatmapColorModeScheme).Scheme("Oranges").Fill("dark-orange").Exponent(0.5).Steps(64))
}
