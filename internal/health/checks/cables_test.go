package checks

import (
	"strings"
	"testing"
	"time"

	"gpu_node_exporter/internal/model"
)

func leaf07(port int) *model.SwitchPort {
	return &model.SwitchPort{Name: "leaf-07", GUID: "guid-7", Port: port}
}

// answers is from the switch port of mlx5_1/1, or nil for a query that failed.
func answers(switchPort *model.SwitchPort) func(*node) {
	return func(n *node) {
		n.RDMA.SwitchPorts = &model.SwitchPortReading{Answers: map[string]*model.SwitchPort{"mlx5_1/1": switchPort}}
	}
}

const moved = "rdma_port_moved mlx5_1/1"

var cabled, recabled = is("", answers(leaf07(12))), is(moved, answers(leaf07(13)))

var cableScenarios = map[string]scenario{
	"a cable on another port, and back":          {cabled, recabled, is(moved).restarted(), is(moved, answers(leaf07(14))), cabled},
	"a cable on another switch of the same name": {cabled, is(moved, answers(&model.SwitchPort{Name: "leaf-07", GUID: "other", Port: 12}))},
	"a switch that is renamed":                   {cabled, is("", answers(&model.SwitchPort{Name: "new", GUID: "guid-7", Port: 12}))},
	"a cable moved while the node was off":       {cabled, recabled.rebooted(), recabled.rebooted()},
	"a cable moved while the switch was silent":  {cabled, is("", answers(nil)), recabled},
	"a moved cable that is forgotten":            {cabled, recabled, is("", answers(leaf07(13)), forgets("mlx5_1/1")), is("", answers(leaf07(13)))},
	"a moved cable after a week":                 {cabled, recabled, recabled.after(6 * 24 * time.Hour), is("", answers(leaf07(13))).after(8 * 24 * time.Hour)},
}

func TestADeadPortSaysWhereItWasCabled(t *testing.T) {
	const portDown = "rdma_port_down mlx5_1/1"
	dead, off := is(portDown, down(1)), func(n *node) { n.RDMA.SwitchPorts = &model.SwitchPortReading{Off: true} }
	for name, c := range map[string]struct {
		scenario
		known bool
	}{
		"at once":                   {scenario{cabled, dead}, true},
		"after a restart":           {scenario{cabled, dead.restarted()}, true},
		"after a reboot":            {scenario{cabled, dead.rebooted()}, true},
		"with its card gone":        {scenario{cabled, is(portDown+" power_cycle", unplugged("n1.0")).rebooted()}, true},
		"after an answer's no name": {scenario{cabled, is("", answers(&model.SwitchPort{GUID: "guid-7", Port: 12})), dead}, true},
		"after a failed query":      {scenario{cabled, is("", answers(nil)), dead}, false},
		"with the flag taken away":  {scenario{cabled, is("", off).restarted(), dead}, false},
	} {
		t.Run(name, func(t *testing.T) {
			last := c.run(t)[len(c.scenario)-1]
			if f := last.Findings[0]; (f.SwitchPort == *leaf07(12)) != c.known || strings.Contains(f.Evidence, "leaf-07") != c.known {
				t.Errorf("the finding is %+v", f)
			}
			if exported := len(last.Cables) == 1 && last.Cables[0] == (model.CabledPort{Device: "mlx5_1", Port: "1", SwitchPort: *leaf07(12)}); exported != c.known {
				t.Errorf("the cables are %+v", last.Cables)
			}
		})
	}
}
