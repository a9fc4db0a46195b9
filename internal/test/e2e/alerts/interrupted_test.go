//go:build alerts

package alerts

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

// runJob gives the job all of a node's GPUs, and returns the flag that shows it.
func runJob(node *simnode.Node, job string) (flag string) {
	for _, gpu := range node.GPUs {
		node.Write(fmt.Sprint("jobs/", gpu.Index), job)
	}
	return "--collector.owners.job-map-dir=" + node.Path("jobs")
}

func TestAPortThatDropsUnderAJobIsNamedInTheNotificationAndOnTheDashboard(t *testing.T) {
	t.Parallel()
	var nodes []*simnode.Node
	exporters := map[string]*harness.Exporter{}
	for i := range 4 {
		node := harness.NewNode(t, simnode.Spec{Kind: simnode.HGX, Serial: i})
		nodes, exporters[fmt.Sprint("node", i)] = append(nodes, node), harness.Serve(t, node, runJob(node, "4711"))
	}
	train := func(d time.Duration) {
		for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(time.Second) {
			for _, node := range nodes {
				node.MoveTraffic(1)
			}
		}
	}
	docs := httptest.NewServer(http.FileServer(http.Dir(inRepository("docs"))))
	t.Cleanup(docs.Close)
	a := startAlertmanager(t)
	p := harness.StartPrometheus(t, scraping(exporters)+alerting(renderRules(t, "docs_url: "+docs.URL), a))
	afterTheWaits(t, func() error {
		if train(time.Second); len(p.Query("gpu_workload:gpunode_gpu_owner:info")) != 32 {
			return errors.New("the rules have not seen the job")
		}
		return nil
	})

	port := nodes[2].Break("port-down", 3)
	train(20 * time.Second)
	nodes[2].Write(nodes[2].NICs[3].Port()+"/state", "4: ACTIVE")
	nodes[2].Write(nodes[2].NICs[3].Port()+"/phys_state", "5: LinkUp")
	nodes[2].Write(nodes[2].NICs[3].Port()+"/rate", "400 Gb/sec (4X NDR)")
	// The job dies of it, and its name goes from the scrapes.
	for _, node := range nodes {
		node.Remove("jobs")
	}

	all := a.await(t, 1)
	if len(all) != 1 || len(all[0].Alerts) != 1 || all[0].Alerts[0].Name() != "GPUNodeJobInterrupted" {
		t.Fatalf("want one notification of one interruption, got %+v", all)
	}
	message := a.awaitMessage(t)
	if want := "WARNING, job 4711, node2: A port that a job uses has lost its link or its connections."; message.Title != want {
		t.Errorf("the title is %q", message.Title)
	}
	if !strings.HasPrefix(message.Text, "node2: "+port+" lost its link under job 4711. Action: check_cable.") ||
		!strings.Contains(message.Text, "`gpu_node_exporter job 4711`") || !strings.Contains(message.Text, "Part: NIC "+nodes[2].NICs[3].Address) {
		t.Errorf("the text is %q", message.Text)
	}
	link := func(name string) *url.URL {
		return harness.Must(url.Parse(regexp.MustCompile(name + `: (\S*)|$`).FindStringSubmatch(message.Text)[1]))(t)
	}
	if _, page, err := harness.Get(link("Runbook").String(), nil); !strings.Contains(strings.ToLower(page), "## "+link("Runbook").Fragment+"\n") {
		t.Errorf("%s does not open: %v", link("Runbook"), err)
	}
	wantFirstIncident(t, p, link("Dashboard"), "node2", port)
	if others := p.Query(`last_over_time(ALERTS{alertstate="firing", alertname!="GPUNodeJobInterrupted"}[1h])`); len(others) > 0 {
		t.Errorf("other alerts: %v", others)
	}
}

// wantFirstIncident runs the queries of the dashboard that a link opens.
func wantFirstIncident(t *testing.T, p *harness.Prometheus, link *url.URL, node, device string) {
	t.Helper()
	boards := shippedBoards(t)
	b := boards[slices.IndexFunc(boards, func(b board) bool { return "/d/"+b.UID == link.Path })]
	variables := harness.Must(b.variables(p, link.Query()))(t)
	names := func(m model.Metric) bool { return string(m["instance"]) == node && string(m["device"]) == device }

	table := p.Query(variables.Replace(b.Panels[1].Targets[0].Expr))
	if len(table) != 1 || !names(table[0].Metric) || table[0].Metric["order"] != "first" {
		t.Errorf("the table of incidents has %v", table)
	}
	timeline, _, _, err := p.API.QueryRange(t.Context(), variables.Replace(b.Panels[0].Targets[0].Expr), v1.Range{Start: time.Now().Add(-10 * time.Minute), End: time.Now(), Step: 5 * time.Second})
	harness.Check(t, err)
	if bands := timeline.(model.Matrix); len(bands) != 1 || !names(bands[0].Metric) || !slices.ContainsFunc(bands[0].Values, func(s model.SamplePair) bool { return s.Value == 1 }) {
		t.Errorf("the timeline has %v", bands)
	}
}
