package fleet

import (
	"fmt"
	"strings"
	"testing"

	"gpu_node_exporter/internal/health/profile"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/test/harness"
)

// rack has nodes with four cards each, of which the last is in a narrow slot by design. Card n is cabled to switch n.
func rack(count int) (nodes []node) {
	for i := range count {
		p := profile.Profile{Machine: "XE9680", GPUType: "10de:2330", GPUModel: "H100", Facts: []profile.Fact{{Field: "driver_version", Value: "580"}}}
		for card, width := range []string{"x16", "x16", "x16", "x8"} {
			place := profile.Place{Device: fmt.Sprint("card", card), Position: fmt.Sprint(card), Model: "m"}
			p.Facts = append(p.Facts, profile.Fact{Place: place, Field: "pcie_link_width", Value: width}, profile.Fact{Place: place, Field: "acs", Value: "off"})
			p.Speeds = append(p.Speeds, profile.Speed{Place: place, Test: "host_copy", Value: 50e9 - float64(i)*1e9 - float64(card/3)*25e9, Unit: "bytes_per_second"})
			p.Cables = append(p.Cables, profile.Cable{Place: place, To: model.SwitchPort{GUID: fmt.Sprint("leaf", card), Port: i}})
		}
		nodes = append(nodes, node{Target: fmt.Sprint("n", i), Value: p})
	}
	return nodes
}

func narrow(n []node)      { n[1].Value.Facts[1].Value = "x8" }
func olderDriver(n []node) { n[1].Value.Facts[0].Value = "570" }
func swapped(n []node)     { c := n[1].Value.Cables; c[0].To, c[1].To = c[1].To, c[0].To }
func slow(n []node)        { n[1].Value.Speeds[2].Value = 30e9 }

func eachNode(change func(int, *profile.Profile)) func([]node) {
	return func(nodes []node) {
		for i := range nodes {
			change(i, &nodes[i].Value)
		}
	}
}

var ownAddresses = eachNode(func(i int, p *profile.Profile) {
	for at := range p.Facts[1:] {
		p.Facts[at+1].Position += fmt.Sprint("-", i)
	}
})

func describe(d *Diff) string {
	words := []string{string(d.Status)}
	for _, difference := range d.Differences {
		for _, o := range difference.Outliers {
			words = append(words, strings.TrimSpace(difference.Field+" "+o.Target+" "+o.Device))
		}
	}
	return strings.Join(words, ", ")
}

func TestDiff(t *testing.T) {
	for name, c := range map[string]struct {
		nodes  int
		change func([]node)
		want   string
	}{
		"all alike":                     {4, func([]node) {}, "ok"},
		"one node alone":                {1, func([]node) {}, "unknown"},
		"a width that another slot has": {4, narrow, "warning, pcie_link_width n1 card0"},
		"the same with two nodes":       {2, narrow, "warning, pcie_link_width n1 card0"},
		"a driver":                      {3, olderDriver, "warning, driver_version n1"},
		"a tie":                         {2, olderDriver, "warning, driver_version n0, driver_version n1"},
		"a slow card":                   {2, slow, "warning, diag_host_copy n1 card2"},
		"swapped cables":                {3, swapped, "warning, cable n1 card0, cable n1 card1"},
		"a moved cable":                 {4, func(n []node) { n[1].Value.Cables[0].To.GUID = "leaf2" }, "warning, cable n1 card0"},
		"a port without a cable":        {2, func(n []node) { n[1].Value.Cables = n[1].Value.Cables[1:] }, "ok"},
		"a switch for each rack":        {4, eachNode(func(i int, p *profile.Profile) { cableAll(p, func(int) int { return i / 2 }) }), "ok"},
		"two rails on each switch":      {4, eachNode(func(_ int, p *profile.Profile) { cableAll(p, func(card int) int { return card / 2 }) }), "ok"},
		"virtual machines":              {4, ownAddresses, "ok"},
		"one of which differs":          {4, func(n []node) { ownAddresses(n); n[2].Value.Facts[2].Value = "on" }, "warning, acs n2 card0"},
		"another kind":                  {3, func(n []node) { olderDriver(n); n[1].Value.GPUType = "10de:20b0" }, "ok"},
		"a node without its GPUs":       {3, func(n []node) { olderDriver(n); n[1].Value.GPUType = "" }, "warning, driver_version n1"},
		"a value that was not read":     {3, func(n []node) { n[1].Value.Facts = n[1].Value.Facts[1:] }, "unknown"},
		"a part that does not answer":   {3, func(n []node) { n[1].Value.Errors = []string{"no answer"} }, "unknown"},
	} {
		nodes := rack(c.nodes)
		if c.change(nodes); describe(DiffOf(nodes, nil, nil)) != c.want {
			t.Errorf("%s: got %s", name, describe(DiffOf(nodes, nil, nil)))
		}
	}
}

func cableAll(p *profile.Profile, switchOf func(card int) int) {
	for card := range p.Cables {
		p.Cables[card].To.GUID = fmt.Sprint("leaf", switchOf(card))
	}
}

func TestABaselineOutweighsAnyMajority(t *testing.T) {
	nodes := rack(3)
	olderDriver(nodes)
	if got := describe(DiffOf(nodes, &nodes[1], nil)); got != "warning, driver_version n0, driver_version n2" {
		t.Errorf("got %s", got)
	}
}

func TestDiffGolden(t *testing.T) {
	nodes := rack(4)
	for _, change := range []func([]node){narrow, olderDriver, swapped, slow} {
		change(nodes)
	}
	harness.Golden(t, "fixtures/golden/fleet-diff.txt", written(t, DiffOf(nodes, nil, nil).WriteText))
}
