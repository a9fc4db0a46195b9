package checks

import "gpu_node_exporter/internal/model"

func repairs(id uint64, result model.RepairResult) func(*node) {
	return func(n *node) { n.options.Work.Attempts = []model.Attempt{{ID: id, Result: result}} }
}

func settles(id uint64) func(*node) {
	return func(n *node) {
		n.options.Requests = []model.Request{{ID: "settles", Command: model.Clear, SettlesRepair: id}}
	}
}

var repairScenarios = map[string]scenario{
	"a repair that is under way":    {is("repair_unfinished", repairs(1, model.RepairUnfinished)), is("", repairs(1, model.Repaired))},
	"a repair that gives up":        {is("repair_failed", repairs(1, model.RepairGaveUp)), is("", repairs(1, model.RepairGaveUp), settles(1))},
	"a request for an earlier one":  {is("repair_failed", repairs(2, model.RepairGaveUp), settles(1))},
	"a request during the next one": {is("repair_unfinished", repairs(1, model.RepairUnfinished), settles(1))},
}
