//go:build kernel

package kernel

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/harness"
)

// The cards are named as the simulated node's. The manager's port has its card's GUID plus one.
const subnet = `caguid=0xa000
Hca 1 "manager"
[1] "leaf-07"[1]

Hca 1 "mlx5_0"
[1] "leaf-07"[12]

Hca 1 "mlx5_3"
[1] "MF0;leaf-08:MQM9700/U1"[33]

switchguid=0xfc6a1c0300a1b207
Switch 36 "leaf-07"
[1] "manager"[1]
[2] "MF0;leaf-08:MQM9700/U1"[2]
[12] "mlx5_0"[1]

switchguid=0xfc6a1c0300a1b208
Switch 36 "MF0;leaf-08:MQM9700/U1"
[2] "leaf-07"[2]
[33] "mlx5_3"[1]
`

// ibsim is a simulated subnet with sockets of its own. Each client names ibsim's device or GUID, so none can reach a real port.
type ibsim struct {
	t           *testing.T
	dir, socket string
}

func (s ibsim) client(host string, arguments ...string) *exec.Cmd {
	command := exec.Command("ibsim-run", arguments...)
	command.Dir = s.dir // where it leaves its own sysfs
	command.Env = append(os.Environ(), "PATH="+os.Getenv("PATH")+":/usr/sbin", "IBSIM_SOCKNAME="+s.socket, "SIM_HOST="+host, "OSM_CACHE_DIR="+s.dir, "OSM_TMP_DIR="+s.dir)
	return command
}

// query returns a field of what smpquery prints, or "".
func (s ibsim) query(host, attribute, path, field string) string {
	output := harness.RunCommand(s.t, s.client(host, "smpquery", "-C", "ibsim0", "-D", attribute, path)).Stdout
	if match := regexp.MustCompile(`(?m)^` + field + `:\.*(.*)$`).FindStringSubmatch(output); match != nil {
		return match[1]
	}
	return ""
}

// asSmpquerySays wants the exporter to name the same switch port.
func (s ibsim) asSmpquerySays(host string) harness.Condition {
	guid := regexp.MustCompile(`0x(....)(....)(....)(....)`).ReplaceAllString(s.query(host, "nodeinfo", "0,1", "Guid"), "$1:$2:$3:$4")
	name, port := s.query(host, "nodedesc", "0,1", "Node Description"), s.query(host, "nodeinfo", "0,1", "LocalPort")
	s.t.Logf("smpquery from %s: %s, %s, port %s", host, name, guid, port)
	return harness.Has(1, "gpunode_rdma_port_far_end_info", "device", host, "switch", name, "switch_guid", guid, "switch_port", port)
}

func TestSwitchPortsAreThoseThatSmpqueryFinds(t *testing.T) {
	t.Parallel()
	s := ibsim{t, t.TempDir(), rand.Text()}
	if built := harness.RunCommand(t, exec.Command("gcc", "-o", s.dir+"/relay", "testdata/relay.c", "-libumad")); built.Code != 0 {
		t.Fatal(built.Stderr)
	}
	harness.Check(t, os.WriteFile(s.dir+"/subnet", []byte(subnet), 0o644))
	server := exec.Command("ibsim", "-s", s.dir+"/subnet")
	server.Env = append(os.Environ(), "IBSIM_SOCKNAME="+s.socket)
	console := harness.Must(server.StdinPipe())(t)
	harness.Spawn(t, server)
	await := func(host, attribute, path, field, want string) {
		harness.Eventually(t, func() error {
			if got := s.query(host, attribute, path, field); got != want {
				return errors.New(field + " is " + got)
			}
			return nil
		})
	}
	await("manager", "nodeinfo", "0", "PortGuid", "0x000000000000a001")
	manager := harness.RunCommand(t, s.client("manager", harness.Tool(t, "opensm"), "--once", "--guid", "0xa001", "--config", os.DevNull, "--log_file", "stdout"))
	if !strings.Contains(manager.Stdout, "SUBNET UP") {
		t.Fatalf("opensm: %+v", manager)
	}

	node := harness.NewHGX(t)
	node.Fabric = func(device string, umad *os.File) {
		relay := s.client(device, s.dir+"/relay")
		relay.Stdin, relay.Stderr = umad, os.Stderr
		_ = relay.Run() // a failure shows as a switch port that is missing
	}
	nic := node.NICs[0]
	exporter := harness.Serve(t, node, "--rdma.far-end", "--rdma.device-include=^mlx5_[03]$")
	exporter.Await(harness.Healthy, s.asSmpquerySays("mlx5_0"), s.asSmpquerySays("mlx5_3"), harness.Has(1, "gpunode_rdma_port_far_end_info", "switch_port", "12"))

	fmt.Fprintln(console, `Unlink "leaf-07"[12]`)
	fmt.Fprintln(console, `Link "mlx5_0"[1] "leaf-07"[13]`)
	await("mlx5_0", "nodeinfo", "0,1", "LocalPort", "13")
	node.Add(nic.Port()+"/counters/link_downed", 1)
	exporter.Await(harness.Finds("rdma_port_moved "+nic.Name+"/1"), s.asSmpquerySays("mlx5_0"))
}
