//go:build alerts

package alerts

import (
	"testing"
	"time"

	"github.com/prometheus/common/model"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

// The input is what real exporters say of their dead ports.
func TestADeadSwitchIsOneAlertUnlessThatIsDisabled(t *testing.T) {
	t.Parallel()
	usual, disabled := ruleTest{}, ruleTest{rules: renderRules(t, "disabled_alerts: [GPUNodeSwitchFault]")}
	for n, instance := range []model.LabelValue{"a", "b"} {
		node := harness.NewHGX(t)
		for i, nic := range node.NICs[:2] {
			node.Cable(nic, simnode.Leaf(7, uint8(1+2*n+i)))
		}
		exporter := harness.Serve(t, node, "--rdma.far-end")
		exporter.Await(harness.Counts(8, "gpunode_rdma_port_far_end_info"))
		node.SetPortDown(node.NICs[0])
		node.SetPortDown(node.NICs[1])
		scrape := exporter.Await(harness.Counts(2, "gpunode_finding"))
		for _, sample := range append(scrape.Select("gpunode_finding"), scrape.Select("gpunode_rdma_port_far_end_info")...) {
			sample.Metric["job"], sample.Metric["instance"] = "j", instance
			usual.add(sample.Metric.String(), "1x10")
			disabled.add(sample.Metric.String(), "1x10")
		}
	}
	const firing = `group by (alertname, switch) (ALERTS{alertstate="firing"})`
	usual.expect(8*time.Minute, firing, `{alertname="GPUNodeSwitchFault", switch="leaf-07"}`)
	disabled.expect(8*time.Minute, firing, `{alertname="GPUNodePortFault"}`)
	runPromtools(t, "test", "rules", usual.write(t), disabled.write(t))
}
