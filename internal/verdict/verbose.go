package verdict

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"gpu_node_exporter/internal/health/checks"
	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/color"
	"gpu_node_exporter/internal/sys/text"
)

// Verbose is a Verdict whose text also gives the result of every check. Its JSON is the same.
type Verbose struct{ Verdict }

// WriteText adds a table of the checks.
func (v Verbose) WriteText(w io.Writer) error {
	if err := v.Verdict.WriteText(w); err != nil {
		return err
	}
	out, palette := color.NewTable(w, 0), color.For(w)
	fmt.Fprintf(out, "\n%s passed on %s at %s UTC.\n\n", text.Count(len(v.Passed), "check"), text.Printable(cmp.Or(v.Host, "the node")), v.Time.UTC().Format(time.DateTime))
	fmt.Fprintln(out, "RESULT\tCHECK\tLOOKS FOR")
	for _, name := range v.checkNames() {
		result := v.resultOf(name)
		fmt.Fprintf(out, "%s\t%s\t%s\n", palette.Paint(color.OfStatus(result), result), text.Printable(name), checks.All.Lookup(name).Summary)
	}
	return out.Flush()
}

// checkNames has this release's checks, and then those that only the exporter knows.
func (v Verdict) checkNames() (names []string) {
	for _, check := range checks.All {
		names = append(names, check.Name)
	}
	others := slices.Clone(v.Passed)
	for _, f := range v.Findings {
		others = append(others, f.Check)
	}
	for _, u := range v.Unknown {
		others = append(others, u.Check)
	}
	return append(names, slices.DeleteFunc(model.Union(others), checks.All.Has)...)
}

// resultOf gives "skip" to a check that is ignored, that another's finding hides, or that left a device out.
func (v Verdict) resultOf(check string) string {
	switch worst := slices.IndexFunc(v.Findings, func(f Finding) bool { return f.Check == check }); {
	case worst >= 0:
		return string(v.Findings[worst].Severity)
	case slices.ContainsFunc(v.Unknown, func(u Unchecked) bool { return u.Check == check }):
		return string(model.StatusUnknown)
	case slices.Contains(v.Passed, check):
		return "pass"
	default:
		return "skip"
	}
}
