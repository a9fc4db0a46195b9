package bisect

import (
	"context"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"gpu_node_exporter/internal/model"
)

// cluster has faults by node: "hang", "down", or the share of its speed that a slow one keeps.
type cluster struct {
	size   int
	speeds map[string]float64
	faults map[string]Outcome
	// cut fails a run that has both of these nodes.
	cut   [2]string
	noise float64
	seed  uint64

	mu    sync.Mutex
	tries map[string]uint64
}

func name(i int) string { return fmt.Sprintf("n%04d", i) }

func (c *cluster) launch(_ context.Context, nodes []string) Run {
	c.mu.Lock()
	defer c.mu.Unlock()
	// The noise does not depend on the order in which a round's runs start.
	hash := fnv.New64()
	c.tries[nodes[0]]++
	fmt.Fprint(hash, nodes[0], c.tries[nodes[0]])
	speed, outcome := 1.0, Passed
	for _, node := range nodes {
		if share, slow := c.speeds[node]; slow {
			speed = min(speed, share)
		}
		if fault := c.faults[node]; fault != "" && outcome != Unknown {
			outcome = fault
		}
	}
	if slices.Contains(nodes, c.cut[0]) && slices.Contains(nodes, c.cut[1]) {
		outcome = Failed
	}
	if outcome != Passed {
		return Run{Outcome: outcome, Reason: "planted"}
	}
	return Run{Outcome: Passed, Speeds: map[string]float64{"bus": 400e9 * speed * (1 + c.noise*rand.New(rand.NewPCG(c.seed, hash.Sum64())).NormFloat64())}}
}

func (c *cluster) search(t *testing.T) *Result {
	var nodes []string
	for i := range c.size {
		nodes = append(nodes, name(i))
	}
	c.tries = map[string]uint64{}
	r := Search(t.Context(), nodes, Options{Launch: c.launch, Progress: func(int, int) {}})
	busy := map[string]bool{}
	for _, run := range r.Runs {
		for _, node := range run.Nodes {
			if key := fmt.Sprint(run.Round, node); busy[key] {
				t.Fatalf("%s is in two runs of round %d", node, run.Round)
			} else {
				busy[key] = true
			}
		}
	}
	return r
}

func TestAllBadNodesOfAThousandAreFoundInFourRounds(t *testing.T) {
	rounds := map[int]int{}
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 1))
		c := &cluster{size: 1024, speeds: map[string]float64{}, faults: map[string]Outcome{}, noise: 0.03, seed: seed}
		for _, i := range random.Perm(c.size)[:seed%21] {
			if random.IntN(2) == 0 {
				c.faults[name(i)] = Failed
			} else {
				c.speeds[name(i)] = 0.1 + 0.7*random.Float64()
			}
		}
		r := c.search(t)
		for _, n := range r.Nodes {
			if bad := c.faults[n.Target] != "" || c.speeds[n.Target] > 0; n.Status != map[bool]model.Status{true: model.StatusCritical, false: model.StatusOK}[bad] {
				t.Errorf("seed %d: %+v", seed, n)
			}
		}
		if rounds[r.Rounds]++; r.Rounds > 4 || len(r.Groups) > 0 {
			t.Errorf("seed %d: %d rounds, and the groups %v", seed, r.Rounds, r.Groups)
		}
	}
	t.Log("searches by their number of rounds:", rounds)
}

func TestSmallClusters(t *testing.T) {
	failing := func(numbers ...int) map[string]Outcome {
		faults := map[string]Outcome{}
		for _, i := range numbers {
			faults[name(i)] = Failed
		}
		return faults
	}
	for what, c := range map[string]struct {
		*cluster
		// nodes has the first letter of each node's status.
		nodes, says string
		status      model.Status
	}{
		"healthy":           {&cluster{size: 4}, "oooo", "2 rounds", model.StatusOK},
		"one bad":           {&cluster{size: 8, faults: failing(2)}, "oocooooo", "3 rounds", model.StatusCritical},
		"the odd one out":   {&cluster{size: 5, faults: failing(4)}, "ooooc", "with n0000 and n0001", model.StatusCritical},
		"a bad pair":        {&cluster{size: 4, faults: failing(0, 1)}, "ccoo", "planted", model.StatusCritical},
		"one in each pair":  {&cluster{size: 4, faults: failing(0, 3)}, "cooc", "planted", model.StatusCritical},
		"most are slow":     {&cluster{size: 6, speeds: map[string]float64{name(0): 0.5, name(1): 0.5, name(2): 0.5}}, "cccooo", "50 % of the usual", model.StatusCritical},
		"one slow of three": {&cluster{size: 3, speeds: map[string]float64{name(0): 0.5}}, "coo", "50 % of the usual", model.StatusCritical},
		"two alone":         {&cluster{size: 2, faults: failing(0)}, "uu", "cannot be told apart", model.StatusUnknown},
		"all fail":          {&cluster{size: 6, faults: failing(0, 1, 2, 3, 4, 5)}, "uuuuuu", "all share", model.StatusUnknown},
		"a node is down":    {&cluster{size: 4, faults: map[string]Outcome{name(1): Unknown}}, "ouoo", "planted", model.StatusUnknown},
		"a spine":           {&cluster{size: 16, cut: [2]string{name(9), name(14)}}, strings.Repeat("o", 16), "n[0008-0011] and n[0012-0015] pass apart", model.StatusWarning},
		"one cable":         {&cluster{size: 4, cut: [2]string{name(0), name(1)}}, "oooo", "n0000 and n0001 pass apart", model.StatusWarning},
	} {
		r := c.search(t)
		var nodes string
		for _, n := range r.Nodes {
			nodes += string(n.Status[:1])
		}
		var text strings.Builder
		if err := r.WriteText(&text); err != nil || nodes != c.nodes || r.Status != c.status || !strings.Contains(text.String(), c.says) || len(r.Groups) > 1 {
			t.Errorf("%s: %s, %v\n%s", what, nodes, err, &text)
		}
	}
}
