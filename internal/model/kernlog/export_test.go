package kernlog

import (
	"cmp"
	"fmt"
	"strings"
)

// Reference is the table of kinds as a page of the manual.
func Reference() string {
	var page strings.Builder
	page.WriteString(`# Kinds of fault in logs

<!-- make generate writes this page from internal/model/kernlog/kinds.go. -->

These are the values of the label ` + "`kind`" + `, and of that field in the JSON of [logs](kernel-log.md).
A *failure* leaves a part unfit for work. An *error* can also come from software, a *consequence* from a fault elsewhere, and a *notice* from a healthy machine.
An *incident* is the lines of one device that come within 10 s of each other. A *report* is one message, unless another subsystem has logged the same error.
A kind without a wording is made from several lines, or comes from NVML.

| Kind | Meaning | Level | Counts each | Action | A wording |
|---|---|---|---|---|---|
`)
	levels := map[Level]string{Notice: "notice", Consequence: "consequence", Error: "error", Failure: "failure"}
	units := map[counting]string{eachLine: "message", eachIncident: "incident", eachReport: "report"}
	for _, r := range table {
		if !r.kind.IsFault() {
			continue
		}
		wording := ""
		if len(r.patterns) > 0 {
			wording = "`" + strings.TrimSpace(r.patterns[0].text) + "`"
		}
		fmt.Fprintf(&page, "| `%s` | %s | %s | %s | %s | %s |\n", r.kind, cmp.Or(r.name, "that of its code"), levels[r.level], units[r.counts], cmp.Or(string(r.remedy.Action), "that of its code"), wording)
	}
	return page.String()
}
