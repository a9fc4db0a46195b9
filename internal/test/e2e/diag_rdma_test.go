package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/harness"
)

const fourPorts = "--rdma.device-include=^mlx5_[0345]$"

func TestDiagFindsTheSlowPortsOfANode(t *testing.T) {
	t.Parallel()
	node := stressNode(t)
	flags := []string{"--tests=rdma", "--perftest=" + node.InstallPerftest(t.TempDir())}
	// The port between these two has no sound neighbour in the ring.
	node.SetWriteRate(node.NICs[1], 200)
	node.SetWriteRate(node.NICs[3], 310)
	node.SetWriteRate(node.NICs[6], 0)
	node.Write("config.yml", "diag: {minimums: {rdma_gbps: 300}}")
	runDiag(t, node, append(flags, "--config.file="+node.Path("config.yml"))...).expect(t, 2, "fail rdma mlx5_3/1", "warn rdma mlx5_5/1", "warn rdma mlx5_8/1").
		says(t, `mlx5_3/1: .*67 % of the configured minimum, 300 Gb/s`, `mlx5_5/1: .*79 % of the speed of like parts, 390 Gb/s`, `mlx5_8/1: it reached no other port`)
	runCheck(t, node, diagState(node)).expect(t, 2, "diag_failed mlx5_3/1")

	node.SetWriteRate(node.NICs[1], 390)
	node.SetWriteRate(node.NICs[3], 390)
	runDiag(t, node, append(flags, "--rdma.device-include=mlx5_3")...).expect(t, 2).says(t, "skip rdma mlx5_3/1: .*reached only itself")
	node.Write("perftest/no_gpudirect", "")
	runDiag(t, node, append(flags, fourPorts)...).expect(t, 0).says(t, `pass rdma mlx5_3/1: .*host memory, since GPU memory failed: .*allocate MR\\x1b`)
}

func TestDiagEndsWhenPerftestHangs(t *testing.T) {
	t.Parallel()
	node := stressNode(t)
	perftest := node.InstallPerftest(t.TempDir())
	node.Write("perftest/hang", "")
	p := harness.Spawn(t, diagCommand(t, node, "--tests=rdma", "--perftest="+perftest, "--rdma.device-include=bond", "--timeout=8s", "--format=json"))
	code := stressEnd(p)
	parseDiag(t, p.Output(), code).expect(t, 3).says(t, `skip rdma mlx5_bond_0/1: perftest did not end in time`)
}

func TestDiagFailsAPortThatLosesItsLink(t *testing.T) {
	t.Parallel()
	node := stressNode(t)
	perftest := node.InstallPerftest(t.TempDir())
	node.Block("perftest/rate.mlx5_bond_0")
	node.Write("perftest/calls", "")
	p := harness.Spawn(t, diagCommand(t, node, "--tests=rdma", "--perftest="+perftest, "--rdma.device-include=bond", "--format=json"))
	awaitRecordOutput(t, func() string { return node.Read("perftest/calls") }, "--ib-dev")
	bond := node.NICs[8]
	node.Add(bond.Port()+"/counters/link_downed", 1)
	node.Write("perftest/rate.mlx5_bond_0", "97\n97")
	code := stressEnd(p)
	parseDiag(t, p.Output(), code).expect(t, 2, "fail rdma mlx5_bond_0/1").says(t, "it lost its link")
}

func TestDiagMarksTheSlowPortsOfTwoNodes(t *testing.T) {
	t.Parallel()
	node, other, fabric, address := stressNode(t), stressNode(t), t.TempDir(), harness.FreeAddress(t)
	perftest, othersPerftest := node.InstallPerftest(fabric), other.InstallPerftest(fabric)
	node.SetWriteRate(node.NICs[1], 200)
	other.SetWriteRate(other.NICs[2], 100)
	other.SetWriteRate(other.NICs[3], 0)
	node.Write("perftest/disturbed", "") // which costs a pair one more try
	peer := harness.Spawn(t, diagCommand(t, other, "--listen="+address, "--perftest="+othersPerftest, fourPorts))
	awaitRecordOutput(t, peer.Output, "Listening on "+address)
	for _, body := range []string{`{"port": "mlx5_0/1 --all", "seconds": 1}`, `{"port": "mlx5_6/1", "seconds": 1}`, `{"port": "mlx5_0/1", "seconds": 0}`, `words`} {
		response, err := http.Post("http://"+address+"/diag/v1/receive", "application/json", strings.NewReader(body))
		harness.Check(t, err)
		if harness.Check(t, response.Body.Close()); response.StatusCode != http.StatusBadRequest || other.Read("perftest/calls") != "--help" {
			t.Errorf("%s gives %s", body, response.Status)
		}
	}

	outcome := harness.RunCommand(t, diagCommand(t, node, "--tests=peer_copy,rdma", "--gpus=0,1", "--peer="+address, "--perftest="+perftest, fourPorts))
	stressExpect(t, outcome.Stdout, `^CRITICAL: rdma mlx5_3/1; .* 2 failed, 2 warned`, `\nwarn +rdma +peer:mlx5_4/1 `, `\npass +rdma +mlx5_0/1 +390 Gb/s +2 pairs; GPU memory\n`,
		`\n +peer:mlx5_0/1 +peer:mlx5_3/1 +peer:mlx5_4/1 +peer:mlx5_5/1\nmlx5_0/1 +390 +390 +100! +skip\nmlx5_3/1 +200! +200! +100! +skip\n`,
		`\n4 pairs skipped, such as mlx5_0/1 to peer:mlx5_5/1: .*Completion with error`,
		`peer_copy in GB/s.*\n +GPU 0 +GPU 1\nGPU 0 +- +370\nGPU 1 +370 +-\n`)
	if code := stressEnd(peer); code != 0 || outcome.Code != 2 {
		t.Errorf("exit %d, and the peer's %d", outcome.Code, code)
	}
}

func TestDiagExplainsABadPeer(t *testing.T) {
	t.Parallel()
	node := stressNode(t)
	flags := []string{"--tests=rdma", "--perftest=" + node.InstallPerftest(t.TempDir()), "--rdma.device-include=bond"}
	for ports, want := range map[string]string{
		`<html>`: "is no diag --listen: invalid character",
		`[{"name": "a\u001b[2J", "link_layer": "Ethernet"}]`: `skip rdma peer:a\\x1b\[2J: the peer answered 500: \\x1b\[31m`,
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				fmt.Fprint(w, ports)
			} else {
				http.Error(w, "\x1b[31m", http.StatusInternalServerError)
			}
		}))
		runDiag(t, node, append(flags, "--peer="+server.Listener.Addr().String())...).expect(t, 3).says(t, want)
		server.Close()
	}
}
