package e2e

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/sys/inflight"
	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

const onlyAllReduce = "--tests=all_reduce"

func ncclNode(t *testing.T) *simnode.Node {
	node := stressNode(t)
	node.InstallNCCL()
	return node
}

// paths gives each all-reduce as "STATUS PATH VALUE".
func (o diagOutcome) paths() string {
	var paths []string
	for _, test := range o.Tests {
		if test.Path != "" {
			paths = append(paths, strings.TrimSpace(fmt.Sprint(test.Status, " ", test.Path, " ", test.Quantity())))
		}
	}
	return strings.Join(paths, ", ")
}

func (o diagOutcome) expectPaths(t *testing.T, code int, paths string) diagOutcome {
	t.Helper()
	if o.code != code || o.paths() != paths {
		t.Errorf("exit %d with %q, want %d with %q:\n%s", o.code, o.paths(), code, paths, o.lines())
	}
	return o
}

func isDrainedByDiag(t *testing.T, node *simnode.Node) bool {
	return strings.Contains(harness.RunCommand(t, exec.Command(harness.Binary(t), harness.Flags(node, "check", diagState(node))...)).Stdout, "diag_failed")
}

func TestAllReduceOnOneNode(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		key, value, variable string
		code                 int
		paths, says          string
		drains               bool
	}{
		"healthy":       {"3.cuda.speed.nccl", "1", "", 0, "pass nvlink 450.0 GB/s, pass nics 45.0 GB/s", "8 GPUs, with exact sums", false},
		"slow":          {"3.cuda.speed.nccl", "0.2", "", 1, "warn nvlink 90.0 GB/s, pass nics 9.0 GB/s", "of its rated speed", false},
		"wrong":         {"3.cuda.corrupt.nccl", "1", "", 2, "fail nvlink, fail nics", "wrong data: 1 of 8192 sums", true},
		"hanging":       {"3.cuda.ncclAllReduce", "hang", "", 2, "fail nvlink", "it hung", false},
		"TCP":           {"cuda.nccl_sockets", "1", "", 2, "pass nvlink 450.0 GB/s, fail nics 2.0 GB/s", "fell back to TCP", false},
		"no GPUDirect":  {"cuda.nccl_no_gdr", "1", "", 2, "pass nvlink 450.0 GB/s, fail nics 12.0 GB/s", "fell back to host memory in place of GPUDirect", false},
		"no P2P":        {"cuda.speed.nccl", "1", "NCCL_P2P_DISABLE=1", 2, "fail nvlink 12.0 GB/s, pass nics 45.0 GB/s", "fell back to host memory in place of NVLink", false},
		"network error": {"3.cuda.nccl_network_error", "1", "", 3, "pass nvlink 450.0 GB/s, skip nics", "NCCL error 6: NET/IB", false},
		"no start":      {"cuda.ncclCommInitRank", "!1", "", 3, "skip nvlink", "ncclCommInitRank: NCCL error 1", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node := ncclNode(t)
			node.Set(c.key, c.value)
			command := diagCommand(t, node, onlyAllReduce, "--format=json", "--timeout="+map[bool]string{true: "5s", false: "1m"}[name == "hanging"])
			command.Env = append(command.Environ(), strings.Fields(c.variable)...)
			outcome := harness.RunCommand(t, command)
			parseDiag(t, outcome.Stdout, outcome.Code).expectPaths(t, c.code, c.paths).says(t, c.says)
			if isDrainedByDiag(t, node) != c.drains {
				t.Errorf("diag_failed should be %v", c.drains)
			}
			if node.Set(c.key, "0"); c.drains && (runDiag(t, node, onlyAllReduce).code != 0 || isDrainedByDiag(t, node)) {
				t.Error("a pass does not end the finding")
			}
		})
	}
}

func TestAllReduceBelongsToALevelOnlyWithItsLibrary(t *testing.T) {
	t.Parallel()
	node := stressNode(t)
	perftest := "--perftest=" + node.InstallPerftest(t.TempDir())
	runDiag(t, node, threeGPUs, onlyAllReduce).expectPaths(t, 3, "skip nvlink").says(t, "--nccl.library names the file")
	runDiag(t, node, threeGPUs, perftest).expectPaths(t, 0, "")
	library := node.InstallNCCL()
	runDiag(t, node, threeGPUs, perftest).expectPaths(t, 0, "pass nvlink 450.0 GB/s, pass nics 45.0 GB/s")
	runDiag(t, node, "--gpus=2", onlyAllReduce, "--nccl.library="+library).expectPaths(t, 3, "skip nvlink").says(t, "NCCL ran on the one")

	node.Write("config.yml", "diag: {minimums: {all_reduce_gbytes_per_second: 400, all_reduce_nics_gbytes_per_second: 46}}")
	runDiag(t, node, onlyAllReduce, "--config.file="+node.Path("config.yml")).expectPaths(t, 2, "pass nvlink 450.0 GB/s, fail nics 45.0 GB/s")
	exporter := harness.Serve(t, node, diagState(node))
	exporter.Await(harness.Has(1, "gpunode_diag_test_info", "test", "all_reduce", "device", "nics", "status", "fail"), harness.Counts(1, "gpunode_finding_info", "check", "diag_failed"))
}

func TestAllReduceAcrossNodes(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		key, value  string
		code        int
		paths, says string
	}{
		"healthy":       {"3.cuda.speed.nccl", "1", 0, "pass nodes 360.0 GB/s, pass nics 45.0 GB/s", "9 GPUs"},
		"slow":          {"3.cuda.speed.nccl", "0.5", 0, "pass nodes 180.0 GB/s, pass nics 22.5 GB/s", "9 GPUs"},
		"wrong":         {"3.cuda.corrupt.nccl", "1", 2, "fail nodes, fail nics", "wrong data"},
		"hanging":       {"3.cuda.ncclAllReduce", "hang", 2, "fail nodes", "hung|NCCL error 6"},
		"network error": {"3.cuda.nccl_network_error", "1", 2, "fail nodes", "NCCL error 6"},
		"in use":        {"3.pids", "4242", 3, "", "in use"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			nodes, leader := []*simnode.Node{ncclNode(t), ncclNode(t), ncclNode(t)}, harness.FreeAddress(t)
			nodes[2].Set(c.key, c.value)
			timeout := map[bool]string{true: "--timeout=10s", false: "--timeout=1m"}[name == "hanging"]
			outcomes := inflight.Map(nodes, func(node *simnode.Node) diagOutcome {
				return runDiag(t, node, onlyAllReduce, threeGPUs, timeout, "--nccl.nodes=3", "--nccl.leader="+leader, fmt.Sprint("--nccl.node-rank=", slices.Index(nodes, node)))
			})
			for i, o := range outcomes {
				if c.code == 3 && i < 2 {
					o.expectPaths(t, 3, "skip nodes").says(t, c.says)
				} else {
					o.expectPaths(t, c.code, c.paths).says(t, c.says)
				}
				if isDrainedByDiag(t, nodes[i]) || !slices.ContainsFunc(o.Tests, func(test model.DiagTest) bool { return test.Nodes == 3 }) {
					t.Errorf("node %d is blamed, or does not say that it was one of three", i)
				}
			}
		})
	}
}

func TestAllReduceNamesANodeThatDoesNotJoin(t *testing.T) {
	t.Parallel()
	team := []string{onlyAllReduce, "--nccl.nodes=2", "--nccl.leader=" + harness.FreeAddress(t), "--timeout=3s"}
	runDiag(t, ncclNode(t), team...).expectPaths(t, 3, "").says(t, "only 1 of 2 nodes joined")
	runDiag(t, ncclNode(t), append(team, "--nccl.node-rank=1")...).expectPaths(t, 3, "").says(t, "could not be joined")
}
