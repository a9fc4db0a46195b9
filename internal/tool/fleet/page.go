package fleet

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"time"

	"gpu_node_exporter/internal/tool/report"
)

//go:embed page.html
var pageSource string

// plotColumns makes each column of a week's plot six hours.
const plotColumns = 28

// plot is a bar chart over the period.
type plot struct {
	Title, From, To, Highest string
	Columns                  []column
}

type column struct {
	Label   string
	Percent float64
}

// WriteHTML writes one page that loads nothing and runs no script.
func (h *History) WriteHTML(w io.Writer) error {
	page, err := template.New("page").Parse(pageSource)
	if err != nil {
		return err
	}
	problems := table{Title: "Nodes that are missing from these figures, wholly or in part", Rows: [][]string{{"Nodes", "Why"}}}
	targets := targetsByError(h.Problems())
	for _, problem := range byCount(targets) {
		problems.Rows = append(problems.Rows, []string{h.names.list(targets[problem]), problem})
	}
	tables := h.tables()
	if len(targets) > 0 {
		tables = append([]table{problems}, tables...)
	}
	return page.Execute(w, struct {
		Style    template.CSS
		Headline string
		Figures  [][2]string
		Plots    []plot
		Tables   []table
	}{report.StyleSheet(), h.headline(), h.figures(), []plot{h.plot("Incidents", h.incidentsBetween), h.plot("GPU-hours lost", h.lostBetween)}, tables})
}

func (h *History) plot(title string, valueOf func(from, to time.Time) float64) plot {
	step := h.Until.Sub(h.Since) / plotColumns
	var values [plotColumns]float64
	highest := 0.0
	for i := range values {
		from := h.Since.Add(time.Duration(i) * step)
		values[i] = valueOf(from, from.Add(step))
		highest = max(highest, values[i])
	}
	p := plot{Title: fmt.Sprintf("%s, in steps of %s hours", title, hours(step.Hours())), From: stamp(h.Since), To: stamp(h.Until) + " UTC", Highest: hours(highest)}
	for i, value := range values {
		p.Columns = append(p.Columns, column{stamp(h.Since.Add(time.Duration(i)*step)) + ": " + hours(value), math.Ceil(100 * value / cmp.Or(highest, 1))})
	}
	return p
}

func (h *History) incidentsBetween(from, to time.Time) (count float64) {
	events := map[int]bool{}
	for _, i := range h.Incidents {
		if !h.counts(i) {
			continue
		}
		if !i.Start.Before(from) && i.Start.Before(to) && (i.Event == 0 || !events[i.Event]) {
			count++
		}
		events[i.Event] = true
	}
	return count
}

func (h *History) lostBetween(from, to time.Time) (hours float64) {
	for _, outages := range h.outages {
		for _, o := range outages {
			hours += float64(o.gpus) * overlap(o.start, o.end, from, to).Hours()
		}
	}
	return hours
}
