package slurm

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/monitor/state"
	"gpu_node_exporter/internal/verdict"
)

// cluster is a controller whose calls each take a random time, both before and after they take effect.
type cluster struct {
	t       *testing.T
	mu      sync.Mutex
	random  *rand.Rand
	records []Record
	// fetched counts the records that it has given out, and updates its changes.
	fetched, updates int
	down             bool
}

func newCluster(t *testing.T, seed uint64, gpuNodes, others int) *cluster {
	c := &cluster{t: t, random: rand.New(rand.NewPCG(seed, 0))}
	for i := range gpuNodes + others {
		c.records = append(c.records, Record{Name: fmt.Sprint(i), States: []string{"idle"}, HasGPUs: i < gpuNodes, Comment: "rack 7"})
	}
	return c
}

func (c *cluster) call(do func()) error {
	c.mu.Lock()
	before, after := c.random.Int64N(int64(time.Second)), c.random.Int64N(int64(time.Second))
	c.mu.Unlock()
	time.Sleep(time.Duration(before))
	defer time.Sleep(time.Duration(after))
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.down {
		return errors.New("the controller is down")
	}
	do()
	return nil
}

func (c *cluster) record(name string) *Record {
	return &c.records[slices.IndexFunc(c.records, func(r Record) bool { return r.Name == name })]
}

func (c *cluster) Show(_ context.Context, name string) (r Record, err error) {
	err = c.call(func() { r, c.fetched = *c.record(name), c.fetched+1 })
	return r, err
}

func (c *cluster) List(context.Context) (all []Record, err error) {
	err = c.call(func() { all, c.fetched = slices.Clone(c.records), c.fetched+len(c.records) })
	return all, err
}

func (c *cluster) Update(_ context.Context, name string, fields ...string) error {
	return c.call(func() {
		c.updates++
		r := c.record(name)
		for _, field := range fields {
			switch key, value, _ := strings.Cut(field, "="); {
			case key == "Comment":
				r.Comment = value
			case key == "Reason":
				r.Reason = value
			case value == "DRAIN":
				r.States = []string{"idle", "drain"}
			default:
				r.States, r.Reason = []string{"idle"}, ""
			}
		}
	})
}

func (c *cluster) nodes(count int, brake Brake) (nodes []*Node) {
	dir := c.t.TempDir()
	for _, r := range c.records[:count] {
		nodes = append(nodes, &Node{
			Name: r.Name, Controller: c, Policy: verdict.Policy{UnhealthyOn: model.Critical}, Brake: brake, StateDir: dir + "/" + r.Name, Tell: func(string) {},
		})
	}
	return nodes
}

// round runs the health checks at the same moment, and returns how many nodes are drained after it.
func (c *cluster) round(nodes []*Node, v verdict.Verdict) (drained int) {
	var running sync.WaitGroup
	for _, n := range nodes {
		running.Go(func() {
			if err := n.HealthCheck(c.t.Context(), v); err != nil {
				c.t.Error(err)
			}
		})
	}
	running.Wait()
	for _, r := range c.records {
		if r.Comment != "rack 7" {
			c.t.Errorf("node %s is left with the comment %q", r.Name, r.Comment)
		}
		if r.drained() {
			drained++
		}
	}
	return drained
}

func (c *cluster) drainFirst(count int, reason string) {
	for i := range count {
		c.records[i].States, c.records[i].Reason = []string{"idle", "drain"}, reason
	}
}

func (n *Node) held() bool { return state.LoadSlurmProgress(n.StateDir).Brake != nil }

var (
	usualBrake = Brake{Nodes: 5, Percent: 20}
	healthy    = verdict.Verdict{Status: model.StatusOK}
	broken     = verdict.Verdict{Status: model.StatusCritical, Findings: []verdict.Finding{{Check: "xid", Severity: model.Critical, Action: "reset_gpu"}}}
)

func TestTheBrakeIsExactThoughAllNodesCheckAtOnce(t *testing.T) {
	for _, c := range []struct {
		gpuNodes, others int
		brake            Brake
		want             int
	}{
		{4, 0, usualBrake, 4},
		{10, 0, usualBrake, 6},
		{50, 0, usualBrake, 11},
		{20, 500, usualBrake, 6},
		{20, 0, Brake{0, 0}, 1},
		{20, 0, Brake{2, 50}, 11},
		{20, 0, Brake{5, 100}, 20},
	} {
		for seed := range uint64(3) {
			synctest.Test(t, func(t *testing.T) {
				cluster := newCluster(t, seed, c.gpuNodes, c.others)
				nodes := cluster.nodes(c.gpuNodes, c.brake)
				for range 2 {
					if got := cluster.round(nodes, broken); got != c.want {
						t.Errorf("%+v, seed %d: %d nodes are drained", c, seed, got)
					}
				}
				for i, n := range nodes {
					if n.held() == cluster.records[i].drained() {
						t.Errorf("%+v: the brake shows wrongly on node %d", c, i)
					}
				}
				if cluster.round(nodes, healthy) != 0 || slices.ContainsFunc(nodes, (*Node).held) {
					t.Errorf("%+v: a healthy node is drained or held", c)
				}
			})
		}
	}
}

func TestARoundFetchesFewRecordsWithTheBrakeOrWithout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, 1, 1000, 0)
		nodes := c.nodes(1000, usualBrake)
		if c.round(nodes, healthy); c.fetched != 1000 || c.updates != 0 {
			t.Errorf("healthy nodes fetched %d records, and made %d updates", c.fetched, c.updates)
		}
		c.drainFirst(201, reasonPrefix+"an earlier fault")
		c.round(nodes[201:401], broken)
		// Two of the 200 are expected to count again.
		if c.fetched = 0; c.round(nodes[201:401], broken) != 201 || c.fetched > 20_000 {
			t.Errorf("under the brake a round fetched %d records", c.fetched)
		}
		if c.round(nodes[:201], healthy); c.round(nodes[201:401], broken) != 200 {
			t.Error("the brake still holds once the others are back")
		}
	})
}

func TestThePrologFailsUnlessThatWouldGetAroundTheBrake(t *testing.T) {
	for name, c := range map[string]struct {
		prepare          func(*cluster, *Node)
		refused, drained bool
	}{
		"no other is drained":      {func(*cluster, *Node) {}, true, true},
		"five are":                 {func(c *cluster, _ *Node) { c.drainFirst(5, reasonPrefix) }, true, true},
		"six are":                  {func(c *cluster, _ *Node) { c.drainFirst(6, reasonPrefix) }, false, false},
		"an administrator's six":   {func(c *cluster, _ *Node) { c.drainFirst(6, "new fans") }, true, true},
		"it is one of the drained": {func(c *cluster, _ *Node) { c.drainFirst(10, reasonPrefix) }, true, true},
		"six are, and it is to be rebooted": {func(c *cluster, _ *Node) {
			c.drainFirst(6, reasonPrefix)
			c.records[9].States = []string{"mixed", "reboot_requested"}
		}, false, false},
		"Slurm does not answer": {func(c *cluster, _ *Node) { c.down = true }, true, false},
		"Slurm does not answer under the brake": {func(c *cluster, n *Node) {
			c.drainFirst(6, reasonPrefix)
			c.round([]*Node{n}, broken)
			c.down = true
		}, false, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			cluster := newCluster(t, 1, 10, 0)
			n := cluster.nodes(10, usualBrake)[9]
			c.prepare(cluster, n)
			refused, err := n.Refuse(t.Context(), broken.Decide(n.Policy))
			if refused != c.refused || cluster.records[9].drained() != c.drained || (err != nil) != cluster.down || n.held() == refused {
				t.Errorf("%s: refused is %v, with %v and %+v", name, refused, err, cluster.records[9])
			}
		})
	}
}

func TestAClaimThatWasLeftIsRemovedAndTheBrakeExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, 1, 10, 0)
		nodes := c.nodes(10, usualBrake)
		c.records[0].Comment += claim
		c.records[1].Comment += claim
		c.round(nodes[:2], healthy)
		c.drainFirst(6, reasonPrefix)
		if c.round(nodes[9:], broken); !nodes[9].held() {
			t.Error("the brake does not show")
		}
		if time.Sleep(2 * time.Hour); nodes[9].held() {
			t.Error("the brake shows though no hook runs")
		}
	})
}

func TestADryRunChangesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, 1, 10, 0)
		c.drainFirst(1, reasonPrefix+"an earlier fault")
		nodes := c.nodes(2, usualBrake)
		var told []string
		for _, n := range nodes {
			n.DryRun, n.Tell = true, func(sentence string) { told = append(told, sentence) }
		}
		c.round(nodes[:1], healthy)
		c.round(nodes[1:], broken)
		_, err := nodes[1].Refuse(t.Context(), broken.Decide(nodes[1].Policy))
		err = errors.Join(err, nodes[1].Epilog(t.Context(), broken))
		if _, absent := os.Stat(nodes[1].StateDir); err != nil || absent == nil || c.updates != 0 || len(told) != 4 {
			t.Errorf("it made %d updates, and told %q and %v", c.updates, told, err)
		}
	})
}

func TestParseRecords(t *testing.T) {
	output := strings.NewReplacer("¦", endOfField, "¶", endOfRecord+"\n").Replace(
		"a¦idle+drain¦mps:4,gpu:h100:8(S:0-1)¦two\nlines | here¦fans¶a¦idle+drain¦gpu:8¦x¦fans¶b¦mixed¦(null)¦(null)¦none¶")
	want := []Record{{"a", []string{"idle", "drain"}, true, "two\nlines | here", "fans"}, {Name: "b", States: []string{"mixed"}}}
	if got, err := parseRecords(output); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := parseRecords("PARTITION AVAIL\n"); err == nil {
		t.Error("other output passes for nodes")
	}
}

func TestANodeReturnsOnlyOnceTheCauseOfItsDrainIsDisproved(t *testing.T) {
	without := func(check string) verdict.Verdict {
		return verdict.Verdict{Status: model.StatusOK, Unknown: []verdict.Unchecked{{Unknown: model.Unknown{Check: check, Reason: model.NoPrivilege, Minor: true}}}}
	}
	unknown := verdict.Verdict{Status: model.StatusUnknown, Unknown: []verdict.Unchecked{{Unknown: model.Unknown{Check: "gpu_missing", Reason: model.Unreadable}}}}
	leftover := verdict.Verdict{Status: model.StatusWarning, Findings: []verdict.Finding{{Check: "gpu_process_leftover", Severity: model.Warning}}}
	for name, c := range map[string]struct {
		// verdicts follow the one that drained the node, four minutes apart.
		verdicts []verdict.Verdict
		drained  bool
	}{
		"healthy for long enough":             {[]verdict.Verdict{healthy, healthy, healthy}, false},
		"healthy for too short a time":        {[]verdict.Verdict{healthy, healthy}, true},
		"an unknown verdict starts the wait":  {[]verdict.Verdict{healthy, unknown, healthy, healthy}, true},
		"the check that drained cannot run":   {[]verdict.Verdict{unknown, without("xid"), without("xid"), without("xid")}, true},
		"another minor check cannot run":      {[]verdict.Verdict{without("acs_redirect"), without("acs_redirect"), without("acs_redirect")}, false},
		"a process is still left on some GPU": {[]verdict.Verdict{leftover, leftover, leftover}, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cluster := newCluster(t, 1, 1, 0)
				n := cluster.nodes(1, usualBrake)[0]
				n.ResumeAfter = 5 * time.Minute
				for _, v := range append([]verdict.Verdict{broken}, c.verdicts...) {
					_ = n.HealthCheck(t.Context(), v) // the error says why the node stays drained
					time.Sleep(4 * time.Minute)
				}
				if cluster.records[0].drained() != c.drained {
					t.Errorf("the node is %+v", cluster.records[0])
				}
			})
		})
	}
}
