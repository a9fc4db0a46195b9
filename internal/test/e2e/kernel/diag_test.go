//go:build kernel

package kernel

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"gpu_node_exporter/internal/diag"
	"gpu_node_exporter/internal/model"
)

// This is the real perftest, over two Soft-RoCE ports.
func TestDiagOverSoftRoCE(t *testing.T) {
	g := boot(t, gpuMachine)
	g.run(`echo 1af4 1042 > /sys/bus/pci/drivers/pci-stub/new_id; mkdir /tmp/state
		echo 1 > /proc/sys/net/ipv4/conf/all/accept_local
		/bin/ip link add v0 type veth peer name v1
		for i in 0 1; do /bin/ip addr add 192.0.2.$((i + 1))/24 dev v$i; /bin/ip link set v$i up; done
		for i in 0 1; do rdma link add rxe$i type rxe netdev v$i; done
		echo 'diag: {minimums: {rdma_gbps: 1000}}' > /tmp/fast.yml`)
	const command = "gpu_node_exporter diag --path.state=/tmp/state "
	expect := func(flags string, status model.Status, pairs string) {
		t.Helper()
		output := g.run(command + "--tests=rdma --format=json " + flags + " || true")
		var result diag.Result
		var got []string
		err := json.Unmarshal([]byte(output), &result)
		for _, p := range result.Pairs {
			if p.Value != nil {
				got = append(got, fmt.Sprint(p.From, " to ", p.To))
				t.Logf("%s: %.3f Gb/s", got[len(got)-1], *p.Value*8/1e9)
			}
		}
		if err != nil || result.Status != status || strings.Join(got, ", ") != pairs {
			t.Fatalf("%s gives %v and %s", flags, err, output)
		}
	}
	expect("--duration=6s --config.file=/tmp/fast.yml", model.StatusCritical, "rxe0/1 to rxe1/1, rxe1/1 to rxe0/1")
	if output := g.run("gpu_node_exporter check --path.state=/tmp/state || true"); !strings.HasPrefix(output, "CRITICAL: diag_failed rxe0/1 (check_cable) and 1 more") {
		t.Error(output)
	}

	g.run("head -c 24 /dev/urandom | md5sum > /tmp/secret; chmod 600 /tmp/secret")
	g.run("(" + command + "--listen=127.0.0.1:10941 --secret-file=/tmp/secret && touch /tmp/peer-ended) >/dev/console 2>&1 &")
	expect("--duration=12s --peer=127.0.0.1:10941 --secret-file=/tmp/secret", model.StatusOK, "rxe0/1 to peer:rxe0/1, rxe0/1 to peer:rxe1/1, rxe1/1 to peer:rxe0/1, rxe1/1 to peer:rxe1/1")
	g.run("until [ -e /tmp/peer-ended ]; do sleep 1; done; ! pidof ib_write_bw")
}
