//go:build alerts

package alerts

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/common/model"

	"gpu_node_exporter/internal/test/harness"
)

func init() { promtools = append(promtools, "promtool2") }

type notification struct {
	Receiver, Status string
	Alerts           []model.Alert
}

// message is what notifications.tmpl makes of one.
type message struct{ Title, Text string }

// alertmanager is a real one with the shipped configuration, whose webhooks are the test's. Each receiver also has a Slack of the test's.
type alertmanager struct {
	address string

	mu       sync.Mutex
	received []notification
	messages []message
}

func startAlertmanager(t *testing.T) *alertmanager {
	t.Helper()
	a := &alertmanager{address: harness.FreeAddress(t)}
	webhook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var n struct {
			notification
			Attachments []message
		}
		if err := json.NewDecoder(r.Body).Decode(&n); err != nil {
			t.Error(err)
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.messages = append(a.messages, n.Attachments...); n.Attachments == nil {
			a.received = append(a.received, n.notification)
		}
		fmt.Fprint(w, "ok")
	}))
	t.Cleanup(webhook.Close)

	const placeholder = "url: http://127.0.0.1:5001"
	shipped := read(t, inRepository("alerts/alertmanager.yml"))
	if strings.Count(shipped, placeholder) != 2 {
		t.Fatal("alertmanager.yml has other receivers than the two placeholders")
	}
	slack := `slack_configs: [{api_url: "` + webhook.URL + `", send_resolved: true, title: '{{ template "gpunode.title" . }}', text: '{{ template "gpunode.text" . }}'}]`
	ours := strings.NewReplacer(placeholder, "url: "+webhook.URL, "webhook_configs:", slack+"\n    webhook_configs:", "[notifications.tmpl]", "["+inRepository("alerts/notifications.tmpl")+"]")
	a.start(t, ours.Replace(shipped))
	return a
}

func (a *alertmanager) start(t *testing.T, configuration string) {
	t.Helper()
	dir := t.TempDir()
	file := filepath.Join(dir, "alertmanager.yml")
	harness.Check(t, os.WriteFile(file, []byte(configuration), 0o644))
	harness.Spawn(t, exec.Command(harness.Tool(t, "alertmanager"),
		"--config.file="+file, "--storage.path="+dir, "--web.listen-address="+a.address, "--cluster.listen-address="))
	harness.Eventually(t, func() error { return answers(a.address, "/-/ready") })
}

func answers(address, path string) error {
	status, _, err := harness.Get("http://"+address+path, nil)
	if err == nil && status != http.StatusOK {
		return fmt.Errorf("%s%s: status %d", address, path, status)
	}
	return err
}

// await returns all the notifications so far, once there are that many.
func (a *alertmanager) await(t *testing.T, count int) (received []notification) {
	t.Helper()
	afterTheWaits(t, func() error {
		a.mu.Lock()
		defer a.mu.Unlock()
		if received = slices.Clone(a.received); len(received) < count {
			return fmt.Errorf("want %d notifications, got %+v", count, received)
		}
		return nil
	})
	return received
}

// awaitMessage returns the first.
func (a *alertmanager) awaitMessage(t *testing.T) (first message) {
	t.Helper()
	afterTheWaits(t, func() error {
		a.mu.Lock()
		defer a.mu.Unlock()
		if len(a.messages) == 0 {
			return errors.New("no message has come")
		}
		first = a.messages[0]
		return nil
	})
	return first
}

// afterTheWaits is harness.Eventually with time added for the shipped rules and routes, which wait on purpose.
func afterTheWaits(t *testing.T, check func() error) {
	t.Helper()
	for end := time.Now().Add(time.Minute); check() != nil && time.Now().Before(end); {
		time.Sleep(100 * time.Millisecond)
	}
	harness.Eventually(t, check)
}

// scraping is a job with a name and a target label that no rule or dashboard knows. Its nodes are named by the map.
func scraping(exporters map[string]*harness.Exporter) string {
	configuration := "global: {scrape_interval: 2s}\nscrape_configs:\n- job_name: any/name\n  static_configs:\n"
	for name, e := range exporters {
		configuration += fmt.Sprintf("  - {targets: [%q], labels: {instance: %s, rack: r1}}\n", e.Address, name)
	}
	return configuration
}

func alerting(rules string, a *alertmanager) string {
	return fmt.Sprintf("rule_files: [%q]\nalerting: {alertmanagers: [{static_configs: [{targets: [%q]}]}]}\n", rules+"/*.rules.yml", a.address)
}

func awaitSeries(t *testing.T, p *harness.Prometheus, query string, count int) {
	t.Helper()
	harness.Eventually(t, func() error {
		if got := p.Query(query); len(got) != count {
			return fmt.Errorf("%s: want %d series, got %v", query, count, got)
		}
		return nil
	})
}
