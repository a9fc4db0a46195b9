package report

// shortRow is the share of the row before under which a run's last row is too short to stand alone.
const shortRow = 0.75

// sample is one value of a column. Its weight is zero if unknown.
type sample struct {
	at, value, weight float64
	afterGap          bool
}

// column gathers one metric of one device.
type column struct {
	distribution distribution
	curve        curve
	// held are the last samples, oldest first, since the very last may have to join the one before.
	held  [2]sample
	count int
	// broken is set when a value was missing since the last one.
	broken bool
}

// add takes the seconds that a value covers, or zero for one that covers an instant.
func (c *column) add(m *metric, at, value, covers float64) {
	if c.count == len(c.held) {
		c.store(m, c.held[0])
		c.held[0], c.count = c.held[1], 1
	}
	c.held[c.count] = sample{at, value, covers, c.broken}
	c.count, c.broken = c.count+1, false
}

// finish folds in the row that a run's end cuts short, where a few milliseconds would pass for a cliff or a spike.
func (c *column) finish(m *metric) {
	if before, last := &c.held[0], c.held[1]; c.count == 2 && !last.afterGap && last.weight > 0 && last.weight < shortRow*before.weight {
		if m.kind == peak {
			before.value = max(before.value, last.value)
		} else {
			before.value = (before.value*before.weight + last.value*last.weight) / (before.weight + last.weight)
		}
		before.at, before.weight, c.count = last.at, before.weight+last.weight, 1
	}
	for _, s := range c.held[:c.count] {
		c.store(m, s)
	}
	c.count = 0
}

func (c *column) store(m *metric, s sample) {
	if m.kind != rate {
		s.weight = 1
	}
	c.distribution.add(s.value, s.weight)
	if m.plotted {
		c.curve.add(s)
	}
}
