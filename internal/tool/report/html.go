package report

import (
	_ "embed"
	"html/template"
	"io"
	"slices"
	"strings"
)

//go:embed page.html
var pageSource string

//go:embed page.css
var styleSheet string

// StyleSheet is shared by all the pages that commands write.
func StyleSheet() template.CSS { return template.CSS(styleSheet) }

// Panel is one metric of one run.
type Panel struct {
	// Plot is nil for a metric that has only a table.
	Plot  *Plot
	Table Table
}

// WriteHTML writes one page that loads nothing and runs no script.
func (r *Report) WriteHTML(w io.Writer) error {
	page, err := template.New("page").Funcs(template.FuncMap{
		"styleSheet":  StyleSheet,
		"splitRemark": splitRemark,
	}).Parse(pageSource)
	if err != nil {
		return err
	}
	return page.Execute(w, r)
}

// splitRemark parts "10 (+2 %)" into the figure and what the page sets apart from it.
func splitRemark(cell string) [2]string {
	figure, remark, _ := strings.Cut(strings.TrimSuffix(cell, ")"), " (")
	return [2]string{figure, remark}
}

// Class is that of a column's cells. A phone has no room for the secondary ones.
func (t Table) Class(column int) string {
	switch {
	case slices.Contains(t.secondary, t.Rows[0][column]):
		return "words secondary"
	case column < t.Words:
		return "words"
	default:
		return ""
	}
}

// Panels returns those with a plot, or those without.
func (r *Run) Panels(plotted bool) (panels []Panel) {
	for _, m := range metrics {
		if table := r.statistics(m); m.plotted == plotted && len(table.Rows) > 1 {
			panels = append(panels, Panel{r.plot(m), Table{Rows: merged(table.Rows), Words: table.Words}})
		}
	}
	return panels
}

// Overlays returns the plots that at least two runs have a line in.
func (r *Report) Overlays() (plots []*Plot) {
	for _, m := range metrics {
		if plot := r.overlay(m); plot != nil && len(plot.Lines) > 1 {
			plots = append(plots, plot)
		}
	}
	return plots
}
