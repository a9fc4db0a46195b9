package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
)

// The area inside a plot's axes, in the units of its viewBox.
const (
	plotLeft, plotRight = 46.0, 546.0
	plotTop, plotBottom = 10.0, 170.0
	// colors is how many the style sheet has.
	colors = 10
)

// Plot is one metric over time.
type Plot struct {
	Title  string
	Lines  []Line
	X, Y   []Tick
	Faults []Tick
}

// Line is one device, or one run.
type Line struct {
	// Ranges has a stroke from the lowest value to the highest, for each point that stands for several.
	Name, Path, Ranges string
	Color              int
	// Suspect lines are drawn over the others, which would hide where they end.
	Suspect bool
}

// Tick is a place on an axis.
type Tick struct {
	At    string
	Label string
}

type point struct {
	at, value, low, high float64
	afterGap             bool
}

type series struct {
	name    string
	place   int
	points  []point
	suspect bool
}

// points has the mean of each span, or for a peak its highest value, which a mean would hide.
func (m metric) points(c *curve, origin float64) (points []point) {
	for _, s := range c.spans {
		p := point{s.timeSum/s.count - origin, s.sum / s.count, s.min, s.max, s.afterGap}
		if m.kind == peak {
			p.value = s.max
		}
		points = append(points, p)
	}
	return points
}

func (m metric) series(devices []namedDevice) (all []series) {
	for _, d := range devices {
		if c := d.curves[m.measure]; c != nil {
			all = append(all, series{d.name, d.place, m.points(c, d.origin), d.suspect})
		}
	}
	return all
}

// plot returns nil if no device has the metric.
func (r *Run) plot(m metric) *Plot {
	return newPlot(m, m.series(r.devices()), r.Duration, faults(r.Conclusion.Problems))
}

// overlay has a line for each run: its devices together.
func (r *Report) overlay(m metric) *Plot {
	var all []series
	var longest float64
	for place, run := range r.Runs {
		if points := run.together(m); points != nil {
			all = append(all, series{run.Label(), place, points, false})
		}
		longest = max(longest, run.Duration)
	}
	return newPlot(m, all, longest, nil)
}

// together relies on the times of the fullest line, since other tools do not read all GPUs at one instant.
func (r *Run) together(m metric) []point {
	all := m.series(r.combinable(m))
	if all == nil {
		return nil
	}
	joint := slices.Clone(slices.MaxFunc(all, func(a, b series) int { return len(a.points) - len(b.points) }).points)
	reach := r.Duration / float64(len(joint)) / 2
	for i := range joint {
		var values []float64
		for _, s := range all {
			if p := s.nearest(joint[i].at); math.Abs(p.at-joint[i].at) <= reach {
				values, joint[i].low, joint[i].high = append(values, p.value), min(joint[i].low, p.low), max(joint[i].high, p.high)
			}
		}
		joint[i].value = m.combine(values)
	}
	return joint
}

func (s series) nearest(at float64) point {
	after, _ := slices.BinarySearchFunc(s.points, at, func(p point, at float64) int { return cmp.Compare(p.at, at) })
	if after == len(s.points) || after > 0 && at-s.points[after-1].at < s.points[after].at-at {
		return s.points[after-1]
	}
	return s.points[after]
}

func newPlot(m metric, all []series, duration float64, problems []*Problem) *Plot {
	if len(all) == 0 {
		return nil
	}
	var low, high float64
	for _, s := range all {
		for _, p := range s.points {
			low, high = min(low, p.low/m.unit.size), max(high, p.high/m.unit.size)
		}
	}
	step := tickStep(high - low)
	y := axis{math.Floor(low/step) * step, max(math.Ceil(high/step), 1) * step, plotBottom, plotTop}
	x := axis{0, max(duration, 0.001), plotLeft, plotRight}
	plot := &Plot{Title: m.title(), X: x.timeTicks(), Y: y.ticks(step, unit{size: 1})}
	for _, s := range all {
		plot.Lines = append(plot.Lines, Line{s.name, path(s.points, x, y, m.unit), ranges(s.points, x, y, m.unit), s.place % colors, s.suspect})
	}
	for _, p := range problems {
		if !p.BeforeStart {
			plot.Faults = append(plot.Faults, Tick{x.place(p.First), p.Title()})
		}
	}
	return plot
}

func path(points []point, x, y axis, u unit) string {
	var d strings.Builder
	for i, p := range points {
		// The stroke of no length shows a point that stands alone.
		format := "L%s %s"
		if i == 0 || p.afterGap {
			format = "M%s %sh0"
		}
		fmt.Fprintf(&d, format, x.place(p.at), y.place(p.value/u.size))
	}
	return d.String()
}

func ranges(points []point, x, y axis, u unit) string {
	var d strings.Builder
	for _, p := range points {
		if low, high := y.place(p.low/u.size), y.place(p.high/u.size); low != high {
			fmt.Fprintf(&d, "M%s %sV%s", x.place(p.at), low, high)
		}
	}
	return d.String()
}

// axis maps the values from low to high onto the places from start to end.
type axis struct{ low, high, start, end float64 }

func (a axis) place(value float64) string {
	return fmt.Sprintf("%.1f", a.start+(value-a.low)/(a.high-a.low)*(a.end-a.start))
}

func (a axis) ticks(step float64, u unit) (ticks []Tick) {
	for i := 0.0; a.low+i*step <= a.high+step/1000; i++ {
		ticks = append(ticks, Tick{a.place(a.low + i*step), u.format(a.low + i*step)})
	}
	return ticks
}

func (a axis) timeTicks() []Tick {
	u := inSeconds
	if a.high > 3*3600 {
		u = unit{"h", 3600}
	} else if a.high > 300 {
		u = unit{"min", 60}
	}
	return a.ticks(tickStep(a.high/u.size)*u.size, u)
}

// tickStep is a round number that parts a range into six or fewer.
func tickStep(extent float64) float64 {
	if extent < 0.001 {
		return 1
	}
	power := math.Pow10(int(math.Floor(math.Log10(extent / 6))))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power*6 >= extent {
			return max(factor*power, 0.001)
		}
	}
	return 10 * power
}
