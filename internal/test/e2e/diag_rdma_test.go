package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gpu_node_exporter/internal/diag"
	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

const fourPorts = "--rdma.device-include=^mlx5_[0345]$"

func TestDiagFindsTheSlowPortsOfANode(t *testing.T) {
	t.Parallel()
	node := stressNode(t)
	flags := []string{"--tests=rdma", "--perftest=" + node.InstallPerftest(t.TempDir())}
	// The port between these two has no sound neighbor in the ring.
	node.SetWriteRate(node.NICs[1], 200)
	node.SetWriteRate(node.NICs[3], 310)
	node.SetWriteRate(node.NICs[6], 0)
	node.Write("config.yml", "diag: {minimums: {rdma_gbps: 300}}")
	runDiag(t, node, append(flags, "--config.file="+node.Path("config.yml"))...).expect(t, 2, "fail rdma mlx5_3/1", "warn rdma mlx5_5/1", "warn rdma mlx5_8/1").
		says(t, `mlx5_3/1: .*67 % of the configured minimum, 300 Gb/s`, `mlx5_5/1: .*79 % of the speed of comparable parts, 390 Gb/s`, `mlx5_8/1: it reached no other port`)
	runCheck(t, node, diagState(node)).expect(t, 2, "diag_failed mlx5_3/1")

	node.SetWriteRate(node.NICs[1], 390)
	node.SetWriteRate(node.NICs[3], 390)
	runDiag(t, node, append(flags, "--rdma.device-include=mlx5_3")...).expect(t, 2).says(t, "skip rdma mlx5_3/1: .*reached only itself")
	runDiag(t, node, append(flags, fourPorts)...).expect(t, 0)
}

func TestDiagWarnsOfBrokenGPUDirect(t *testing.T) {
	t.Parallel()
	node := stressNode(t)
	flags := []string{"--tests=rdma", "--perftest=" + node.InstallPerftest(t.TempDir()), fourPorts}
	node.Write("perftest/no_gpudirect.mlx5_3", "")
	runDiag(t, node, flags...).expect(t, 1, "warn rdma mlx5_3/1").says(t, `mlx5_3/1: GPUDirect RDMA does not work: .*allocate MR\\x1b`)

	node.Write("perftest/no_gpudirect", "")
	node.SetWriteRate(node.NICs[2], 200)
	runDiag(t, node, flags...).expect(t, 2, "warn rdma mlx5_0/1", "warn rdma mlx5_3/1", "fail rdma mlx5_4/1", "warn rdma mlx5_5/1")
}

func TestDiagTestsTheDataDirectPath(t *testing.T) {
	t.Parallel()
	node := harness.NewNode(t, simnode.Spec{Kind: "gb200"})
	node.Write("sys/class/dmi/id/sys_vendor", "NVIDIA")
	node.Write("sys/module/nvidia_peermem/version", "580.173.02")
	gpu, nic, _ := node.AddDataDirect(8)
	flags := []string{"--tests=rdma", "--perftest=" + node.InstallPerftest(t.TempDir()), "--rdma.device-include=" + nic.Name}
	runDiag(t, node, flags...).says(t, `pass rdma `+nic.Name+`/1: .*GPU memory by Data Direct`)
	stressExpect(t, node.Read("perftest/calls"), `--use_cuda_bus_id=`+gpu.Address+` --use_cuda_dmabuf --use_data_direct `)

	node.Write("perftest/help", "--report_gbits --use_cuda_bus_id --use_cuda_dmabuf")
	node.Write("perftest/calls", "")
	runDiag(t, node, flags...).says(t, `rdma `+nic.Name+`/1: .*host memory.*the Data Direct path was not tested`, `not judged: the Data Direct path`)
	if calls := node.Read("perftest/calls"); strings.Contains(calls, "--use_cuda") {
		t.Errorf("it wrote GPU memory through the CPU:\n%s", calls)
	}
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
	secret := regexp.MustCompile(diag.SecretVariable + `: (\w+)\n`).FindStringSubmatch(peer.Output())[1]
	for _, route := range []string{"receive", "done"} {
		// The listener may also hang up before its refusal is read.
		if response, err := http.Post("http://"+address+"/diag/v1/"+route, "application/json", strings.NewReader(`{"port": "mlx5_0/1", "seconds": 1}`)); err == nil {
			if harness.Check(t, response.Body.Close()); response.StatusCode == http.StatusOK {
				t.Errorf("%s was granted without the secret", route)
			}
		}
	}
	runDiag(t, node, "--tests=rdma", "--peer="+address, "--perftest="+perftest, secretFlag(t, secret+"X")).expect(t, 3).says(t, "is not trusted: it does not have the same secret")
	if calls := other.Read("perftest/calls"); calls != "--help" {
		t.Errorf("the peer's ports were loaded:\n%s", calls)
	}

	command := diagCommand(t, node, "--tests=peer_copy,rdma", "--gpus=0,1", "--peer="+address, "--perftest="+perftest, fourPorts)
	command.Env = append(os.Environ(), diag.SecretVariable+"="+secret)
	outcome := harness.RunCommand(t, command)
	stressExpect(t, outcome.Stdout, `^CRITICAL: rdma mlx5_3/1; .* 2 failed, 2 warned`, `\nwarn +rdma +peer:mlx5_4/1 `, `\npass +rdma +mlx5_0/1 +390 Gb/s +2 pairs; GPU memory\n`,
		`\n +peer:mlx5_0/1 +peer:mlx5_3/1 +peer:mlx5_4/1 +peer:mlx5_5/1\nmlx5_0/1 +390 +390 +100! +skip\nmlx5_3/1 +200! +200! +100! +skip\n`,
		`\n4 pairs skipped, such as mlx5_0/1 to peer:mlx5_5/1: .*Completion with error`,
		`peer_copy in GB/s.*\n +GPU 0 +GPU 1\nGPU 0 +- +370\nGPU 1 +370 +-\n`)
	if code := stressEnd(peer); code != 0 || outcome.Code != 2 {
		t.Errorf("exit %d, and the peer's %d", outcome.Code, code)
	}
}

func secretFlag(t *testing.T, secret string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "secret")
	harness.Check(t, os.WriteFile(file, []byte(secret+"\n"), 0o600))
	return "--secret-file=" + file
}

func TestDiagFailsNoPortForAJobOnThePeer(t *testing.T) {
	t.Parallel()
	node, other, fabric, address := stressNode(t), stressNode(t), t.TempDir(), harness.FreeAddress(t)
	secret := string(diag.NewSecret())
	flags := []string{secretFlag(t, secret), "--rdma.device-include=^mlx5_0$"}
	peer := harness.Spawn(t, diagCommand(t, other, append(flags, "--listen="+address, "--perftest="+other.InstallPerftest(fabric))...))
	awaitRecordOutput(t, peer.Output, "Listening on "+address)
	other.Set("0.pids", "4242")
	other.SetWriteRate(other.NICs[0], 50)
	runDiag(t, node, append(flags, "--tests=rdma", "--peer="+address, "--perftest="+node.InstallPerftest(fabric))...).
		expect(t, 1, "warn rdma mlx5_0/1", "warn rdma peer:mlx5_0/1").says(t, "but the peer's GPU 0 was in use")
	if code := stressEnd(peer); code != 0 || strings.Contains(peer.Output(), secret) {
		t.Errorf("the peer exits with %d, and must not print a secret that it was given:\n%s", code, peer.Output())
	}
}

// Slurm's programs are scripts here, and the exporter is one that runs the real binary on either simulated node.
func TestDiagsBatchScriptGivesBothNodesOneSecret(t *testing.T) {
	t.Parallel()
	node, other, fabric, programs, address := stressNode(t), stressNode(t), t.TempDir(), t.TempDir(), harness.FreeAddress(t)
	on := func(n *simnode.Node, flags ...string) string {
		return "exec '" + strings.Join(diagCommand(t, n, append(flags, "--perftest="+n.InstallPerftest(fabric), "--rdma.device-include=^mlx5_0$")...).Args, "' '") + "'"
	}
	for name, script := range map[string]string{
		"scontrol": `printf 'node1\nnode2\n'`,
		"srun":     `while [ "${1#-}" != "$1" ]; do shift; done; exec "$@"`,
		"gpu_node_exporter": fmt.Sprintf(`case $* in *--listen=:10941) %s ;; *--peer=node2:10941) %s ;; esac`,
			on(other, "--listen="+address), on(node, "--tests=rdma", "--peer="+address)),
	} {
		harness.Check(t, os.WriteFile(filepath.Join(programs, name), []byte("#!/bin/sh\n"+script+"\n"), 0o755))
	}
	command := exec.Command("sh", filepath.Join(simnode.Repository(), "deploy/slurm/diag.sbatch"))
	command.Env = append(os.Environ(), "PATH="+programs+":"+os.Getenv("PATH"))
	outcome := harness.RunCommand(t, command)
	if stressExpect(t, outcome.Stdout, `\npass +rdma +peer:mlx5_0/1 `); outcome.Code != 0 || strings.Contains(outcome.Stderr, "secret") {
		t.Errorf("%+v", outcome)
	}
}
