package report

import (
	_ "embed"
	"html/template"
	"io"
)

//go:embed page.html
var pageSource string

// Panel is one metric of one run.
type Panel struct {
	// Plot is nil for a metric that has only a table.
	Plot  *Plot
	Table Table
}

// WriteHTML writes one page that loads nothing and runs no script.
func (r *Report) WriteHTML(w io.Writer) error {
	page, err := template.New("page").Parse(pageSource)
	if err != nil {
		return err
	}
	return page.Execute(w, r)
}

// Panels returns those with a plot, or those without.
func (r *Run) Panels(plotted bool) (panels []Panel) {
	for _, m := range metrics {
		if table := r.statistics(m); m.plotted == plotted && len(table.Rows) > 1 {
			panels = append(panels, Panel{r.plot(m), table})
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
