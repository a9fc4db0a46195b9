package e2e

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"gpu_node_exporter/internal/health/checks"
	"gpu_node_exporter/internal/model"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
	"gpu_node_exporter/internal/verdict"
)

// privilegesDropped runs a copy of the exporter, since the source tree may be closed to others, as anyone but root.
func privilegesDropped(t *testing.T, node *simnode.Node, arguments ...string) *exec.Cmd {
	binary := node.Path("gpu_node_exporter")
	// Another program copies it, because a file that this process had open for writing could be busy in a child of another test.
	harness.Check(t, exec.Command("install", "-m", "755", harness.Binary(t), binary).Run())
	command := exec.Command(binary, harness.Flags(node, arguments...)...)
	if os.Geteuid() == 0 {
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	}
	return command
}

// privilegesTableRow returns the checks that docs/privileges.md calls unknown without a privilege.
func privilegesTableRow(t *testing.T, privilege string) (names []string) {
	manual := harness.Must(os.ReadFile(filepath.Join(simnode.Repository(), "docs/privileges.md")))(t)
	row := regexp.MustCompile(`(?m)^\| ` + regexp.QuoteMeta(privilege) + `.*\|(.*)\|$`).FindSubmatch(manual)
	if row == nil {
		t.Fatalf("docs/privileges.md has no row for %s", privilege)
	}
	for _, definition := range checks.All {
		if strings.Contains(string(row[1]), "`"+definition.Name+"`") {
			names = append(names, definition.Name)
		}
	}
	return slices.Sorted(slices.Values(names))
}

func TestPrivilegesTableIsTrue(t *testing.T) {
	t.Parallel()
	for privilege, withhold := range map[string]func(*testing.T, *simnode.Node){
		"`CAP_SYSLOG`": func(t *testing.T, node *simnode.Node) { harness.Check(t, os.Chmod(node.Path("dev/kmsg"), 0)) },
		"`CAP_SYS_ADMIN`": func(t *testing.T, node *simnode.Node) {
			for _, config := range harness.Must(filepath.Glob(node.Path(simnode.Device("*/config"))))(t) {
				harness.Check(t, os.Truncate(config, 64)) // as much as the kernel then gives
			}
		},
		"`CAP_DAC_READ_SEARCH`": func(t *testing.T, node *simnode.Node) {
			harness.Check(t, os.Chmod(node.Path(simnode.Device(node.NICs[0].Address)+"/vpd"), 0))
			harness.Check(t, os.WriteFile(node.Path("sys/class/dmi/id/product_uuid"), nil, 0))
		},
		"Opening `/dev/nvidia*`": func(_ *testing.T, node *simnode.Node) { node.Set("init", "!4") },
	} {
		t.Run(privilege, func(t *testing.T) {
			t.Parallel()
			node := harness.NewHGX(t)
			withhold(t, node)
			var unknown []string
			for _, cpuFlags := range []string{"fpu", "fpu hypervisor"} { // a guest has other checks than bare metal
				node.Write("proc/cpuinfo", "flags\t: "+cpuFlags)
				outcome := harness.RunCommand(t, privilegesDropped(t, node, "check", "--format=json"))
				var got verdict.Verdict
				harness.Check(t, json.Unmarshal([]byte(outcome.Stdout), &got))
				couldDrain := slices.ContainsFunc(got.Unknown, func(u verdict.Unchecked) bool { return checks.All.Lookup(u.Check).Severity == model.Critical })
				if outcome.Code != map[bool]int{true: 3}[couldDrain] || len(got.Findings) > 0 {
					t.Errorf("a lack of privilege is no fault of the node, and unknown only if it may hide a critical one, but got %+v", outcome)
				}
				for _, u := range got.Unknown {
					unknown = append(unknown, u.Check)
					if u.Reason != model.NoPrivilege {
						t.Errorf("wrong reason: %+v", u)
					}
				}
			}
			if !slices.Equal(slices.Compact(slices.Sorted(slices.Values(unknown))), privilegesTableRow(t, privilege)) {
				t.Errorf("the table has %q, but unknown are %q", privilegesTableRow(t, privilege), unknown)
			}
		})
	}
}

func TestPrivilegesAreNotNeededToServeAndFindFaults(t *testing.T) {
	t.Parallel()
	node, address := harness.NewHGX(t), harness.FreeAddress(t)
	harness.Check(t, os.Chmod(node.Path("dev/kmsg"), 0))
	harness.Check(t, os.Mkdir(node.Path("kubelet"), 0))
	harness.Check(t, os.Mkdir(node.Path("state"), 0o555))
	exporter := harness.Spawn(t, privilegesDropped(t, node, "--web.listen-address="+address,
		"--path.state="+node.Path("state"), "--collector.owners.kubelet-socket="+node.Path("kubelet/kubelet.sock")))
	faults := harness.Finds("rdma_port_no_sm "+node.Break("port-no-sm", 1), "gpu_row_remap_failed "+node.Break("remap-failed", 2))

	harness.AwaitAt(t, address, faults, harness.Counts(8, "gpunode_gpu_temperature_celsius"), harness.Lacks("gpunode_gpu_pod_info"),
		harness.Has(1, "gpunode_scrape_collector_success", "collector", "owners"),
		harness.Has(1, "gpunode_check_unknown", "check", "xid", "reason", "no_privilege"),
		func(*harness.Scrape) error {
			if !strings.Contains(exporter.Output(), node.Path("state")) {
				return errors.New("the log does not say that the state cannot be saved")
			}
			return nil
		})
}

func TestAUserWhoMayNotWriteTheStateDoesNotKeepTheServiceFromIt(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("it takes two users")
	}
	node := harness.NewNode(t, simnode.Spec{Kind: "rtx3090"})
	harness.Check(t, os.Mkdir(node.Path("state"), 0o755))
	state := "--path.state=" + node.Path("state")
	user := harness.Spawn(t, privilegesDropped(t, node, state, "--web.listen-address="+harness.FreeAddress(t)))
	awaitOutput(t, &harness.Exporter{Process: user}, "nothing will be remembered after a restart")
	harness.Serve(t, node, state).Await(harness.Healthy, harness.Has(1, historySaved))
}

func TestFunctionsThatManageNVSwitchesAreKnownWithoutRoot(t *testing.T) {
	t.Parallel()
	node := harness.NewHGX(t)
	nic := node.NICs[0]
	node.Write(simnode.Device(nic.Address)+"/max_link_width", "2")
	harness.Check(t, os.Chmod(node.Path(simnode.Device(nic.Address)+"/vpd"), 0))
	node.Break("port-no-sm", 0)
	if outcome := harness.RunCommand(t, privilegesDropped(t, node, "check")); outcome.Code != 0 {
		t.Errorf("got %+v", outcome)
	}
}
