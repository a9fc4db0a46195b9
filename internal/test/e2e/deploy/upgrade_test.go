//go:build deploy && upgrade

package deploy

import (
	"encoding/json"
	"flag"
	"os/exec"
	"testing"

	"gpu_node_exporter/internal/model"
	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
	"gpu_node_exporter/internal/tool/history"
)

var from = flag.String("from", "", "The commit whose package is installed first.")

func TestUpgradeLosesNothing(t *testing.T) {
	const program, config = "/usr/bin/gpu_node_exporter", "/etc/gpu_node_exporter/config.yml"
	const ownConfig = "version: 1\nchecks: {power_limit_lowered: warning}\naccept: [{check: rdma_port_slow, reason: a known cable}]\n"
	for _, path := range []string{program, settings, "/var/lib/gpu_node_exporter"} {
		if exists(path) {
			t.Fatalf("%s exists, and installing and removing the packages would destroy it", path)
		}
	}
	source, earlier, later := t.TempDir(), t.TempDir(), t.TempDir()
	run(t, "sh", "-ec", `git clone -q "$0" "$1"; cd "$1"; git checkout -q "$2"; ln -s "$0/.tools" .tools; make dist ARCHES=amd64 DIST="$3" -o .tools/bin/nfpm -o .tools/bin/release-cc-amd64`,
		simnode.Repository(), source, *from, earlier)
	run(t, "make", "-C", simnode.Repository(), "dist", "ARCHES=amd64", "DIST="+later)
	debs := []string{matching(t, earlier+"/*.deb")[0], matching(t, later+"/*.deb")[0]}
	run(t, "dpkg", "--compare-versions", run(t, "dpkg-deb", "--field", debs[0], "Version"), "lt", run(t, "dpkg-deb", "--field", debs[1], "Version"))

	t.Cleanup(func() { run(t, "dpkg", "--purge", packageName) })
	run(t, "dpkg", "--install", debs[0])
	write(t, settings, ownSettings, 0o644)
	write(t, config, ownConfig, 0o644)
	node, address := harness.NewHGX(t), harness.FreeAddress(t)
	flags := harness.Flags(node, "--path.state=/var/lib/gpu_node_exporter")
	serve := func(conditions ...harness.Condition) *harness.Process {
		exporter := harness.Spawn(t, exec.Command(program, append(flags, "--web.listen-address="+address)...))
		harness.AwaitAt(t, address, conditions...)
		return exporter
	}
	incidents := func(device ...string) string {
		var listing history.Listing
		harness.Check(t, json.Unmarshal([]byte(run(t, program, append([]string{"history", "--format=json", "--path.state=/var/lib/gpu_node_exporter"}, device...)...)), &listing))
		for i := range listing.Incidents {
			past := model.History{Incidents: []model.Incident{listing.Incidents[i].Incident}}
			past.Migrate()
			listing.Incidents[i].Incident = past.Incidents[0]
			listing.Incidents[i].Reboots, listing.Incidents[i].LastBootID = 0, ""
		}
		if len(listing.Incidents) == 0 || len(device) > 0 && model.OrZero(listing.Incidents[0].LastMinute).Readings == nil {
			t.Fatalf("there is nothing to lose in %+v", listing)
		}
		return string(harness.Must(json.Marshal(listing.Incidents))(t))
	}

	exporter := serve(harness.Healthy)
	node.Break("gpu-off-bus", 3)
	harness.AwaitAt(t, address, harness.Finds("gpu_off_bus 0000:5d:00.0"))
	node.Repair()
	node.Break("gpu-unplugged", 6)
	node.Break("power-limited", 1)
	node.Break("port-slow", 1)
	stillTrue := []harness.Condition{
		harness.Counts(1, "gpunode_finding", "check", "gpu_missing", "device", node.GPUs[6].Address), harness.Lacks("gpunode_finding", "check", "gpu_off_bus"),
		harness.Counts(1, "gpunode_finding", "check", "power_limit_lowered", "severity", "warning"), harness.Counts(1, "gpunode_finding", "check", "rdma_port_slow", "severity", "advice"),
		harness.Has(1, "gpunode_incidents_total", "check", "gpu_off_bus", "device", "0000:5d:00.0"),
	}
	harness.AwaitAt(t, address, stillTrue...)
	exporter.Stop()
	all, ofGPU := incidents(), incidents("0000:5d:00.0")

	run(t, "dpkg", "--install", "--force-confdef", debs[1])
	serve(append(stillTrue, harness.Has(1, "gpunode_history_write_successful"), harness.Lacks("gpunode_check_unknown"))...).Stop()
	if read(t, settings) != ownSettings || read(t, config) != ownConfig || !exists(enabledUnit) {
		t.Error("the settings or the configuration have changed, or the service is no longer enabled")
	}
	if now := incidents(); now != all || incidents("0000:5d:00.0") != ofGPU {
		t.Errorf("the history was\n%s\nand is\n%s", all, now)
	}
}
