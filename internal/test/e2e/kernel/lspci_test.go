//go:build kernel

package kernel

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/tool/topo"
)

var linkStatus = regexp.MustCompile(`LnkSta:\s+Speed (\S+?)GT/s[^,]*, Width x(\d+)`)

// compareWithLspci checks each link's place, speed and width. lspci decodes configuration space, which topo does not.
func compareWithLspci(t *testing.T, topoJSON string, lspci func(arguments ...string) string) {
	t.Helper()
	var m topo.Map
	harness.Check(t, json.Unmarshal([]byte(topoJSON), &m))
	paths, compared := lspci("-D", "-PP", "-n"), 0
	var compare func(above string, branches []*topo.Branch)
	compare = func(above string, branches []*topo.Branch) {
		for _, b := range branches {
			// lspci gives the domain once.
			path := above + "/" + strings.TrimPrefix(b.Port, "0000:") + "/" + strings.TrimPrefix(b.Address, "0000:")
			if !strings.Contains(paths, "0000:"+path[1:]+" ") {
				t.Errorf("lspci has no %s:\n%s", path, paths)
			}
			status := linkStatus.FindStringSubmatch(lspci("-n", "-vv", "-s", b.Address))
			if status == nil || status[1] != fmt.Sprint(*b.Speed/1e9) || status[2] != fmt.Sprint(*b.Width) {
				t.Errorf("%s: topo has %g x%g, lspci %q", b.Address, *b.Speed, *b.Width, status)
			}
			compared++
			compare(path, b.Below)
		}
	}
	if compare("", m.Tree); compared < 4 {
		t.Errorf("only %d links", compared)
	}
}

func TestTopoAgreesWithLspciOnTheSimulatedNode(t *testing.T) {
	node := harness.NewHGX(t)
	node.Break("pcie-narrow", 1)
	node.Break("pcie-slow-uplink", 6)
	compareWithLspci(t, harness.Run(t, harness.Flags(node, "topo", "--format=json")...).Stdout, func(arguments ...string) string {
		return harness.RunCommand(t, exec.Command("lspci", append(arguments, "-A", "linux-sysfs", "-O", "sysfs.path="+node.Path("sys/bus/pci"))...)).Stdout
	})
}
