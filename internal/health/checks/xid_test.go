package checks

import (
	"testing"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
)

func rates(code int, severity model.Severity) func(*node) {
	return func(n *node) { n.options.Xids = map[int]model.Severity{code: severity} }
}

// minorXid logs an Xid 63 of GPU 1, which calls for no action.
func minorXid(n *node) {
	entry := n.log("xid", "g1.0", 63)
	entry.Minor, entry.Active = entry.Active, nil
}

var xidScenarios = map[string]scenario{
	"a code that is not listed": {is("xid g1.0 warning investigate", logs("xid", "g1.0", 250))},
	"no auxiliary power":        {is("xid g1.0 check_power", logs("xid", "g1.0", 54))},
	"a code that the site rates higher": {
		is("", minorXid), is("xid g1.0 warning investigate", minorXid, rates(63, model.Warning)),
		is("xid g1.0 investigate", minorXid, rates(63, model.Critical)), is("", minorXid, rates(63, model.Critical), clears("g1.0")),
	},
	"one that it rates lower": {
		is("xid g1.0 warning", xid119, rates(119, model.Warning)), is("xid g1.0 advice", xid119, rates(119, model.Advice)), is("", xid119, rates(119, health.Ignore)),
		is("xid g1.0", xid119, logs("xid", "g1.0", 120), rates(119, health.Ignore)),
	},
	"a code outranks the whole check": {
		is("xid g1.0", xid119, severity(model.CheckXid, model.Warning), rates(119, model.Critical)),
		is("xid g1.0 warning", xid119, severity(model.CheckXid, model.Warning), rates(48, model.Critical)),
		is("", xid119, severity(model.CheckXid, health.Ignore), rates(119, model.Critical)),
	},
	"one that the site ignores makes no repeat offender": {
		is("", healedXid(94, 1, 0), rates(94, health.Ignore)), is("", healedXid(94, 2, day), rates(94, health.Ignore)).after(day), is("", healedXid(94, 3, 2*day), rates(94, health.Ignore)).after(2 * day),
	},
}

func TestJobsCanFinishOnlyWhereTheDriverHasContainedTheFault(t *testing.T) {
	for want, steps := range map[bool]scenario{
		true:  {is("gpu_ecc_uncorrectable g1.0", eccError), is("gpu_recovery_action g1.0", recovery(4))},
		false: {is("gpu_recovery_action g1.0", eccError, recovery(1)), is("xid g1.0", eccError, logs("xid", "g1.0", 95))},
	} {
		for _, s := range steps {
			if f := (scenario{s}).run(t)[0].Findings[0]; f.JobsCanFinish != want {
				t.Errorf("%+v", f)
			}
		}
	}
}
