package report

import "gpu_node_exporter/internal/tool/recording"

const (
	// maxSpans is about one for each pixel of a plot.
	maxSpans = 512
	// finestSpan is in seconds, and under any interval.
	finestSpan = 1.0 / 128
)

type curves [recording.Measures]*curve

// curve is a column over time. It holds spans of one width, which doubles whenever there would be too many.
type curve struct {
	width float64
	spans []span
}

type span struct {
	number                 int64
	count                  float64
	timeSum, sum, min, max float64
	// afterGap is set if no line is to be drawn from the span before.
	afterGap bool
}

func (c *curve) add(s sample) {
	at, value := s.at, s.value
	c.width = max(c.width, finestSpan)
	for at/c.width > 1<<60 || len(c.spans) > maxSpans {
		c.coarsen()
	}
	c.put(span{number: int64(at / c.width), count: 1, timeSum: at, sum: value, min: value, max: value, afterGap: s.afterGap})
}

func (c *curve) put(s span) {
	if len(c.spans) == 0 {
		c.spans = append(c.spans, s)
		return
	}
	last := &c.spans[len(c.spans)-1]
	if last.number != s.number {
		// A gap too narrow to see would only turn the line into dots.
		s.afterGap = s.afterGap && s.number > last.number+1
		c.spans = append(c.spans, s)
		return
	}
	last.count, last.timeSum, last.sum = last.count+s.count, last.timeSum+s.timeSum, last.sum+s.sum
	last.min, last.max = min(last.min, s.min), max(last.max, s.max)
}

func (c *curve) coarsen() {
	fine := c.spans
	c.width, c.spans = 2*c.width, c.spans[:0]
	for _, s := range fine {
		s.number /= 2
		c.put(s)
	}
}
