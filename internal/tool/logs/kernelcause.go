package logs

import (
	"slices"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
	"gpu_node_exporter/internal/model/cause"
	"gpu_node_exporter/internal/model/kernlog"
	"gpu_node_exporter/internal/tool/logs/jobline"
)

// explainByKernel concludes from the first of the most severe faults, which it takes in order. It returns nil if there is none.
// The signs are those of the job's output, which say when the job failed.
func explainByKernel(entries []*entry, signs []*sign) *explanation {
	from, to := spanOf(signs)
	var best *explanation
	var rivals []*entry
	for _, e := range entries {
		if e.Kind.FromJob() || e.weight() == kernlog.Notice || to.precision != undated && e.dated() && e.first.since(to) > clockSlack {
			continue
		}
		own := explainFault(e)
		// A fault of another hour may have broken the node, but a failure that the job names itself says more.
		if from.precision != undated && e.dated() && (e.first.since(from) > clockSlack || from.since(e.last.date) > stallWindow) {
			own.weight = min(own.weight, jobline.Pointer)
		}
		switch {
		case best == nil || own.weight > best.weight && (own.Status != best.Status || best.weight < jobline.Setup):
			best, rivals = own, []*entry{e}
		case own.Status == best.Status && own.weight >= min(best.weight, jobline.Setup) && !slices.ContainsFunc(rivals, func(r *entry) bool { return r.host == e.host }):
			rivals = append(rivals, e)
		}
	}
	if len(rivals) > 1 && failedFirst(rivals) == nil {
		best.Host, best.Device = "", ""
		best.Summary += ". Several hosts have such faults, in an order that the logs do not show"
	}
	return best
}

func explainFault(e *entry) *explanation {
	level := e.weight()
	// An Xid that calls itself harmless is a cause if the driver has ended a job's work because of it.
	if e.causedBy != 0 && e.cause != nil {
		e, level = e.cause, max(e.cause.level, kernlog.Error)
	}
	f := e.fault()
	own := &explanation{at: e.first.date, weight: jobline.TimeLimit, Conclusion: Conclusion{
		Cause: e.kindOfCause, Status: model.StatusWarning, Host: e.host, Device: f.Address, Summary: f.Name, Action: f.Action, Advice: f.Advice, Evidence: f.Example,
	}}
	switch {
	case level == kernlog.Consequence:
		own.weight, own.Conclusion = jobline.Unspecific, Conclusion{
			Cause: cause.Unknown, Summary: f.Name + ", which follows from something that is not in these logs", Evidence: f.Example,
			Advice: "The job's output and the kernel logs of its other hosts would tell.",
		}
	case own.Cause == cause.Unknown:
		own.weight, own.Status = jobline.Victim, ""
	case level == kernlog.Failure && own.Cause == cause.Hardware:
		own.weight, own.Status = jobline.Hardware, model.StatusCritical
	case level == kernlog.Failure:
		own.weight, own.Status = jobline.Setup, model.StatusCritical
	case e.Kind == kernlog.Xid && own.Cause == cause.Hardware:
		own.weight = jobline.AnyException
	}
	if own.Action == action.Ignore || own.Cause == cause.Hardware && own.Action == action.RestartApp {
		own.Action, own.Advice = action.RestartApp, "Restart the job. The GPU needs no reset, but have it checked if the error returns."
	}
	return own
}

// spanOf returns the first and the last date of the signs.
func spanOf(signs []*sign) (from, to date) {
	for _, s := range signs {
		if s.at.precision == undated {
			continue
		}
		if from.precision == undated || s.at.since(from) < 0 {
			from = s.at
		}
		if to.precision == undated || s.at.since(to) > 0 {
			to = s.at
		}
	}
	return from, to
}
