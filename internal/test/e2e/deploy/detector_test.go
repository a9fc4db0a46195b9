//go:build deploy

package deploy

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"
	"time"

	"gpu_node_exporter/internal/health"
	"gpu_node_exporter/internal/test/harness"
)

type detectorConfig struct {
	PluginConfig struct {
		Timeout         string
		SkipInitial     bool `json:"skip_initial_status"`
		MaxOutputLength int  `json:"max_output_length"`
	}
	Conditions []struct{ Type string }
	Rules      []struct{ Condition, Path string }
}

// node-problem-detector itself is not run: this holds the plugin to its protocol.
func TestDetectorPluginKeepsToTheProtocol(t *testing.T) {
	t.Parallel()
	var config detectorConfig
	harness.Check(t, json.Unmarshal([]byte(read(t, install(t)+"/share/gpu_node_exporter/node-problem-detector/monitor.json")), &config))
	if timeout := harness.Must(time.ParseDuration(config.PluginConfig.Timeout))(t); timeout <= health.DefaultUnresponsiveAfter {
		t.Errorf("a timeout of %s would kill check before it reports a hung GPU", timeout)
	}
	if !config.PluginConfig.SkipInitial {
		t.Error("each restart would first publish that there is no fault")
	}
	if config.Rules[0].Condition != config.Conditions[0].Type {
		t.Errorf("the rule sets a condition that is not declared: %+v", config)
	}

	const ok, problem, unknown = 0, 1, 2
	for _, c := range []struct {
		name, fault, unhealthyOn, flag string
		released                       bool
		code                           int
		message                        string
	}{
		{name: "healthy", code: ok, message: healthyHGX},
		{name: "critical", fault: "gpu-off-bus", code: problem, message: "CRITICAL: gpu_off_bus 0000:5d:00.0"},
		{name: "warning", fault: "pcie-narrow", code: ok, message: "WARNING: pcie_link_degraded"},
		{name: "warning that counts", fault: "pcie-narrow", unhealthyOn: "warning", code: problem, message: "WARNING: pcie_link_degraded"},
		{name: "unknown", released: true, code: unknown, message: "UNKNOWN: "},
		{name: "warning that hides an unknown", fault: "port-slow", released: true, code: unknown, message: "WARNING: "},
		{name: "wrong flag", flag: "--expect.gpu=8", code: unknown, message: "gpu_node_exporter: unknown flag --expect.gpu; did you mean --expect.gpus?"},
		{name: "wrong setting", unhealthyOn: "Warning", code: unknown, message: "UNHEALTHY_ON is neither"},
	} {
		t.Run(c.name, func(t *testing.T) {
			node := harness.NewHGX(t)
			if c.fault != "" {
				node.Break(c.fault, 3)
			}
			if c.released {
				node.Write("release", "")
			}
			plugin := exec.Command(config.Rules[0].Path)
			plugin.Env = []string{"GPU_NODE_EXPORTER_SETTINGS=" + hookSettings{unhealthyOn: c.unhealthyOn, nodeFlag: c.flag}.write(t, node.Path("settings"), node)}
			got := harness.RunCommand(t, plugin)
			if kept := got.Stdout[:min(len(got.Stdout), config.PluginConfig.MaxOutputLength)]; got.Code != c.code || !strings.HasPrefix(kept, c.message) || strings.Count(got.Stdout, "\n") != 1 {
				t.Errorf("want exit %d and the one line %q, got %+v", c.code, c.message, got)
			}
		})
	}
}
