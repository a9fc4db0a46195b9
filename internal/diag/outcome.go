package diag

import (
	"strings"

	"gpu_node_exporter/internal/model"
)

// outcome is how a test went on one part, or from one to another.
type outcome struct {
	status model.TestStatus
	reason string
	// untested is set if the test applies to the part and gave no result, which keeps the run from passing.
	untested bool
	// hung and aborted are set if the work stopped for a cause that may be the part or the software.
	hung, aborted bool
	// value is zero if nothing was measured, and capacity, rating and minimum if there are none.
	value, capacity, rating, minimum float64
	// model is the same for the parts that run the same code.
	model string
	// peerGroup is the same for the outcomes that should be as fast, and empty for one that is compared with none.
	peerGroup string
	// caveat is why a low speed may not be the part's fault, which makes it a warning at most.
	caveat string
	// blamesNoPart is set if a setting or another node may be why it failed.
	blamesNoPart bool
	// loopback is set if a port wrote to itself.
	loopback bool
	// slow is set if the speed is what is wrong, and expected if comparable parts showed that.
	slow     bool
	expected *float64
}

// skipped is for a test that should have run.
func skipped(reason string) outcome {
	return outcome{status: model.TestSkipped, reason: reason, untested: true}
}

// notApplicable is for a test of something that the node does not have.
func notApplicable(reason string) outcome { return outcome{status: model.TestSkipped, reason: reason} }

func (o outcome) bad() bool { return o.status == model.TestFailed || o.status == model.TestWarned }

// with adds a reason, first if it is the most severe so far.
func (o outcome) with(status model.TestStatus, reason string) outcome {
	reasons := []string{o.reason, reason}
	if status.Rank() < o.status.Rank() && status != model.TestSkipped {
		o.status, reasons = status, []string{reason, o.reason}
	}
	o.reason = strings.Trim(strings.Join(reasons, "; "), "; ")
	return o
}

// inconclusive is for a result that neither proves the part fit nor shows that it is at fault.
func (o outcome) inconclusive() outcome {
	o.status, o.untested = model.TestSkipped, true
	return o
}

// withCaveat makes a low speed a warning at most, if there is a doubt.
func (o outcome) withCaveat(caveat string) outcome {
	if caveat == "" || o.caveat != "" {
		return o
	}
	if o.caveat = caveat; o.slow {
		o.status, o.reason = model.TestWarned, o.reason+", but "+caveat
	}
	return o
}

// disturbedBy does not count a failure against the part if a job could have caused it, which excludes wrong data.
func (o outcome) disturbedBy(job string) outcome {
	if job != "" && o.status == model.TestFailed && (o.hung || o.aborted) {
		o.reason += ", but " + job
		return o.inconclusive()
	}
	return o.withCaveat(job)
}
