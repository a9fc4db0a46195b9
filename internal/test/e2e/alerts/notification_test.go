//go:build alerts

package alerts

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/model"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/health/checks"
	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

func TestAGPUOffTheBusPagesOnceAndItsRepairResolvesThat(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	node.Write("jobs/3", "4711")
	exporters := map[string]*harness.Exporter{
		"broken":  harness.Serve(t, node, "--collector.owners.job-map-dir="+node.Path("jobs")),
		"healthy": harness.Serve(t, harness.NewNode(t, simnode.Spec{Kind: simnode.HGX, Serial: 1})),
	}
	a := startAlertmanager(t)
	p := harness.StartPrometheus(t, scraping(exporters)+alerting(inRepository("alerts"), a))
	awaitSeries(t, p, "gpunode_gpu_up == 1", 16)

	address := node.Break("gpu-off-bus", 3)
	page := a.await(t, 1)[0]
	want := model.LabelSet{
		"alertname": "GPUNodeGPULost", "severity": "critical", "job": "any/name", "instance": "broken", "rack": "r1",
		"check": "gpu_off_bus", "device": model.LabelValue(address), "pci_address": model.LabelValue(address), "action": "power_cycle",
	}
	if page.Receiver != "page" || page.Status != "firing" || len(page.Alerts) != 1 || !page.Alerts[0].Labels.Equal(want) {
		t.Fatalf("want a page for %v, got %+v", want, page)
	}
	words := message{
		"CRITICAL, broken: A GPU is off the bus or missing.",
		"broken: GPU fell off the bus. Part: GPU 3, slot 3, serial 1650000000003 (" + address + "). Action: power_cycle. " + checks.All.Lookup("gpu_off_bus").Remedies[0].Advice +
			" Used by job 4711.\nRunbook: docs/runbook.md#gpu_off_bus\nDashboard: http://localhost:3000/d/gpunode-node?var-instance=broken\n\n",
	}
	if got := a.awaitMessage(t); got != words {
		t.Errorf("the page says %q", got)
	}

	node.Repair()
	if all := a.await(t, 2); len(all) != 2 || all[1].Status != "resolved" || !all[1].Alerts[0].Labels.Equal(want) {
		t.Errorf("want the page and its end, got %+v", all)
	}
	// Tickets wait longer than this test runs, so it looks at what could still become one.
	if others := p.Query(`last_over_time(ALERTS{alertstate="firing", alertname!="GPUNodeGPULost"}[1h]) or last_over_time(ALERTS{instance="healthy"}[1h]) or ALERTS{alertname="GPUNodeNewXid"}`); len(others) > 0 {
		t.Errorf("other alerts: %v", others)
	}
	if strings.Contains(p.Output(), "Evaluating rule failed") {
		t.Error("a rule failed")
	}
}

// alert takes "NAME SEVERITY LABEL=VALUE...", with the name short of its prefix.
func alert(instance, words string) model.Alert {
	fields := strings.Fields(words)
	labels := model.LabelSet{"instance": model.LabelValue(instance), "alertname": model.LabelValue("GPUNode" + fields[0]), "severity": model.LabelValue(fields[1])}
	for _, pair := range fields[2:] {
		name, value, _ := strings.Cut(pair, "=")
		labels[model.LabelName(name)] = model.LabelValue(value)
	}
	return model.Alert{Labels: labels}
}

func (a *alertmanager) post(t *testing.T, alerts []model.Alert) {
	t.Helper()
	response, err := http.Post("http://"+a.address+"/api/v2/alerts", "application/json", bytes.NewReader(harness.Must(json.Marshal(alerts))(t)))
	harness.Check(t, err)
	harness.Check(t, response.Body.Close())
	if response.StatusCode != http.StatusOK {
		t.Fatal(response.Status)
	}
}

func TestOneFaultOnManyNodesIsOneNotification(t *testing.T) {
	t.Parallel()
	a := startAlertmanager(t)
	const nodes = 32
	for i := range nodes {
		name := fmt.Sprint("node", i)
		a.post(t, []model.Alert{
			alert(name, "PortFault critical check=rdma_port_down device=mlx5_0/1"), alert(name, "PortFlapping warning device=mlx5_0/1"),
		})
	}
	if all := a.await(t, 1); len(all) != 1 || all[0].Receiver != "page" || len(all[0].Alerts) != nodes {
		t.Errorf("want one page for %d nodes, got %+v", nodes, all)
	}
	if got := a.awaitMessage(t); got.Title != "CRITICAL: GPUNodePortFault (32 alerts)" || !strings.Contains(got.Text, "These are 10 of 32.") {
		t.Errorf("the page says %q", got)
	}
}

func TestAJobsNameStaysText(t *testing.T) {
	t.Parallel()
	a := startAlertmanager(t)
	hung := alert("node", "JobHung warning workload=<!channel>")
	hung.Annotations = model.LabelSet{"summary": "Hung.", "description": "Job <!channel> {{ .Status }}"}
	a.post(t, []model.Alert{hung})
	if got, want := a.awaitMessage(t), (message{"WARNING, job ‹!channel›, node: Hung.", "Job ‹!channel› {{ .Status }}\n\n"}); got != want {
		t.Errorf("the ticket says %q", got)
	}
}

// faults are the alerts that are heard, and those that they inhibit on the same node.
var faults = []struct{ heard, inhibited []string }{
	{[]string{"GPULost critical check=gpu_off_bus device=A action=power_cycle", "PortFault critical check=rdma_port_down device=P", "CollectorFailing warning collector=owners"}, []string{
		"HardwareFault critical check=xid device=B", "FabricFault warning check=nvlink_down device=B", "NVLinkErrors warning device=B", "CorrectedECCErrors warning device=A",
		"CorrectedPCIeErrors warning device=C", "CollectorFailing warning collector=gpu", "CheckUnknown warning", "OwnedGPUIdle info device=B", "ExporterDown critical",
	}},
	{[]string{"HardwareFault critical check=sxid device=S"}, []string{"HardwareFault critical check=xid device=A", "FabricFault critical check=fabric_failed device=A"}},
	{[]string{"HardwareFault critical check=xid device=A action=reset_gpu", "NewXid warning device=B", "ExporterDown critical"}, []string{"NewXid warning device=A"}},
	{[]string{"DriverFault critical check=driver_version_mismatch", "FewerPorts warning"}, []string{"CheckUnknown warning", "CollectorFailing warning collector=mig"}},
	{[]string{"DriverFault critical check=gpu_unresponsive action=reboot_node", "PortRetries warning device=P", "CorrectedPCIeErrors warning device=N"}, []string{
		"NVLinkErrors warning device=A", "ThermalThrottling warning device=B", "CheckUnknown warning", "CollectorFailing warning collector=gpu", "ExporterDown critical",
	}},
	{[]string{"DriverFault critical check=gpu_unresponsive device=A", "NVLinkErrors warning device=B"}, []string{"NVLinkErrors warning device=A"}},
	{[]string{"CheckUnknown warning", "CollectorFailing warning collector=owners"}, []string{"CollectorFailing warning collector=gpu"}},
	{[]string{"HardwareFault warning check=gpu_thermal_slowdown device=A action=check_cooling", "SlowerThanPeers warning device=B"}, []string{
		"ThermalThrottling warning device=A", "HotterThanPeers warning device=A", "SlowerThanPeers warning device=A",
	}},
	{[]string{"ThermalThrottling warning device=A"}, []string{"HotterThanPeers warning device=A", "LowThermalMargin warning device=A"}},
	{[]string{"LowThermalMargin warning device=A action=check_cooling"}, []string{"HotterThanPeers warning device=A", "SlowerThanPeers warning device=A"}},
	{[]string{"HardwareFault warning check=gpu_row_remap_pending device=A"}, []string{"CorrectedECCErrors warning device=A"}},
	{[]string{"HardwareFault warning check=pcie_link_degraded device=C"}, []string{"PCIeSaturated warning device=A", "PCIeReplays warning device=A"}},
	{[]string{"CorrectedPCIeErrors warning device=C"}, []string{"PCIeReplays warning device=A"}},
	{[]string{"FabricFault warning check=nvlink_down device=A"}, []string{"NVLinkErrors warning device=B"}},
	{[]string{"FewerGPUs warning"}, []string{"FewerNVLinks warning device=A"}},
	{[]string{"HardwareFault critical check=nic_health device=N"}, []string{"PortRetries warning device=P", "CollectorFailing warning collector=rdma"}},
	{[]string{"PortFault warning check=rdma_port_slow device=P", "PortCongested warning device=Q"}, []string{"PortCongested warning device=P", "PortRetries warning device=Q"}},
	{[]string{"PortFlapping warning device=P", "PortSymbolErrors warning device=Q"}, []string{"PortSymbolErrors warning device=P", "PortRetries warning device=Q"}},
	{[]string{"PortFlapping warning device=P", "PortBitErrors warning device=Q", "PortSymbolErrors warning device=R"}, []string{
		"PortBitErrors warning device=P", "PortReceiveErrors warning device=Q", "PortSymbolErrors warning device=Q", "PortRetries warning device=Q", "PortReceiveErrors warning device=R",
	}},
	{[]string{"PortPauseStorm warning device=P", "PortPaused warning device=Q", "PortLosslessDrops warning device=R"}, []string{
		"PortPaused warning device=P", "PortLosslessDrops warning device=P", "PortCongested warning device=Q", "PortRetries warning device=R",
	}},
	{[]string{"GPULost warning check=gpu_off_bus device=A action=power_cycle", "HardwareFault critical check=xid device=B", "ExporterDown critical"}, []string{
		"FabricFault warning check=nvlink_down device=B", "CheckUnknown warning",
	}},
	{[]string{"GPULost critical check=gpu_off_bus device=A"}, []string{"FabricFault critical check=nvlink_down device=B"}},
	{[]string{"DriverFault critical check=gpu_driver_hung action=reboot_node"}, []string{"NewXid warning device=A", "CheckUnknown warning"}},
	{[]string{"JobStraggler warning device=A workload=1"}, []string{"SlowerThanPeers warning device=A"}},
	{[]string{"JobInterrupted warning cause=link_lost device=P workload=1", "JobInterrupted warning cause=retries_exhausted device=R workload=2"}, []string{
		"JobInterrupted warning cause=retries_exhausted device=Q workload=1",
	}},
}

func TestNoWarningInhibitsACritical(t *testing.T) {
	t.Parallel()
	a := startAlertmanager(t)
	names := map[health.Category]string{health.GPULost: "GPULost", health.Driver: "DriverFault", health.Fabric: "FabricFault", health.Port: "PortFault", health.Hardware: "HardwareFault"}
	finding := func(check *health.Check, severity string) string {
		return fmt.Sprint(names[check.Category], " ", severity, " device=A check=", check.Name, " action=", check.Remedies[0].Action)
	}
	criticals, warnings := []string{"ExporterDown critical"}, []string{"DriverFault warning check=gpu_unresponsive action=reboot_node"}
	for _, check := range checks.All {
		criticals, warnings = append(criticals, finding(check, "critical")), append(warnings, finding(check, "warning"))
	}
	for _, r := range shippedAlerts(t) {
		warnings = append(warnings, strings.TrimPrefix(r.Alert, "GPUNode")+" warning device=A")
	}
	for i, critical := range criticals {
		node := fmt.Sprint("node", i)
		alerts := []model.Alert{alert(node, critical)}
		for _, words := range warnings {
			alerts = append(alerts, alert(node, words))
		}
		// This pair shows when Alertmanager has taken them all in.
		a.post(t, append(alerts, alert(node+"-last", "FewerGPUs warning"), alert(node+"-last", "FewerNVLinks warning")))
		harness.Eventually(t, func() error {
			if got := a.uninhibited(t, node+"-last"); len(got) != 1 {
				return fmt.Errorf("still %v", got)
			}
			return nil
		})
		if !slices.Contains(a.uninhibited(t, node), alerts[0].Labels.String()) {
			t.Errorf("a warning inhibits %s", critical)
		}
	}
}

func TestACauseInhibitsItsSymptomsAndNothingElse(t *testing.T) {
	t.Parallel()
	wantFaultsHeard(t, startAlertmanager(t))
}

func TestUnderKubePrometheusStackOneNodeMutesNoOther(t *testing.T) {
	t.Parallel()
	_, rules, _ := strings.Cut(read(t, inRepository("deploy/kubernetes/kube-prometheus-stack.yaml")), "\n  config:\n")
	a := &alertmanager{address: harness.FreeAddress(t)}
	a.start(t, rules+"    route: {receiver: nobody}\n    receivers: [{name: nobody}]\n")
	foreign := func(instance, severity string) model.Alert {
		return model.Alert{Labels: model.LabelSet{"alertname": "KubeQuota", "instance": model.LabelValue(instance), "severity": model.LabelValue(severity)}}
	}
	a.post(t, []model.Alert{
		alert("a", "HardwareFault critical device=A"), alert("b", "HardwareFault warning device=A"), alert("a", "NewXid warning device=B"), alert("c", "NewXid info device=B"),
		foreign("d", "critical"), foreign("e", "warning"),
	})
	wantFaultsHeard(t, a)
	for instance, heard := range map[string]int{"a": 2, "b": 1, "c": 1, "d": 1, "e": 0} {
		if got := a.uninhibited(t, instance); len(got) != heard {
			t.Errorf("%s: want %d alerts heard, got %v", instance, heard, got)
		}
	}
}

func wantFaultsHeard(t *testing.T, a *alertmanager) {
	t.Helper()
	for i, fault := range faults {
		node := fmt.Sprint("node", i)
		var alerts []model.Alert
		var want []string
		for j, words := range slices.Concat(fault.heard, fault.inhibited) {
			if alerts = append(alerts, alert(node, words)); j < len(fault.heard) {
				want = append(want, alerts[j].Labels.String())
			}
		}
		slices.Sort(want)
		a.post(t, alerts)
		harness.Eventually(t, func() error {
			if got := a.uninhibited(t, node); !slices.Equal(got, want) {
				return fmt.Errorf("want %v, got %v", want, got)
			}
			return nil
		})
	}
}

func (a *alertmanager) uninhibited(t *testing.T, instance string) (labels []string) {
	t.Helper()
	_, body, err := harness.Get("http://"+a.address+"/api/v2/alerts?inhibited=false&filter="+url.QueryEscape(fmt.Sprintf("instance=%q", instance)), nil)
	harness.Check(t, err)
	var alerts []model.Alert
	harness.Check(t, json.Unmarshal([]byte(body), &alerts))
	for _, alert := range alerts {
		labels = append(labels, alert.Labels.String())
	}
	slices.Sort(labels)
	return labels
}
