package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/simnode"
)

const pinnedFindings = "fixtures/golden/findings.tsv"

// timing matches the parts of evidence that depend on when it was read.
var timing = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]+Z|[\d.]+ s so far|\d+s(: (the NVML process|NVML answers).*)?$`)

// expectPinned wants all that check said of a simulated fault to equal the fault's rows in pinnedFindings.
func expectPinned(t *testing.T, node *simnode.Node, fault string, j judged) {
	t.Helper()
	got := fmt.Sprintf("%s\t%s\n", fault, j.Summary)
	for _, f := range j.Findings {
		got += fmt.Sprintf("%s\t%s\t%s\t%s\t%s\t%s\t%s\n", fault, f.Check, f.Severity, f.Device, f.PCIAddress, f.Action, timing.ReplaceAllString(f.Evidence, "TIME"))
	}
	for _, u := range j.Unknown {
		got += fmt.Sprintf("%s\t%s\tunknown\t%s\n", fault, u.Check, u.Reason)
	}
	got = strings.ReplaceAll(got, node.Root, "NODE")
	want := ""
	for line := range strings.Lines(readFile(t, simnode.Repository()+"/"+pinnedFindings)) {
		if strings.HasPrefix(line, fault+"\t") {
			want += line
		}
	}
	if got != want {
		t.Errorf("%s has\n%s\nbut check said\n%s", pinnedFindings, want, got)
	}
}
