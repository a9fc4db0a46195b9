package checks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/model/action"
)

var siteScriptCheck = &health.Check{
	Name: "site_script", Summary: "the site's own check failed",
	Category: health.Hardware, Severity: model.Critical, Needs: []health.Need{health.Machine},
	Run: checkScripts,
	Meaning: "One of the [`scripts`](configuration.md#scripts) exited with 2, or with 1, which is a warning. The device is its name, and the evidence its first line. " +
		"Any other exit code, a timeout, and a file that others can write to are unknown.",
	Confirm:  "Run the script's command. The exporter's log says why one is unknown.",
	Remedies: []health.Remedy{{Action: action.Investigate, Advice: "Read the script's output, and follow your site's own steps for it."}},
}

var imexDownCheck = &health.Check{
	Name: "imex_down", Summary: "IMEX is not ready",
	Category: health.Fabric, Severity: model.Critical, Needs: []health.Need{health.Machine},
	Run: checkIMEX,
	Meaning: "The site expects `nvidia-imex`, which shares GPU memory between the trays of a rack, and this node's daemon is not ready. It is a warning while that waits " +
		"for its peers. Leave `expect.imex` out where IMEX is started for each job, as with Kubernetes' ComputeDomains.",
	Confirm:  "`nvidia-imex-ctl -q`, and `nvidia-imex-ctl -N`.",
	Remedies: []health.Remedy{{Action: action.CheckFabric, Advice: "Start `nvidia-imex`, and check its list of nodes and its log. Its `IMEX_CMD_ENABLED` must be 1."}},
}

func checkScripts(v *health.View, r *health.Report) {
	for _, script := range v.Options.Scripts {
		part := model.Part{Kind: model.KindScript, Label: script.Name}
		at := slices.IndexFunc(v.Machine.Scripts, func(run model.ScriptRun) bool { return run.Name == script.Name })
		if at < 0 {
			r.Skip(part.Device())
			continue
		}
		run := v.Machine.Scripts[at]
		f := model.FindingOn(part, cmp.Or(run.Output, fmt.Sprint("it exited with ", run.ExitCode)))
		switch {
		case run.Failure != nil:
			r.Unknown(f.Device, run.Failure.Reason)
		case run.ExitCode == 2, run.ExitCode == 1 && script.OneIsCritical:
			r.Add(f)
		case run.ExitCode == 1:
			f.Severity = model.Warning
			r.Add(f)
		case run.ExitCode != 0:
			r.Unknown(f.Device, model.ScriptFailed)
		}
	}
}

func checkIMEX(v *health.View, r *health.Report) {
	switch imex := v.Machine.IMEX; {
	case !v.Options.Expect.IMEX:
	case imex == nil:
		r.Skip(model.WholeNode)
	case imex.Failure != nil:
		r.Unknown(model.WholeNode, imex.Failure.Reason)
	case imex.State == "READY":
	case strings.HasPrefix(imex.State, "WAITING_"):
		r.Add(model.Finding{Severity: model.Warning, RackRole: model.RackVictim, Evidence: "its state is " + imex.State})
	default:
		r.Fault("", "its state is "+cmp.Or(imex.State, "not to be had: "+imex.Output))
	}
}
