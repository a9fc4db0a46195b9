//go:build alerts

package alerts

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

// Each fault has a rack of its own, and both are watched at once, since the alerts wait for a minute.
func TestAFaultOfARackIsOneAlertThatNamesTheFirstNode(t *testing.T) {
	t.Parallel()
	const linkFails, smallRack = 11, 4
	var trays []*simnode.Node
	exporters := map[string]*harness.Exporter{}
	for i := range simnode.TraysInRack + smallRack {
		node := harness.NewNode(t, simnode.Spec{Kind: simnode.NVL72, Serial: i})
		trays, exporters[fmt.Sprintf("tray%02d", i)] = append(trays, node), harness.Serve(t, node)
	}
	a := startAlertmanager(t)
	p := harness.StartPrometheus(t, strings.Replace(scraping(exporters), "2s", "5s", 1)+alerting(inRepository("alerts"), a))
	awaitSeries(t, p, "gpunode_rack_info", len(trays))

	for i, tray := range trays[:simnode.TraysInRack] {
		gpu := tray.GPUs[2].Address
		switch {
		case i == linkFails:
			time.Sleep(time.Second) // its victims may even log first
			tray.Log(simnode.XidLine(gpu, 149, "NETIR_LINK_DOWN Fatal XC0 i0 Link 14 (0x004505c6 0x00000000)"))
		case i%3 == 0:
			tray.Log(simnode.XidLine(gpu, 145, "RLW_SRC_TRACK Fatal XC1 i0 Link 3 (0x040868e2 0x00000008)"))
		default:
			tray.Log(simnode.XidLine(gpu, 145, "RLW_SRC_TRACK Nonfatal XC1 i0 Link 3 (0x040868e2 0x00000008)"), simnode.XidLine(gpu, 45, "Ch 00000001 caused by previous Xid 145"))
		}
	}
	for _, tray := range slices.Backward(trays[simnode.TraysInRack:]) {
		tray.LoseSwitchTray()
	}
	a.await(t, 1)
	afterTheWaits(t, func() error {
		if alerts := p.Query(`ALERTS{severity!="info"}`); len(alerts) != 2 || len(p.Query(`ALERTS{alertname="GPUNodeRackFault", alertstate="firing", severity="critical"}`)) != 2 {
			return fmt.Errorf("the alerts are %v", alerts)
		}
		return nil
	})
	var descriptions string
	for _, alert := range harness.Must(p.API.Alerts(t.Context()))(t).Alerts {
		descriptions += string(alert.Annotations["description"]) + "\n"
	}
	for _, want := range []string{"First on tray11: Xid 149", "chassis 1821000000000, tray 11, module 4", "NVLink down. Part: GPU ", "Nodes: tray18 tray19 tray20 tray21."} {
		if !strings.Contains(descriptions, want) {
			t.Errorf("no alert says %q:\n%s", want, descriptions)
		}
	}
}

func TestAWholeRackThatLosesASwitchTrayIsOneAlertAndOneTrayItsOwn(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t, simnode.Spec{Kind: simnode.NVL72})
	node.LoseSwitchTray()
	scrape := harness.Serve(t, node).Scrape()
	for trays, want := range map[int]string{2: `{alertname="GPUNodeFabricFault"}`, simnode.TraysInRack: `{alertname="GPUNodeRackFault"}`} {
		var test ruleTest
		for i := range trays {
			for _, sample := range append(scrape.Select("gpunode_finding"), scrape.Select("gpunode_finding_rack_info")...) {
				sample.Metric["job"], sample.Metric["instance"] = "j", model.LabelValue(fmt.Sprint(i))
				test.add(sample.Metric.String(), "1x40")
			}
		}
		test.expect(3*time.Minute, `group by (alertname) (ALERTS)`, want)
		test.expect(39*time.Minute, `group by (alertname) (ALERTS{alertstate="firing"})`, want)
		runPromtools(t, "test", "rules", test.write(t))
	}
}
