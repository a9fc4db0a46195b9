//go:build deploy

package deploy

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/common/config"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

const synced = "gpunode_kubernetes_sync_successful"

// podToken is the one that the kubelet would mount into the chart's pod on a node.
func (c cluster) podToken(node string) (token string) {
	harness.Eventually(c.t, func() error {
		c.awaitPodsOn("broken", "sound")
		pod := c.kubectl("get", "pods", "--field-selector=spec.nodeName="+node, "--output=jsonpath={.items[?(@.spec.automountServiceAccountToken==true)].metadata.name}")
		if pod == "" {
			// With no kubelet no pod gets ready, so the update does not roll by itself.
			c.kubectl("delete", "pods", "--field-selector=spec.nodeName="+node, "--force", "--wait=false")
			return fmt.Errorf("no new pod is on %s", node)
		}
		token = c.kubectl("create", "token", "gpu-node-exporter", "--bound-object-kind=Pod", "--bound-object-name="+pod)
		return nil
	})
	return token
}

func (c cluster) overallCondition(field string) string {
	return c.kubectl("get", "node/sound", `--output=jsonpath={.status.conditions[?(@.type=="GPUNodeUnhealthy")].`+field+"}")
}

// awaitConditions takes those of ours that are not False.
func (c cluster) awaitConditions(want ...string) {
	c.t.Helper()
	harness.Eventually(c.t, func() error {
		all := strings.Fields(c.kubectl("get", "node/sound", `--output=jsonpath={range .status.conditions[*]}{.type}={.status} {end}`))
		got := slices.DeleteFunc(slices.Clone(all), func(s string) bool { return strings.HasSuffix(s, "=False") || s == "Ready=True" })
		if slices.Sort(got); strings.Count(strings.Join(all, " "), "GPUNode") != 7 || !slices.Contains(all, "Ready=True") || !slices.Equal(got, want) {
			return fmt.Errorf("want %q, got %q", want, all)
		}
		return nil
	})
}

func testConditions(t *testing.T, c cluster) {
	token, credentials := c.podToken("sound"), t.TempDir()
	write(t, credentials+"/token", token, 0o600)
	write(t, credentials+"/ca.crt", read(t, filepath.Dir(c.kubeconfig)+"/apiserver.crt"), 0o644)
	wantConfined(t, c, token)

	node := harness.NewHGX(t)
	start := func() *harness.Exporter {
		flags := []string{"--kubernetes.credentials-dir=" + credentials, "--path.state=" + node.Path("state")}
		for _, flag := range renderPod(t, "--set=nodeConditions.enabled=true").Containers[0].Args {
			if strings.HasPrefix(flag, "--kubernetes.") {
				flags = append(flags, strings.ReplaceAll(flag, "$(NODE_NAME)", "sound"))
			}
		}
		return harness.StartWith(t, []string{"KUBERNETES_SERVICE_HOST=127.0.0.1", "KUBERNETES_SERVICE_PORT=" + portOf(c.address)}, node, flags...)
	}
	node.Set("init", simnode.Hang)
	exporter := start()
	time.Sleep(3 * time.Second)
	if exporter.Scrape().Expect(t, harness.Lacks(synced)); c.overallCondition("status") != "" {
		t.Error("a condition was set before the first verdict")
	}
	node.Set("init", "")
	c.awaitConditions()

	node.Write("release", "")
	exporter.Await(harness.Has(1, "gpunode_check_unknown", "check", "gpu_unresponsive", "reason", "released"))
	c.awaitConditions("GPUNodeDriverFault=Unknown", "GPUNodeFabricFault=Unknown", "GPUNodeHardwareFault=Unknown", "GPUNodeRebootNeeded=Unknown", "GPUNodeUnhealthy=Unknown")
	node.Remove("release")
	exporter.Await(harness.Healthy)

	harness.Check(t, c.server.Cmd.Process.Signal(syscall.SIGSTOP))
	t.Cleanup(func() { _ = c.server.Cmd.Process.Signal(syscall.SIGCONT) })
	lost := harness.Finds("gpu_off_bus " + node.Break("gpu-off-bus", 3))
	exporter.Await(lost, harness.Has(0, synced), harness.Counts(7, "gpunode_gpu_temperature_celsius"))
	harness.Check(t, c.server.Cmd.Process.Signal(syscall.SIGCONT))
	c.awaitConditions("GPUNodeGPULost=True", "GPUNodeUnhealthy=True")
	exporter.Await(harness.Has(1, synced))
	wantText(t, c.kubectl("describe", "node/sound"), "GPUOffBus", "(power_cycle); GPU 3, slot 3, serial 1650000000003", "gpu-node-exporter", "GPU fell off the bus")

	// A restart changes no condition, and repeats no event.
	since := c.overallCondition("lastTransitionTime")
	exporter.Stop()
	time.Sleep(time.Second)
	exporter = start()
	exporter.Await(lost, harness.Has(1, synced))
	if now := c.overallCondition("lastTransitionTime"); now != since || c.overallCondition("lastHeartbeatTime") == since {
		t.Errorf("the transition of %s is now at %s, or there was no heartbeat", since, now)
	}
	if events := c.kubectl("get", "events", "--field-selector=source=gpu-node-exporter", "--output=jsonpath={.items[*].reason}"); events != "GPUOffBus" {
		t.Errorf("the events are %q", events)
	}
	node.Repair()
	exporter.Await(harness.Healthy)
	c.awaitConditions()

	node.Break("xid-gsp-timeout", 5)
	exporter.Scrape()
	c.awaitConditions("GPUNodeHardwareFault=True", "GPUNodeRebootNeeded=True", "GPUNodeUnhealthy=True")
	exporter.Stop()

	// After the reboot the driver is not there yet. That must not end a fault, or Medik8s would return the node and reboot it again.
	since = c.overallCondition("lastTransitionTime")
	node.Repair()
	node.Reboot()
	node.Write("proc/stat", fmt.Sprint("btime ", time.Now().Unix()))
	node.Break("gpu-no-driver", 0)
	exporter = start()
	exporter.Await(harness.Has(1, synced))
	c.awaitConditions("GPUNodeDriverFault=Unknown", "GPUNodeHardwareFault=True", "GPUNodeRebootNeeded=True", "GPUNodeUnhealthy=True")
	if now := c.overallCondition("lastTransitionTime"); now != since {
		t.Errorf("the transition of %s is now at %s", since, now)
	}
	node.Repair()
	exporter.Await(harness.Healthy)
	c.awaitConditions()
	exporter.Stop()
}

// wantConfined tries with a pod's token what the exporter has no need of.
func wantConfined(t *testing.T, c cluster, token string) {
	client := harness.Must(config.NewClientFromConfig(config.HTTPClientConfig{
		Authorization: &config.Authorization{Type: "Bearer", Credentials: config.Secret(token)},
		TLSConfig:     config.TLSConfig{CAFile: filepath.Dir(c.kubeconfig) + "/apiserver.crt"},
	}, "pod"))(t)
	const own, ownNode, ownConditions = "PATCH nodes/sound/status ", "only of the node", "only the conditions"
	for call, want := range map[string]string{
		`PATCH nodes/broken/status {"status":{"conditions":[{"type":"GPUNodeUnhealthy","status":"True"}]}}`: ownNode,
		own + `{"status":{"conditions":[{"type":"Ready","status":"False"}]}}`:                               ownConditions,
		own + `{"status":{"conditions":[{"type":"Ready","$patch":"delete"}]}}`:                              ownConditions,
		own + `{"status":{"allocatable":{"cpu":"99"}}}`:                                                     ownConditions,
		own + `{"metadata":{"labels":{"pool":"other"}}}`:                                                    ownConditions,
		`PATCH nodes/sound {"spec":{"unschedulable":true}}`:                                                 "cannot patch",
		"GET nodes {}": "cannot list",
		`POST namespaces/default/events {"metadata":{"name":"e"},"involvedObject":{"kind":"Node","name":"broken"}}`: ownNode,
	} {
		parts := strings.SplitN(call, " ", 3)
		// The policy takes a moment to be in force, so each is a dry run.
		harness.Eventually(t, func() error {
			request := harness.Must(http.NewRequest(parts[0], "https://"+c.address+"/api/v1/"+parts[1]+"?dryRun=All", strings.NewReader(parts[2])))(t)
			request.Header.Set("Content-Type", map[string]string{"PATCH": "application/strategic-merge-patch+json", "POST": "application/json"}[parts[0]])
			response, err := client.Do(request)
			if err != nil {
				return err
			}
			defer func() { _ = response.Body.Close() }()
			if body, _ := io.ReadAll(response.Body); !strings.Contains(string(body), want) {
				return fmt.Errorf("%s: want %q, got %.400s", call, want, body)
			}
			return nil
		})
	}
}
