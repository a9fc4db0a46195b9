//go:build kernel

package kernel

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

// The steps share one boot, which is what takes the time.
func TestOnARealKernel(t *testing.T) {
	t.Parallel()
	g := boot(t, gpuMachine)
	g.run("gpu_node_exporter --kernlog.include-userspace --collector.netdev.interval=1s >/dev/console 2>&1 &")
	for _, step := range []struct {
		name string
		run  func(*guest)
	}{
		{"cards without drivers", withoutDrivers}, {"topology", topology}, {"without root", withoutRoot}, {"Soft-RoCE", softRoCE},
		{"kernel log", kernelLog}, {"AER", aer}, {"GPUs that go", gpusThatGo}, {"the shipped rules", shippedRules},
		{"statistics", statistics},
	} {
		if !t.Run(step.name, func(t *testing.T) { g.t = t; step.run(g) }) {
			return
		}
	}
}

func withoutDrivers(g *guest) {
	g.verdict("CRITICAL", "gpu_driver_missing "+loneGPU, "gpu_driver_missing "+switchedGPU, "rdma_driver_missing "+card)
	g.run("echo 1af4 1042 > /sys/bus/pci/drivers/pci-stub/new_id") // which sets them aside, as vfio-pci does
	g.verdict("OK")
	g.await(harness.Healthy, harness.Has(1, "gpunode_pcie_link_width_lanes", "pci_address", loneGPU),
		harness.Has(16, "gpunode_pcie_link_max_width_lanes", "pci_address", loneGPU, "end", "upper"))
}

func topology(g *guest) {
	compareWithLspci(g.t, g.run("gpu_node_exporter topo --format=json"), func(arguments ...string) string {
		return g.run("/bin/lspci " + strings.Join(arguments, " ") + " 2>/dev/null")
	})
	for bits, redirects := range map[string]float64{"1d": 1, "11": 0} {
		g.run("setpci -s " + lonePort + " ECAP_ACS+6.w=" + bits)
		g.await(harness.Has(redirects, "gpunode_pcie_acs_redirect_enabled", "pci_address", lonePort))
	}
}

func withoutRoot(g *guest) {
	if output := g.run("su nobody -c '/bin/gpu_node_exporter check' || [ $? = 3 ]"); !strings.HasPrefix(output, "UNKNOWN: ") || !strings.Contains(output, "Unknown (no_privilege)") {
		g.t.Error(output)
	}
}

func softRoCE(g *guest) {
	const events = "gpunode_rdma_port_hw_events_total"
	g.run(`/bin/ip link add v0 type veth peer name v1; /bin/ip addr add 192.0.2.1/24 dev v0
		/bin/ip link set v0 up; /bin/ip link set v1 up; rdma link add rxe0 type rxe netdev v0`)
	g.await(harness.Healthy, harness.Has(1, "gpunode_rdma_port_state", "device", "rxe0", "port", "1", "state", "active"),
		harness.Has(1.25e9, "gpunode_rdma_port_rate_bytes_per_second"), harness.Has(1, "gpunode_rdma_port_info", "netdev", "v0", "link_layer", "Ethernet"),
		harness.Has(0, events, "counter", "rdma_sends"), harness.Has(0, "gpunode_rdma_port_retries_total"), harness.Has(0, "gpunode_rdma_port_retries_exhausted_total"),
		harness.Lacks("gpunode_rdma_port_transmit_bytes_total"))
	g.run(`ibv_rc_pingpong -d rxe0 -g 1 -n 100 & until netstat -ltn | grep -q 18515; do sleep 1; done
		ibv_rc_pingpong -d rxe0 -g 1 -n 100 127.0.0.1; wait`)
	g.await(harness.Has(200, events, "counter", "rdma_sends"), harness.Between(800, 5000, "gpunode_rdma_port_transmit_packets_total"))

	g.run("/bin/ip link set v1 down")
	g.verdict("CRITICAL", "rdma_port_down rxe0/1")
	g.await(harness.Has(1, "gpunode_rdma_port_physical_state_info", "state", "polling"), harness.Has(1, "gpunode_rdma_port_link_downed_total"))
	g.run("/bin/ip link set v1 up")
	g.verdict("OK")
}

func kernelLog(g *guest) {
	const xids, flood = "gpunode_gpu_xid_errors_total", 3000
	g.run("echo '<3>NVRM: Xid (PCI:0000:01:00): 13, Graphics Exception' > /dev/kmsg")
	g.await(harness.Has(1, xids, "xid", "13"), harness.Has(0, "gpunode_kernlog_lost_records_total"))
	// check has not been told to trust user space. It must not see the state, where serve saves the fault at once.
	g.run("echo '<0>NVRM: GPU 0000:77:00.0: GPU has fallen off the bus.' > /dev/kmsg; gpu_node_exporter check --path.state=")
	g.await(harness.Has(1, "gpunode_kernel_faults_total", "kind", "fallen_off_bus"))
	g.run("gpu_node_exporter forget --kernlog.include-userspace 0000:77:00.0")
	g.await(harness.Finds())

	g.run(`killall -STOP gpu_node_exporter; exec 3>/dev/kmsg
		for i in $(seq ` + strconv.Itoa(flood) + `); do echo "NVRM: Xid (PCI:0000:01:00): 31, pid=$i, name=flood, Ch 00000008, MMU Fault: ENGINE GRAPHICS" >&3; done
		echo 'NVRM: Xid (PCI:0000:01:00): 43, the last' >&3; killall -CONT gpu_node_exporter`)
	scrape := g.await(harness.Has(1, xids, "xid", "43"))
	// The kernel may have had a word of its own meanwhile.
	lost := flood - scrape.Value(xids, "xid", "31")
	scrape.Expect(g.t, harness.Between(max(lost, 1), lost+5, "gpunode_kernlog_lost_records_total"))
}

func aer(g *guest) {
	const errors, faults = "gpunode_pcie_aer_errors_total", "gpunode_kernel_faults_total"
	// Bus 1, device 0, function 0; no uncorrectable status; the correctable one is BadTLP.
	// aer_inject then answers for that root port permanently, so the fatal error goes to the other.
	g.run(`printf '\1\0\0\0\0\0\0\0\100' > /tmp/error; head -c 23 /dev/zero >> /tmp/error
		for i in 1 2 3; do cat /tmp/error > /dev/aer_inject; sleep 1; done`)
	g.await(harness.Has(3, errors, "pci_address", loneGPU, "type", "correctable"), harness.Has(3, faults, "kind", "aer_correctable", "pci_address", loneGPU))
	g.verdict("OK")

	g.command("pcie_aer_inject_error hca0 0x10")
	g.await(harness.Has(1, "gpunode_pcie_aer_root_port_errors_total", "pci_address", switchPort, "type", "fatal"), harness.Has(1, faults, "kind", "aer_fatal"))
	g.verdict("WARNING", "pcie_errors "+card)
	if output := g.run("dmesg | gpu_node_exporter logs -"); !strings.Contains(output, "aer_fatal (fatal PCIe error) on "+card) {
		g.t.Error(output)
	}
}

func gpusThatGo(g *guest) {
	g.run("setpci -s " + lonePort + " CAP_EXP+18.w=400:400") // which cuts the slot's power
	g.verdict("CRITICAL", "gpu_off_bus "+loneGPU, "pcie_errors "+card)
	g.await(harness.Lacks("gpunode_pcie_link_width_lanes", "pci_address", loneGPU))
	g.command("device_del gpu1")
	g.verdict("CRITICAL", "gpu_off_bus "+loneGPU, "gpu_missing "+switchedGPU, "pcie_errors "+card)
}

// shippedRules has a real Prometheus scrape the node that the steps before have broken.
func shippedRules(g *guest) {
	prometheus := harness.StartPrometheus(g.t, fmt.Sprintf("rule_files: [%q]\nscrape_configs: [{job_name: gpu, scrape_interval: 5s, static_configs: [{targets: [%q]}]}]",
		simnode.Repository()+"/alerts/*.rules.yml", g.metrics))
	const firing = `ALERTS{alertname="GPUNodeGPULost", alertstate="firing", check=%q, device=%q, action="power_cycle"}`
	prometheus.AwaitEach(fmt.Sprintf(firing, "gpu_off_bus", loneGPU), fmt.Sprintf(firing, "gpu_missing", switchedGPU), `count(ALERTS{alertstate="firing"}) == 2`)
}
