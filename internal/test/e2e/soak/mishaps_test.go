//go:build soak

package soak

import (
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"gpu_node_exporter/internal/test/harness"
	"gpu_node_exporter/internal/test/simnode"
)

type stage struct {
	t        *testing.T
	node     *simnode.Node
	exporter *harness.Exporter
	random   *rand.Rand
	guilty   guilt
}

func (s *stage) gpu() simnode.GPU {
	g := s.node.GPUs[s.random.IntN(len(s.node.GPUs))]
	s.guilty.set(g.Address)
	return g
}

func (s *stage) allGPUs() {
	addresses := []string{""} // the node as a whole
	for _, g := range s.node.GPUs {
		addresses = append(addresses, g.Address)
	}
	s.guilty.set(addresses...)
}

func (s *stage) nicIndex() int { return s.random.IntN(8) }

// seen waits for the fault to show, and lets it last a little longer.
func (s *stage) seen(conditions ...harness.Condition) {
	s.t.Helper()
	s.exporter.Await(conditions...)
	time.Sleep(time.Duration(s.random.IntN(2000)) * time.Millisecond)
}

func (s *stage) value(name string) float64 { return s.exporter.Scrape().Value(name) }

func gpuFault(name, check string) func(*stage) {
	return func(s *stage) {
		s.seen(harness.Finds(check+" "+s.node.Break(name, s.gpu().Index)), harness.Counts(7, "gpunode_gpu_power_watts"))
	}
}

func libraryFault(fault, state string) func(*stage) {
	return func(s *stage) {
		s.allGPUs()
		s.node.Set("fault", fault)
		s.seen(harness.Has(1, "gpunode_nvml_state", "state", state), harness.Counts(9, "gpunode_rdma_port_transmit_bytes_total"))
	}
}

// Each mishap breaks the node, and waits until the exporter has shown it.
var mishaps = []struct {
	name string
	run  func(*stage)
}{
	{"GPU off bus", gpuFault("gpu-off-bus", "gpu_off_bus")},
	{"GPU lost", gpuFault("gpu-lost", "gpu_unresponsive")},
	{"GPU hung", gpuFault("gpu-hung", "gpu_unresponsive")},
	{"library crash", libraryFault(simnode.Crash, "failed")},
	{"library hang", libraryFault(simnode.Wedge, "hung")},
	{"child killed", func(s *stage) {
		s.allGPUs()
		// A long hang just before has the child replaced, and only the death of one that serves is a restart.
		harness.Eventually(s.t, func() error {
			if children := s.exporter.Children(); len(children) != 1 {
				return fmt.Errorf("the children are %v", children)
			}
			return nil
		})
		restarts := s.value("gpunode_nvml_restarts_total")
		harness.Check(s.t, syscall.Kill(s.exporter.Children()[0], syscall.SIGKILL))
		s.seen(harness.Has(restarts+1, "gpunode_nvml_restarts_total"))
	}},
	{"release", func(s *stage) {
		s.node.Write("release", "")
		s.seen(harness.Has(1, "gpunode_nvml_state", "state", "released"), harness.Lacks("gpunode_gpu_up"))
		if holders := simnode.Holders(s.node.Library()); len(holders) > 0 {
			s.t.Error("the library is held by", holders)
		}
		s.node.Remove("release")
	}},
	{"file blocked", func(s *stage) {
		nic := s.node.NICs[s.nicIndex()]
		s.node.Block(nic.Port() + "/counters/symbol_error")
		s.seen(harness.Has(0, "gpunode_rdma_device_up", "device", nic.Name), harness.Counts(8, "gpunode_rdma_port_transmit_bytes_total"))
	}},
	{"files gone", func(s *stage) {
		index := s.nicIndex()
		nic, g := s.node.NICs[index], s.node.GPUs[index]
		s.node.Remove(nic.Port()+"/hw_counters", nic.Port()+"/rate", simnode.Device(g.Address)+"/current_link_speed")
		s.seen(harness.Lacks("gpunode_rdma_port_hw_events_total", "device", nic.Name), harness.Counts(24, "gpunode_pcie_link_speed_transfers_per_second"))
	}},
	{"port down", func(s *stage) {
		index := s.nicIndex()
		s.guilty.set(s.node.NICs[index].Name + "/1")
		s.seen(harness.Finds("rdma_port_down " + s.node.Break("port-down", index)))
	}},
	{"slow driver", func(s *stage) {
		s.node.Set("delay", "0.004", "lock", "1")
		time.Sleep(time.Duration(5+s.random.IntN(20)) * time.Second)
	}},
	{"pod takes NIC", func(s *stage) {
		s.node.Break("nic-in-pod", s.nicIndex())
		s.seen(harness.Counts(8, "gpunode_rdma_device_up"))
	}},
	{"smi and SF", func(s *stage) {
		nic := s.node.NICs[s.nicIndex()]
		s.node.AddSMI(nic, "smi0")
		s.node.AddSubfunction(nic, "mlx5_20")
		s.seen(harness.Counts(9, "gpunode_rdma_device_up"))
		card := simnode.Device(nic.Address)
		s.node.Remove("sys/class/infiniband/smi0", "sys/class/infiniband/mlx5_20", card+"/infiniband/smi0", card+"/mlx5_core.sf.2")
	}},
	{"fabric rejoin", func(s *stage) {
		s.node.SetGPU(s.node.GPUs[s.random.IntN(8)], "fabric_state", "2")
		s.seen(harness.Has(1, "gpunode_check_unknown", "check", "fabric_not_started"))
	}},
	{"job's Xids", func(s *stage) {
		before := s.exporter.Scrape().Value("gpunode_xids_by_class_total", "class", "application")
		s.node.Break("xid-application", s.random.IntN(8))
		s.seen(harness.Between(before+1, before+6, "gpunode_xids_by_class_total", "class", "application"))
	}},
	{"log overrun", func(s *stage) {
		lost, more := s.value("gpunode_kernlog_lost_records_total"), 1+s.random.Uint64N(1000)
		s.node.Overrun(more)
		s.seen(harness.Has(lost+float64(more), "gpunode_kernlog_lost_records_total"))
	}},
	{"log flood", func(s *stage) {
		const perSecond, seconds = 100_000, 2
		unknown := []string{"class", "unknown"}
		before := s.exporter.Scrape().Value("gpunode_xids_by_class_total", unknown...)
		lines := make([]string, perSecond/10)
		for tick, sent := time.Tick(time.Second/10), 0; sent < perSecond*seconds; sent += len(lines) {
			for i := range lines {
				lines[i] = simnode.XidLine(fmt.Sprintf("%04x:%02x:00.0", 1+s.random.IntN(0xfffe), s.random.IntN(256)), 1000+s.random.IntN(1e6), "flood")
			}
			s.node.Log(lines...)
			<-tick
		}
		// A real fault in its wake must not be lost.
		s.seen(harness.Finds("xid "+s.node.Break("xid-gsp-timeout", s.gpu().Index)), harness.Has(before+perSecond*seconds, "gpunode_xids_by_class_total", unknown...))
		s.node.TrimLog()
	}},
}
