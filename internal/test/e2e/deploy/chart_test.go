//go:build deploy

package deploy

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v2"

	"gpu_node_exporter/internal/test/harness"
)

const chart = "deploy/helm/gpu-node-exporter"

var anImage = []string{"--set=image.repository=localhost/exporter", "--set=image.tag=test"}

func kubernetesTool(t *testing.T, name string) string { return harness.Tool(t, "kubernetes/"+name) }

type podSpec struct {
	Containers []struct {
		Args          []string
		LivenessProbe struct {
			HTTPGet   struct{ Path string } `yaml:"httpGet"`
			TCPSocket struct{ Port string } `yaml:"tcpSocket"`
		} `yaml:"livenessProbe"`
		Resources    struct{ Requests, Limits map[string]string }
		VolumeMounts []struct {
			Name      string
			MountPath string `yaml:"mountPath"`
			ReadOnly  bool   `yaml:"readOnly"`
		} `yaml:"volumeMounts"`
	}
	Volumes []struct {
		Name     string
		HostPath struct{ Path string } `yaml:"hostPath"`
	}
}

func (p podSpec) hostPath(volume string) string {
	for _, v := range p.Volumes {
		if v.Name == volume {
			return v.HostPath.Path
		}
	}
	return ""
}

func parse[T any](t *testing.T, document string) (value T) {
	t.Helper()
	harness.Check(t, yaml.Unmarshal([]byte(document), &value))
	return value
}

func template(t *testing.T, flags ...string) *exec.Cmd {
	return exec.Command(kubernetesTool(t, "helm"), slices.Concat([]string{"template", inRepository(chart)}, anImage, flags)...)
}

func renderPod(t *testing.T, flags ...string) podSpec {
	t.Helper()
	type daemonSet struct {
		Spec struct{ Template struct{ Spec podSpec } }
	}
	return parse[daemonSet](t, succeed(t, template(t, append(flags, "--show-only=templates/daemonset.yaml")...))).Spec.Template.Spec
}

func TestChartPassesLint(t *testing.T) {
	t.Parallel()
	for _, values := range []string{"port=10940", "podMonitor.enabled=true,prometheusRule.enabled=true,dashboards.enabled=true", "serviceMonitor.enabled=true"} {
		run(t, kubernetesTool(t, "helm"), append([]string{"lint", "--strict", inRepository(chart), "--set=" + values}, anImage...)...)
	}
}

func TestChartRefusesBadValues(t *testing.T) {
	t.Parallel()
	for values, complaint := range map[string]string{
		"image.repository=":       "make image",
		"podMonitr.enabled=true":  "podMonitr",
		"podMonitor.enable=true":  "enable",
		"port=70000":              "port",
		"host.stateDir=state":     "stateDir",
		"extraArgs={expect.gpus}": "extraArgs",
		"podMonitor.enabled=true,serviceMonitor.enabled=true": "only one",
	} {
		if outcome := harness.RunCommand(t, template(t, "--set="+values)); outcome.Code == 0 || !strings.Contains(outcome.Stderr, complaint) {
			t.Errorf("%s: want a refusal that names %q, got exit %d: %s", values, complaint, outcome.Code, outcome.Stderr)
		}
	}
}

func TestPodClaimsNoGPUAndLimitsOnlyMemory(t *testing.T) {
	t.Parallel()
	resources := renderPod(t).Containers[0].Resources
	if len(resources.Limits) != 1 || resources.Limits["memory"] == "" || len(resources.Requests) != 2 || resources.Requests["cpu"] == "" {
		t.Errorf("got %+v", resources)
	}
}

func TestProbesNeedNoPassword(t *testing.T) {
	t.Parallel()
	container := renderPod(t, "--set=webConfig.secretName=web").Containers[0]
	if container.LivenessProbe.TCPSocket.Port != "metrics" || !slices.Contains(container.Args, "--web.config.file=/web/web.yml") {
		t.Errorf("got %+v", container)
	}
}
