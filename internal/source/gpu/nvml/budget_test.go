package nvml

import (
	"slices"
	"testing"
	"time"

	"gpu_node_exporter/internal/model"
)

const ms = time.Millisecond

// simulation takes rounds against a budget, by a clock of its own.
type simulation struct {
	budget *budget
	now    time.Time
	gpus   []*simulatedGPU
}

type simulatedGPU struct {
	account *account
	cost    time.Duration

	spent, observed, longestWindow time.Duration
	windows, stretches             int
	sampledAt                      time.Time
}

func newSimulation(share float64, costs ...time.Duration) *simulation {
	s := &simulation{budget: newBudget(share), now: time.Unix(1e9, 0)}
	for _, cost := range costs {
		s.gpus = append(s.gpus, &simulatedGPU{account: s.budget.open(), cost: cost})
	}
	return s
}

// run starts each GPU's tally from the beginning.
func (s *simulation) run(span time.Duration) {
	for _, g := range s.gpus {
		*g = simulatedGPU{account: g.account, cost: g.cost, sampledAt: g.sampledAt}
	}
	for end := s.now.Add(span); s.now.Before(end); s.now = s.now.Truncate(model.SampleInterval).Add(model.SampleInterval) {
		for _, g := range s.gpus {
			if p, admitted := s.budget.admit(g.account, s.now); admitted {
				s.sample(g, p)
			}
		}
	}
}

func (s *simulation) sample(g *simulatedGPU, p permit) {
	if p.afterBreak || g.sampledAt.IsZero() {
		g.stretches++
	} else {
		window := s.now.Sub(g.sampledAt)
		g.windows++
		g.observed += window
		g.longestWindow = max(g.longestWindow, window)
	}
	g.spent += g.cost
	g.sampledAt = s.now
	s.budget.charge(g.account, s.now, outcome{spent: g.cost, pause: max(g.cost, model.SampleInterval*3/4)})
	if g.cost <= slowSample {
		s.now = s.now.Add(g.cost)
	}
}

func (s *simulation) spent() (total time.Duration) {
	for _, g := range s.gpus {
		total += g.spent
	}
	return total
}

func alike(count int, cost time.Duration) []time.Duration {
	return slices.Repeat([]time.Duration{cost}, count)
}

func TestTheBudgetHoldsAndIsSharedFairly(t *testing.T) {
	for name, c := range map[string]struct {
		share float64
		costs []time.Duration
		// first and others are the least shares of the time that are observed of the first GPU, and of each other.
		first, others float64
		// stretch is the least mean number of windows in a stretch.
		stretch int
	}{
		"0.2 ms":              {0.2, alike(8, ms/5), 0.999, 0.999, 1000},
		"0.44 ms":             {0.2, alike(8, 440*time.Microsecond), 0.999, 0.999, 1000},
		"1 ms":                {0.2, alike(8, ms), 0.4, 0.4, 50},
		"4 ms":                {0.2, alike(8, 4*ms), 0.09, 0.09, 8},
		"10 ms":               {0.2, alike(8, 10*ms), 0.025, 0.025, 2},
		"one GPU at 3 ms":     {0.2, alike(1, 3*ms), 0.999, 0, 1000},
		"one slow among 8":    {0.2, append(alike(1, 15*ms), alike(7, ms/5)...), 0.05, 0.999, 1},
		"a budget of a half":  {0.5, alike(8, ms), 0.999, 0.999, 1000},
		"a budget of 1 %":     {0.01, alike(8, ms/5), 0.09, 0.09, 8},
		"80 GPUs with 0.2 ms": {0.2, alike(80, ms/5), 0.18, 0.18, 15},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSimulation(c.share, c.costs...)
			for range 4 {
				s.run(budgetSpan)
				if share := s.spent().Seconds() / budgetSpan.Seconds(); share > c.share {
					t.Errorf("spent %.4f of the time", share)
				}
			}
			s.run(time.Minute)
			for i, g := range s.gpus {
				want := c.others
				if i == 0 {
					want = c.first
				}
				if share := g.observed.Minutes(); share < want || g.windows < c.stretch*g.stretches || g.longestWindow > 35*ms {
					t.Errorf("GPU %d: observed %.3f in %d windows of up to %s, and %d stretches", i, share, g.windows, g.longestWindow, g.stretches)
				}
			}
		})
	}
}

func TestWhoYieldsToAScrape(t *testing.T) {
	for name, c := range map[string]struct {
		before, during time.Duration
		scrapeAge      time.Duration
		yields         bool
	}{
		"slow calls":                              {4 * ms, 4 * ms, 0, true},
		"quick calls":                             {ms / 5, ms / 5, 0, false},
		"quick calls that queue behind it":        {ms / 5, 2 * ms, 0, false},
		"calls that turn slow":                    {ms / 5, 30 * ms, 0, true},
		"slow calls, beside a read that is stuck": {4 * ms, 4 * ms, 2 * time.Second, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSimulation(0.2, c.before)
			g := s.gpus[0]
			s.run(100 * ms)
			s.budget.beginScrape(3, s.now.Add(-c.scrapeAge))
			g.cost = c.during
			s.run(100 * ms)
			if s.run(200 * ms); (g.spent == 0) != c.yields {
				t.Errorf("spent %s during the scrape", g.spent)
			}
			s.budget.endScrape(3)
			if s.run(100 * ms); g.windows == 0 || (g.stretches == 1) != c.yields {
				t.Errorf("%d windows and %d new stretches after the scrape", g.windows, g.stretches)
			}
		})
	}
}

func TestAHungCallCostsOnlyItsGPUAndNotForLong(t *testing.T) {
	s := newSimulation(0.2, alike(8, ms/5)...)
	s.run(time.Second)
	hung, start := s.gpus[0], s.now
	if _, admitted := s.budget.admit(hung.account, start); !admitted {
		t.Fatal("not admitted")
	}
	if s.run(time.Minute); hung.spent > 0 || s.gpus[1].observed < 59*time.Second {
		t.Errorf("during the hang: %+v, and %+v", hung, s.gpus[1])
	}
	s.budget.charge(hung.account, start, outcome{spent: time.Minute})
	if s.run(4 * time.Second); hung.windows == 0 || s.gpus[1].stretches > 0 {
		t.Errorf("after the hang: %+v, and %+v", hung, s.gpus[1])
	}
}
