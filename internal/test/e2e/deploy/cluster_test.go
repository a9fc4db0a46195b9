//go:build deploy

package deploy

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/harness"
)

// cluster is a real control plane with no kubelet of its own: pods are scheduled, and never started.
type cluster struct {
	t          *testing.T
	kubeconfig string
	// address is the API server's.
	address string
	server  *harness.Process
}

// criticalPodsNeedAQuota is how GKE keeps these priorities to the namespaces that ask for them.
const criticalPodsNeedAQuota = `
apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
  - name: ResourceQuota
    configuration:
      apiVersion: apiserver.config.k8s.io/v1
      kind: ResourceQuotaConfiguration
      limitedResources: [{resource: pods, matchScopes: [{scopeName: PriorityClass, operator: In, values: [system-node-critical]}]}]`

func startCluster(t *testing.T) cluster {
	dir, token := t.TempDir(), rand.Text()
	etcd, peer, api := "http://"+harness.FreeAddress(t), "http://"+harness.FreeAddress(t), harness.FreeAddress(t)
	harness.Spawn(t, exec.Command(kubernetesTool(t, "etcd"), "--data-dir="+dir+"/etcd", "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer))

	key := x509.MarshalPKCS1PrivateKey(harness.Must(rsa.GenerateKey(rand.Reader, 2048))(t))
	keyFile := write(t, dir+"/accounts.key", string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: key})), 0o600)
	server := harness.Spawn(t, exec.Command(kubernetesTool(t, "kube-apiserver"), "--authorization-mode=RBAC", "--etcd-servers="+etcd, "--cert-dir="+dir,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--secure-port="+portOf(api),
		"--admission-control-config-file="+write(t, dir+"/admission.yaml", criticalPodsNeedAQuota, 0o644),
		"--allow-privileged", "--service-cluster-ip-range=10.96.0.0/24", "--watch-cache=false", // which this old etcd cannot keep fresh
		"--token-auth-file="+write(t, dir+"/tokens", token+",admin,admin,system:masters\n", 0o600),
		"--service-account-issuer=test", "--service-account-key-file="+keyFile, "--service-account-signing-key-file="+keyFile))

	c := cluster{t, write(t, dir+"/kubeconfig", fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: test,
		clusters: [{name: test, cluster: {server: "https://%s", certificate-authority: %q}}], users: [{name: test, user: {token: %q}}],
		contexts: [{name: test, context: {cluster: test, user: test}}]}`, api, dir+"/apiserver.crt", token), 0o600), api, server}
	harness.Eventually(t, func() error { return c.command("kubectl", "get", "--raw=/readyz").Run() })
	harness.Spawn(t, exec.Command(kubernetesTool(t, "kube-controller-manager"), "--kubeconfig="+c.kubeconfig,
		"--controllers=daemonset,serviceaccount,garbagecollector,resourcequota,root-ca-cert-publisher", "--root-ca-file="+dir+"/apiserver.crt", "--leader-elect=false", "--secure-port=0"))
	harness.Spawn(t, exec.Command(kubernetesTool(t, "kube-scheduler"), "--kubeconfig="+c.kubeconfig, "--leader-elect=false", "--secure-port=0"))
	c.kubectl("create", "--filename="+harness.Tool(t, "operator-crds"))
	c.kubectl("wait", "--for=condition=Established", "--timeout=2m", "crd", "--all")
	return c
}

func (c cluster) command(tool string, arguments ...string) *exec.Cmd {
	command := exec.Command(kubernetesTool(c.t, tool), append(arguments, "--kubeconfig="+c.kubeconfig)...)
	command.Env = []string{"HOME=" + filepath.Dir(c.kubeconfig)}
	return command
}

func (c cluster) kubectl(arguments ...string) string {
	c.t.Helper()
	return succeed(c.t, c.command("kubectl", arguments...))
}

func (c cluster) installChart(values string) {
	c.t.Helper()
	succeed(c.t, c.command("helm", append([]string{"upgrade", "--install", "gpu-node-exporter", inRepository(chart), "--set=" + values}, anImage...)...))
}

// awaitPodsOn also finishes the deletion of pods, as a kubelet would.
func (c cluster) awaitPodsOn(nodes ...string) {
	c.t.Helper()
	harness.Eventually(c.t, func() error {
		for _, pod := range strings.Fields(c.kubectl("get", "pods", "--output=jsonpath={.items[?(@.metadata.deletionTimestamp)].metadata.name}")) {
			c.kubectl("delete", "pod", pod, "--force", "--ignore-not-found", "--wait=false")
		}
		got := strings.Fields(c.kubectl("get", "pods", "--output=jsonpath={.items[*].spec.nodeName}"))
		if slices.Sort(got); !slices.Equal(got, nodes) {
			return fmt.Errorf("want pods on %q, got them on %q", nodes, got)
		}
		return nil
	})
}

func TestChartInARealControlPlane(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	for _, name := range []string{"broken", "sound"} {
		c.kubectl("create", "--filename="+write(t, t.TempDir()+"/node.yaml",
			"apiVersion: v1\nkind: Node\nmetadata: {name: "+name+", labels: {kubernetes.io/os: linux}}\nstatus: {allocatable: {cpu: 1, memory: 1Gi, pods: 10}, conditions: [{type: Ready, status: 'True'}]}", 0o644))
	}
	c.kubectl("taint", "node", "broken", "faulty=true:NoExecute")

	c.installChart("podMonitor.enabled=true,prometheusRule.enabled=true,dashboards.enabled=true")
	c.awaitPodsOn("broken", "sound")
	wantText(t, c.kubectl("get", "pods", "--output=jsonpath={.items[0].spec.priorityClassName} {.items[0].spec.serviceAccountName}"), "system-node-critical gpu-node-exporter")
	wantTheRules(t, c)
	wantTheDashboards(t, c)
	wantTargetLabels(t, c.kubectl("get", "podmonitor/gpu-node-exporter", "--output=jsonpath={.spec.podMetricsEndpoints[0].relabelings}"))

	mayBePrivileged := func() bool {
		return c.kubectl("create", "--output=jsonpath={.status.allowed}", "--filename="+write(t, t.TempDir()+"/review.yaml", `
apiVersion: authorization.k8s.io/v1
kind: SubjectAccessReview
spec:
  user: system:serviceaccount:default:gpu-node-exporter
  resourceAttributes: {namespace: default, verb: use, group: security.openshift.io, resource: securitycontextconstraints, name: privileged}`, 0o644)) == "true"
	}
	if mayBePrivileged() {
		t.Error("the account has OpenShift's constraint unasked")
	}
	c.kubectl("label", "node", "broken", "nvidia.com/gpu.deploy.device-plugin=false")
	c.installChart("openshift.enabled=true,gpuOperator.leaveWithDevicePlugin=true")
	c.awaitPodsOn("sound")
	if !mayBePrivileged() {
		t.Error("the account lacks OpenShift's constraint")
	}

	// No label of the GPU Operator's is needed to have a pod, and that of any version takes it away.
	c.installChart("serviceMonitor.enabled=true,serviceMonitor.endpoint.scheme=https,webConfig.secretName=web,gpuOperator.pauseWithClients=true," +
		"hostPID=false,hostNetwork=false,extraArgs={--expect.gpus=8},podLabels.team=ml,extraEnv[0].name=A,extraEnv[0].value=b," +
		"config.checks.nvlink_down=critical,config.xids.63=warning,affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms[0].matchExpressions[0].key=pool," +
		"affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms[0].matchExpressions[0].operator=DoesNotExist")
	wantText(t, c.kubectl("get", "configmap/gpu-node-exporter", "--output=yaml"), "nvlink_down: critical")
	wantTargetLabels(t, c.kubectl("get", "servicemonitor/gpu-node-exporter", "--output=jsonpath={.spec.endpoints[0].relabelings}"))
	for _, label := range []string{"nvidia.com/gpu.deploy.client=paused-for-driver-upgrade", "nvidia.com/gpu.deploy.operator-validator=paused-for-driver-upgrade", "pool=cpu"} {
		c.kubectl("label", "node", "sound", label)
		c.awaitPodsOn("broken")
		c.kubectl("label", "node", "sound", label[:strings.IndexByte(label, '=')]+"-")
		c.awaitPodsOn("broken", "sound")
	}

	c.installChart("nodeConditions.enabled=true")
	testConditions(t, c)
	testRepairJob(t, c)

	succeed(t, c.command("helm", "uninstall", "gpu-node-exporter"))
	if left := c.kubectl("get", "daemonsets,resourcequotas,serviceaccounts,clusterroles,roles,validatingadmissionpolicies,services,configmaps,servicemonitors", "--selector=app.kubernetes.io/name=gpu-node-exporter", "--output=name"); left != "" {
		t.Errorf("left after uninstalling:\n%s", left)
	}
}

type ruleGroups struct {
	Groups []struct {
		Name, Interval string
		Rules          []struct {
			Alert, Record, Expr, For string
			KeepFiringFor            string `yaml:"keep_firing_for"`
			Labels, Annotations      map[string]string
		}
	}
}

func wantTheRules(t *testing.T, c cluster) {
	want := inNamespace(t, inRepository("alerts"))
	got := parse[struct{ Spec ruleGroups }](t, c.kubectl("get", "prometheusrule/gpu-node-exporter", "--output=yaml")).Spec
	if len(want.Groups) == 0 || !reflect.DeepEqual(got, want) {
		t.Errorf("the PrometheusRule is not alerts/*.rules.yml:\n got: %+v\nwant: %+v", got, want)
	}
}

func wantTheDashboards(t *testing.T, c cluster) {
	var list struct {
		Items []struct{ Data map[string]string }
	}
	harness.Check(t, json.Unmarshal([]byte(c.kubectl("get", "configmaps", "--selector=grafana_dashboard=1", "--output=json")), &list))
	var got []string
	for _, item := range list.Items {
		for _, content := range item.Data {
			got = append(got, content)
		}
	}
	for _, file := range matching(t, inRepository("dashboards/*.json")) {
		if !slices.Contains(got, read(t, file)) {
			t.Errorf("no ConfigMap holds %s", file)
		}
	}
}

// wantTargetLabels has Prometheus apply a monitor's relabelings to a target such as the Operator gives it.
func wantTargetLabels(t *testing.T, relabelings string) {
	relabelings = strings.NewReplacer("sourceLabels", "source_labels", "targetLabel", "target_label").Replace(relabelings)
	configuration := write(t, t.TempDir()+"/prometheus.yml", `scrape_configs: [{job_name: monitor, relabel_configs: `+relabelings+`,
  static_configs: [{targets: ["127.0.0.1:10940"], labels: {pod: exporter-x7k2p, __meta_kubernetes_pod_node_name: node7}}]}]`, 0o644)
	var targets []struct{ Labels map[string]string }
	harness.Check(t, json.Unmarshal([]byte(run(t, harness.Tool(t, "promtool"), "check", "service-discovery", "--timeout=10s", configuration, "monitor")), &targets))
	if len(targets) != 1 || targets[0].Labels["instance"] != "node7" || targets[0].Labels["job"] != "gpu_node_exporter" || targets[0].Labels["pod"] != "" {
		t.Errorf("got %+v", targets)
	}
}
