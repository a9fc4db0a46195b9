package e2e

import (
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

func TestJobIDsThatEscapeAlikeAreOneSeries(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t, simnode.Spec{Kind: "rtx3090"})
	node.Write("jobs/0", "a\x01\n"+`a\x01`+"\nb\xff\n"+`b\xff`)
	exporter := harness.Serve(t, node, "--collector.owners.job-map-dir="+node.Path("jobs"))
	exporter.Scrape().Expect(t, harness.Counts(2, jobInfo), harness.Has(1, jobInfo, "hpc_job", `a\x01`), harness.Has(1, jobInfo, "hpc_job", `b\xff`))
	if exporter.Stop(); strings.Contains(exporter.Output(), jobInfo) {
		t.Errorf("the log has an error:\n%s", exporter.Output())
	}
}
