package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
	"gpu_node_exporter/internal/tool/job"
)

// jobNode is a node whose exporter reads a job map.
type jobNode struct {
	*simnode.Node
	exporter *harness.Exporter
}

func (n *jobNode) serve(t *testing.T) {
	n.exporter = harness.Serve(t, n.Node, "--path.state="+n.Path("state"), "--collector.owners.job-map-dir="+n.Path("jobs"))
}

func newJobNode(t *testing.T) *jobNode {
	n := &jobNode{Node: harness.NewHGX(t)}
	n.serve(t)
	return n
}

// run puts a job on a GPU or an instance, or with no id takes it off.
func (n *jobNode) run(gpu, id string) {
	n.Write("jobs/"+gpu, id)
	n.exporter.Scrape()
}

type explained struct {
	job.Report
	harness.Outcome
}

func explainJob(t *testing.T, arguments ...string) (e explained) {
	t.Helper()
	command := exec.Command(harness.Binary(t), append([]string{"job", "--format=json", "--timeout=20s"}, arguments...)...)
	command.Env = []string{"PATH="} // so that it finds no Slurm
	if e.Outcome = harness.RunCommand(t, command); e.Stdout != "" {
		harness.Check(t, json.Unmarshal([]byte(e.Stdout), &e.Report))
	}
	return e
}

func (e explained) expect(t *testing.T, code int, cause, host, device string) {
	t.Helper()
	if c := e.Conclusion; e.Code != code || string(c.Cause) != cause || c.Host != host || c.Device != device {
		t.Errorf("want %d, %s, %q and %q; got %d\n%s%s", code, cause, host, device, e.Code, e.Stdout, e.Stderr)
	}
}

func TestJobBlamesOnlyWhatItsOwnPartsDidWhileItHadThem(t *testing.T) {
	t.Parallel()
	a, b := newJobNode(t), newJobNode(t)
	nodes := "--nodes=" + a.exporter.Address + "," + b.exporter.Address
	b.run("3", "earlier")
	b.run("3", "")
	a.run("0", "7")
	b.run("3", "7")
	b.run("5", "neighbor")
	explainJob(t, "7", nodes).expect(t, 0, "none", "", "")

	device := b.Break("gpu-off-bus", 3)
	b.exporter.Await(harness.Finds("gpu_off_bus " + device))
	a.run("0", "")
	b.run("3", "")
	output := t.TempDir() + "/out"
	harness.Check(t, os.WriteFile(output, []byte("[rank0]: Watchdog caught collective operation timeout\n"), 0o644))
	explainJob(t, "7", output, nodes).expect(t, 2, "hardware", b.exporter.Address, device)
	explainJob(t, "earlier", nodes).expect(t, 0, "none", "", "")
	explainJob(t, "neighbor", nodes).expect(t, 0, "none", "", "")
	explainJob(t, "7", output, "--nodes="+a.exporter.Address).expect(t, 3, "unknown", "", "")
	if e := explainJob(t, "8", nodes); e.Code != 3 || e.Stdout != "" || !strings.Contains(e.Stderr, "job 8") {
		t.Errorf("got %+v", e)
	}

	// The records outlast the exporter, and can be read without it.
	b.exporter.Stop()
	explainJob(t, "7", nodes).expect(t, 3, "unknown", "", "")
	local := explainJob(t, "7", "--path.state="+b.Path("state"))
	local.expect(t, 2, "hardware", local.Nodes[0].Target, device)
	b.serve(t)
	explainJob(t, "7", "--nodes="+b.exporter.Address+","+harness.FreeAddress(t)).expect(t, 2, "hardware", b.exporter.Address, device)
}

func TestJobSaysWhichPartSlowedIt(t *testing.T) {
	t.Parallel()
	n := newJobNode(t)
	n.run("3", "7")
	n.run("4", "8")
	device := n.Break("gpu-hot", 3)
	n.exporter.Await(harness.Finds("gpu_thermal_slowdown " + device))
	n.Add(n.NICs[3].Port()+"/hw_counters/local_ack_timeout_err", 5)
	n.run("3", "")
	e := explainJob(t, "7", "--nodes="+n.exporter.Address)
	e.expect(t, 2, "hardware", n.exporter.Address, device)
	if parts := e.Nodes[0].Records[0].Parts; e.Conclusion.Status != "warning" || len(parts) != 2 || parts[1].Rose["rdma_retries"] != 5 {
		t.Errorf("got %s", e.Stdout)
	}
	explainJob(t, "8", "--nodes="+n.exporter.Address).expect(t, 0, "none", "", "")
}

func TestJobKnowsThatItsNodeWentDown(t *testing.T) {
	t.Parallel()
	n := newJobNode(t)
	n.run("3", "7")
	harness.Eventually(t, func() error { _, err := os.Stat(n.Path("state/jobs.jsonl")); return err })
	n.exporter.End(syscall.SIGKILL)
	n.Remove("jobs/3")
	n.Reboot()
	n.serve(t)
	explainJob(t, "7", "--nodes="+n.exporter.Address).expect(t, 3, "unknown", n.exporter.Address, "")
}

func TestJobNamesPodsTogetherAndKeepsMIGTenantsApart(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	g := node.GPUs[4]
	node.AddMIGInstance(g, 0, 1, "3g.40gb", 40)
	node.AddMIGInstance(g, 1, 2, "3g.40gb", 40)
	(&fakeKubelet{pods: []*podresources.PodResources{
		podWith("train-master-0", "nvidia.com/gpu", node.GPUs[0].UUID), podWith("train-worker-0", "nvidia.com/gpu", "nvidia4/gi1"),
		podWith("tenant", "nvidia.com/gpu", "nvidia4/gi2"),
	}}).serve(t, node.Path("kubelet.sock"))
	exporter := harness.Serve(t, node)
	exporter.Await(harness.Counts(3, podInfo))
	prometheus := harness.StartPrometheus(t, fmt.Sprintf("scrape_configs: [{job_name: any, scrape_interval: 1s, static_configs: [{targets: [%q]}]}]", exporter.Address))
	prometheus.AwaitEach("gpunode_build_info")

	node.Log(strings.Replace(simnode.XidLine(g.Address, 94, "pid=7, Contained: SM (0x1). RST: No, D-RST: Yes"), "):", " GPU-I:01):", 1))
	exporter.Await(harness.Finds("xid " + g.Address))
	e := explainJob(t, "ml/train", "--prometheus="+prometheus.Address)
	if e.expect(t, 2, "hardware", exporter.Address, g.Address); len(e.Nodes[0].Records) != 2 {
		t.Errorf("got %s", e.Stdout)
	}
	explainJob(t, "tenant", "--nodes="+exporter.Address).expect(t, 0, "none", "", "")
}

func TestJobTakesNoOtherAnswerForAHealthyNode(t *testing.T) {
	t.Parallel()
	for _, handler := range []http.HandlerFunc{http.NotFound, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"version":1}`) }} {
		server := httptest.NewServer(handler)
		explainJob(t, "7", "--nodes="+server.URL).expect(t, 3, "unknown", "", "")
		server.Close()
	}
	for _, arguments := range [][]string{{}, {"7", "--nodes=a[2-1]"}, {"7", "--nodes="}, {"ml/", "--nodes=a"}, {"7", "--path.state=" + t.TempDir() + "/absent"}} {
		if e := explainJob(t, arguments...); e.Code != 3 || e.Stdout != "" || e.Stderr == "" {
			t.Errorf("%q: %+v", arguments, e.Outcome)
		}
	}
}
