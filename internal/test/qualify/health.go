package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/checks"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/verdict"
)

// hidden says why the kernel log and sysfs cannot be read, as in many containers. That is not a fault of the GPU.
type hidden struct{ kernelLog, sysfs error }

func (n *node) hiddenSources() hidden { return hidden{n.kernelLogError(), n.sysfsError()} }

func (n *node) checkHealth(ctx context.Context, t *table) error {
	h := n.hiddenSources()
	t.add(describeSource("the kernel log", h.kernelLog), describeSource("sysfs", h.sysfs))
	live, checkErr := n.runCheck(ctx, "check.json")
	if checkErr == nil {
		t.add(judgeVerdict(live, h)...)
	}
	return errors.Join(checkErr, n.checkSnapshot(ctx, t, live))
}

func describeSource(name string, err error) row {
	if err != nil {
		return row{status: note, name: name, ours: "hidden", detail: err.Error()}
	}
	return row{status: note, name: name, ours: "readable"}
}

// runCheck takes any exit code that comes with a verdict.
func (n *node) runCheck(ctx context.Context, saveAs string, flags ...string) (v verdict.Verdict, err error) {
	document, runErr := output(ctx, command(ctx, n.exporter, n.exporterArguments("check", append(flags, "--format=json")...)...))
	n.save(saveAs, document)
	if err := json.Unmarshal(document, &v); err != nil {
		return v, cmp.Or(runErr, err)
	}
	return v, nil
}

func judgeVerdict(v verdict.Verdict, h hidden) []row {
	faulty := slices.ContainsFunc(v.Findings, func(f verdict.Finding) bool { return f.Severity != model.Advice })
	summary := row{name: "check", ours: string(v.Status), reference: "no fault", detail: v.Summary}
	rows := []row{summary.judged(!faulty, "either the node is faulty, or check is wrong")}
	for _, f := range v.Findings {
		r := row{status: fail, name: strings.TrimSpace(f.Check + " " + f.Device.String()), ours: string(f.Severity), detail: f.Evidence}
		if f.Severity == model.Advice {
			r.status = note
		}
		rows = append(rows, r)
	}
	for _, unknown := range v.Unknown {
		rows = append(rows, judgeUnknown(unknown.Unknown, h))
	}
	return rows
}

func judgeUnknown(unknown model.Unknown, h hidden) row {
	r := row{name: unknown.Check, ours: "unknown: " + string(unknown.Reason)}
	var needs []health.Need
	if check := checks.All.Lookup(unknown.Check); check.Name != "" {
		needs = check.Needs
	}
	needsLog := slices.Contains(needs, health.KernelLog)
	switch {
	case unknown.Reason == model.NoPrivilege:
		return r.with(skip, "it needs more privileges")
	case needsLog && h.kernelLog != nil:
		return r.with(skip, "the kernel log is hidden")
	case !needsLog && !slices.Contains(needs, health.NVML) && h.sysfs != nil:
		return r.with(skip, "sysfs is hidden")
	default:
		return r.with(fail, "what it needs is not hidden")
	}
}

func (n *node) checkSnapshot(ctx context.Context, t *table, live verdict.Verdict) error {
	path := filepath.Join(n.output, "snapshot.json")
	if _, err := output(ctx, command(ctx, n.exporter, n.exporterArguments("snapshot", "--redact", "--output="+path)...)); err != nil {
		return err
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	for _, element := range []string{"uuid", "serial"} {
		// Shorter text, such as N/A or 0, identifies nothing.
		if identifier := n.gpu.Text(element).Text; len(identifier) > len("N/A") {
			t.add(row{name: "snapshot hides the " + element}.judged(!strings.Contains(string(content), identifier), "it is in "+path))
		}
	}
	saved, err := n.runCheck(ctx, "check-from-snapshot.json", "--from="+path)
	if err == nil {
		r := row{name: "check --from the snapshot", ours: string(saved.Status), reference: string(live.Status)}
		t.add(r.judged(saved.Status == live.Status, saved.Summary))
	}
	return err
}

func judgeCollectors(s *scrape, h hidden) (rows []row) {
	excuses := map[string]error{
		"kernlog": h.kernelLog, "health": cmp.Or(h.kernelLog, h.sysfs), "pcie": h.sysfs, "topology": h.sysfs, "rdma": h.sysfs,
	}
	for _, sample := range s.find("scrape_collector_success", nil) {
		collector := string(sample.Metric["collector"])
		r := row{name: "collector " + collector, ours: sample.Value.String()}
		if excuse := excuses[collector]; sample.Value != 1 && excuse != nil {
			rows = append(rows, r.with(skip, fmt.Sprint("its source is hidden: ", excuse)))
		} else {
			rows = append(rows, r.judged(sample.Value == 1, "it failed; see exporter.log"))
		}
	}
	return rows
}
